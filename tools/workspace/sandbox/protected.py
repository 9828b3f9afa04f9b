"""Finds the protected paths that exist in a project: files that could run code later, or change the rules."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...programs import query_git
from ...spelling import fold
from ...work_tree import repository_top
from ..base import Confinement
from .walk import UNSEARCHED, Match, OnFolder, find_matches, named_paths, walk

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

PROTECTED_NAMES = (
    *(".git", ".githooks", ".husky", ".pre-commit-config.yaml"),
    *(".galley", ".vscode", ".zed", ".idea", ".mcp.json", ".envrc"),
)


def is_git_folder(has: Callable[[str], bool]) -> bool:
    """Whether git takes a folder with these entries for a repository, and obeys its `config`, whatever its name."""
    return has("head") and (has("commondir") or (has("objects") and has("refs")))


class ProtectedSearch:
    """One session's search. Create it before the model can change anything. Its methods block."""

    def __init__(self, roots: Sequence[Path] = ()) -> None:
        self._ignored = _IgnoredAtStart(roots)
        self._gitlinks: dict[Path, tuple[object, list[Path]]] = {}  # For each `.git`, with the version of its index.

    def find(self, confinement: Confinement, on_folder: OnFolder | None = None) -> Iterator[Match]:
        if not confinement.writable:
            return
        patterns = confinement.read_only
        yield from filter(None, map(_match_at, named_paths(patterns, confinement.roots)))
        for root in confinement.roots:
            yield from self._find_names(root, on_folder)
            yield from find_matches(root, [it for it in patterns if it.glob], on_folder)

    def _find_names(self, root: Path, on_folder: OnFolder | None) -> Iterator[Match]:
        """`rm -r` stops at a mount, so the folders that are made to be thrown away are left out."""
        repositories = [(repository_top(root) or root) / ".git"]
        for folder, entries in walk(root, on_folder):
            if entries is None:
                yield Match(Path(folder), "closed")
                continue
            names = {fold(entry.name) for entry in entries}
            if is_git_folder(names.__contains__):
                yield from (Match(Path(entry), "head") for entry in entries if fold(entry.name) == "head")
            if not names.isdisjoint(PROTECTED_NAMES):
                found = [Path(entry) for entry in entries if fold(entry.name) in PROTECTED_NAMES]
                repositories += [path for path in found if fold(path.name) == ".git"]
                yield from map(Match, found)
            entries[:] = [it for it in entries if it.is_dir(follow_symlinks=False) and self._is_searched(root, it)]
        # `git status` enters each repository that the index lists, also in a folder that was left out above.
        seen = set(repositories)
        while repositories:
            for link in self._gitlinks_of(repositories.pop(), root):
                if link not in seen and link.is_relative_to(root) and (match := _match_at(link)):
                    seen.add(link)
                    repositories += [link] if match.path == link else []
                    yield match

    def _is_searched(self, root: Path, folder: os.DirEntry[str]) -> bool:
        is_left_out = folder.name in UNSEARCHED or fold(folder.name) in PROTECTED_NAMES
        return not (is_left_out or self._ignored.covers(root, folder.path))

    def _gitlinks_of(self, dot_git: Path, root: Path) -> list[Path]:
        """The `.git` of each submodule, and of each other repository that was added to the index."""
        try:
            status = (_git_dir(dot_git) / "index").stat()
            version = status.st_ino, status.st_ctime_ns
        except (OSError, ValueError):
            return []
        known = self._gitlinks.get(dot_git)
        if not known or known[0] != version:
            known = self._gitlinks[dot_git] = version, _read_gitlinks(dot_git, root)
        return known[1]


class _IgnoredAtStart:
    """The folders that .gitignore files named when the session began. A rule that is added later would hide a path."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._start = time.time()
        self._texts: dict[Path, str] = {}
        self._rules: dict[Path, GitIgnoreSpec | None] = {}
        self._verdicts: dict[str, bool] = {}
        self._tops: dict[Path, Path] = {}  # For each root, the highest folder whose rules apply.
        self._repositories = {root: repository_top(root) or root for root in roots}
        for root, top in self._repositories.items():  # These files are the most likely to change before a search.
            self._texts |= {it: self._read(it) for it in (root, *root.parents) if it.is_relative_to(top)}

    def covers(self, root: Path, folder: str) -> bool:
        if folder not in self._verdicts:
            self._verdicts[folder] = self._is_ignored(Path(folder), self._top_of(root))
        return self._verdicts[folder]

    def _top_of(self, root: Path) -> Path:
        """A repository that ignores the whole root, such as one of dotfiles in the home folder, is not its own."""
        if root not in self._tops:
            top = self._repositories.get(root, root)
            is_ignored = any(self._is_ignored(it, top) for it in (root, *root.parents) if top in it.parents)
            self._tops[root] = root if is_ignored else top
        return self._tops[root]

    def _is_ignored(self, folder: Path, top: Path) -> bool:
        for parent in folder.parents[: len(folder.parts) - len(top.parts)]:
            if rules := self._rules_in(parent):
                verdict = rules.check_file(f"{folder.relative_to(parent).as_posix()}/").include
                if verdict is not None:
                    return verdict
        return False

    def _rules_in(self, folder: Path) -> "GitIgnoreSpec | None":
        if folder not in self._rules:
            rules = None
            if text := self._texts[folder] if folder in self._texts else self._read(folder):
                from pathspec import GitIgnoreSpec

                with suppress(ValueError):
                    rules = GitIgnoreSpec.from_lines(text.splitlines())
            self._rules[folder] = rules
        return self._rules[folder]

    def _read(self, folder: Path) -> str:
        with suppress(OSError):
            if (file := folder / ".gitignore").is_file() and file.lstat().st_ctime <= self._start:
                return file.read_text("utf-8-sig", "surrogateescape")
        return ""


def _git_dir(dot_git: Path) -> Path:
    if not dot_git.is_file():
        return dot_git
    with dot_git.open("rb") as file:
        return dot_git.parent / os.fsdecode(file.readline(4096)).removeprefix("gitdir: ").rstrip("\r\n")


def _read_gitlinks(dot_git: Path, root: Path) -> list[Path]:
    rows = query_git(dot_git, root, "ls-files", "-z", "--stage").split(b"\0")
    names = (row.partition(b"\t")[2] for row in rows if row.startswith(b"160000 "))
    return [Path(os.path.normpath(dot_git.parent / os.fsdecode(name)), ".git") for name in names]


def _match_at(path: Path) -> Match | None:
    """None if the path does not exist. If it is reached through a link, that link is the match."""
    kind = "named"
    if not os.path.lexists(path):
        nearest = next(filter(os.path.lexists, path.parents))
        if not nearest.is_dir() or os.access(nearest, os.X_OK):
            return None
        path, kind = nearest, "closed"
    link = next(filter(os.path.islink, reversed(path.parents)), None)
    return Match(link) if link else Match(path, kind)
