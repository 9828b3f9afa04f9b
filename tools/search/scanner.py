"""A script that lists and searches files where ripgrep cannot, and prints the results in ripgrep's format.

It runs as a child process, because killing it is the only way to stop a regular expression that never finishes.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# A line of a .gitignore: the length of its folder's path, its pattern, and False if it is a negation.
Rule = tuple[int, re.Pattern[str], bool]


def list_files(project: str) -> None:
    """Print each file below the current folder that no .gitignore excludes."""
    root = Path.cwd()
    rules: list[Rule] = []
    # Outside a repository, only the .gitignore files from the project's folder down apply.
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), Path(project))
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            rules += _read_gitignore(folder)
    start = len(_prefix(root))
    for path in _walk(root, rules):
        sys.stdout.buffer.write(os.fsencode(path[start:]) + b"\0")


def search(width: str, pattern: str, *names: str) -> None:
    """Print each line that matches, cut to `width` characters."""
    regex = re.compile(pattern)
    for name in names:
        with suppress(OSError), Path(name).open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            for number, line in enumerate(file, 1):
                if regex.search(text := line.removesuffix("\n").removesuffix("\r")):
                    sys.stdout.buffer.write(b"%b\0%d:%b\n" % (os.fsencode(name), number, text[: int(width)].encode()))
                    sys.stdout.buffer.flush()


def _walk(root: Path, inherited: list[Rule]) -> Iterator[str]:
    pending = [(root, inherited)]
    while pending:
        folder, rules = pending.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            # A nested repository does not inherit the rules of the one around it.
            rules = ([] if (folder / ".git").exists() else rules) + _read_gitignore(folder)
            prefix = _prefix(folder)
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" or _is_ignored(rules, prefix + entry.name, is_folder):
                    continue
                if is_folder:
                    pending.append((folder / entry.name, rules))
                elif entry.is_file(follow_symlinks=False):
                    yield prefix + entry.name


def _read_gitignore(folder: Path) -> list[Rule]:
    rules: list[Rule] = []
    with suppress(OSError):
        if (file := folder / ".gitignore").is_file():
            # Imported here, since it would double the start-up time of each search.
            from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

            for line in file.read_text("utf-8-sig", "surrogateescape").splitlines():
                with suppress(ValueError, re.error):  # As in git, a broken line matches nothing.
                    regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(line)
                    if regex:
                        rules.append((len(_prefix(folder)), re.compile(regex), bool(ignores)))
    return rules


def _prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _is_ignored(rules: list[Rule], path: str, is_folder: bool) -> bool:
    """The last rule that matches the entry itself decides.

    pathspec's patterns also match everything below a matching folder, and then capture the slash after that folder
    in a group. Such a match is for a parent, not for this entry, unless the slash is the one that is appended here.
    """
    for start, pattern, ignores in reversed(rules):
        name = path[start:]
        if (match := pattern.search(name)) and not match.lastgroup:
            return ignores
        if is_folder and any(match.lastgroup and match.end() > len(name) for match in pattern.finditer(name + "/")):
            return ignores
    return False


if __name__ == "__main__":
    (list_files if sys.argv[1] == "files" else search)(*sys.argv[2:])
