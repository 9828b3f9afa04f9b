"""Files that would run code later, or change the rules. No rule and no mode but `unrestricted` lets them be changed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...tools.patterns import PathPattern

IN_PROJECTS = (
    *(".git", ".githooks", ".husky", ".pre-commit-config.yaml"),
    *(".galley", ".vscode", ".zed", ".idea", ".mcp.json", ".envrc"),
)
IN_HOME = (
    *(".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshrc", ".zshenv", ".zprofile"),
    *(".config", ".gitconfig", ".jetbrains", ".ssh"),
)


def protected_places(roots: tuple[Path, ...], own: tuple[Path, ...]) -> tuple[PathPattern, ...]:
    """`own` are Galley's folders. Plain places are resolved, so they cover what a link of that name leads to."""
    named = [
        PathPattern.parse(f"{where}/{name}", root, True)
        for root in roots
        for where in (".", "**")
        for name in IN_PROJECTS
    ]
    at_home = [PathPattern.parse(f"./{name}", Path.home(), True) for name in IN_HOME]
    linked = [PathPattern(path.resolve(), ignore_case=True) for root in roots for path in _hooks_and_settings(root)]
    # Someone who opens ~/.config/nvim as the project means to change it.
    general = [place for place in at_home if not any(root != place.base and place.covers(root) for root in roots)]
    return (*named, *general, *linked, *(PathPattern(folder, ignore_case=True) for folder in own))


def _hooks_and_settings(root: Path) -> Iterator[Path]:
    """Those that a repository keeps under other names, by a link or by core.hooksPath."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    with suppress(OSError):
        candidates = [top / ".git/hooks", *top.glob(".git/hooks/*"), *root.glob(".galley/*"), *root.glob(".vscode/*")]
        yield from (path for path in candidates if path.is_symlink() and path.exists())
        config = (top / ".git/config").read_text(errors="replace")
        for folder in re.findall(r'(?im)^\s*hooksPath\s*=\s*"?([^"#;\n]*[^"#;\s])', config):
            yield top / folder
