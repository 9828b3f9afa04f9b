"""Decides which files the model may be shown. Nobody is asked, so an ask rule counts as a deny rule."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ....tools.base import ToolError
from ....tools.paths import display_path, is_within, resolve
from ...config.places import galley_paths
from ...config.project import ProjectDecisions
from ...permissions.rules import Rulebook
from ...permissions.verdict import RESTRICTIVE
from ...sessions.backend import Backend

# A document is sent merely because the user types in it, so these are left out even if no rule names them.
SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.tfvars", "*.tfstate", "credentials.json", "~/.ssh", "~/.aws", "~/.gnupg"),
)


class ReadAccess:
    """The rules and settings of the workspace's folders, as they are now. Making this reads files."""

    def __init__(self, backend: Backend, roots: tuple[Path, ...]) -> None:
        configs = [backend.config(root) for root in roots]
        self.settings = configs[0].settings
        self.secrets = backend.known_keys(*(config.settings for config in configs))
        self._roots, self._galley_paths = roots, galley_paths(backend.data, roots)
        self._rulebooks = [Rulebook(roots)]
        self._rulebooks[0].add("deny", (f"read({pattern})" for pattern in SECRET_FILES))
        for root, config in zip(roots, configs, strict=True):
            config.require_rules()
            self._rulebooks.append(config.rulebook((root,), ProjectDecisions(backend.data, root).read()))

    def name(self, uri: str) -> str | None:
        """What the model is told that the file is called. None if it may not see the file."""
        if not (path := path_of(uri)):
            return None
        try:
            real, folder = (resolve(self._roots[0], str(it), self._roots) for it in (path, path.parent))
        except ToolError:
            return None
        if not any(is_within(real, root) for root in self._roots):
            return None
        # A rule may name a link, or the file to which it leads.
        if any(map(self._is_restricted, {real, folder / path.name, Path(os.path.normpath(path))})):
            return None
        return display_path(self._roots[0], real)

    def _is_restricted(self, path: Path) -> bool:
        by_rule = any(rules.covering(effect, "read", path) for rules in self._rulebooks for effect in RESTRICTIVE)
        return by_rule or any(is_within(path, own) for own in self._galley_paths)


def path_of(uri: str) -> Path | None:
    """None unless the URI names a file of this machine."""
    try:
        scheme, host, path, _, _ = urlsplit(uri.replace("?", "%3F"), allow_fragments=False)
    except ValueError:
        return None
    found = Path(unquote(path.removeprefix("/") if os.name == "nt" else path, errors="surrogateescape"))
    return found if scheme == "file" and host.lower() in ("", "localhost") and found.is_absolute() else None
