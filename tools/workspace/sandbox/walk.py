"""Searches a project for the paths that the sandbox has to protect or hide."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from ...patterns import PathPattern
from ...spelling import fold

MAX_ENTRIES = 2_000_000  # files and folders in one search
UNSEARCHED = frozenset(".git .hg .svn node_modules .venv venv site-packages .tox .nox __pycache__ .mypy_cache".split())  # noqa: SIM905

OnFolder = Callable[[str], None]
"""Called for each folder, before it is listed."""


@dataclass(frozen=True, slots=True)
class Match:
    path: Path  # with no link followed
    # A closed folder cannot be listed, so it may hold a match. A head is the file HEAD of a bare repository.
    kind: Literal["named", "closed", "head"] = "named"


def walk(root: Path, on_folder: OnFolder | None = None) -> Iterator[tuple[str, list[os.DirEntry[str]] | None]]:
    """Yield each folder with its entries, or with None if it cannot be listed.

    As with `os.walk`, the caller leaves in the list only the folders that are to be entered.
    """
    pending, seen = [str(root)], 0
    while pending:
        folder = pending.pop()
        if on_folder:
            on_folder(folder)
        try:
            os.stat(f"{folder}/.")  # noqa: PTH116 (This fails on a folder that can be listed, but not entered.)
            entries = list(os.scandir(folder))
        except PermissionError:
            yield folder, None
            continue
        except (FileNotFoundError, NotADirectoryError):
            continue
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise OSError(f"{root} has over {MAX_ENTRIES:,} files, too many for the sandbox. Open a smaller folder.")
        yield folder, entries
        pending += [entry.path for entry in entries]


def find_matches(root: Path, patterns: Sequence[PathPattern], on_folder: OnFolder | None = None) -> Iterator[Match]:
    """The paths in the root that the globs match. A folder in UNSEARCHED is entered only if a pattern names it."""
    if any(pattern.covers(root) for pattern in patterns):
        yield Match(root)
        return
    may_match = name_filter(patterns)
    skipped = UNSEARCHED - {fold(name) for it in patterns for name in (*it.base.parts, *it.glob.split("/")[:-1])}
    for folder, entries in walk(root, on_folder) if patterns else ():
        if entries is None:
            yield Match(Path(folder), "closed")  # A command could chmod it, and reach a match inside.
            continue
        found = [it for it in entries if may_match(it.name) and any(glob.covers(Path(it)) for glob in patterns)]
        yield from (Match(Path(it)) for it in found)
        folders = (it for it in entries if it.is_dir(follow_symlinks=False))
        entries[:] = [it for it in folders if it.name not in skipped and it not in found]


def named_paths(patterns: Sequence[PathPattern], roots: Sequence[Path]) -> list[Path]:
    """The paths of the patterns that have no glob, and the other spellings in the roots that such a pattern covers."""

    @cache
    def listing(folder: Path) -> list[tuple[str, str]]:
        with suppress(OSError):
            return [(fold(name), name) for name in os.listdir(folder)]  # noqa: PTH208
        return []

    named = [it for it in patterns if not it.glob]
    paths = [it.base for it in named]
    for base, root in ((it.base, root) for it in named if it.ignore_case for root in roots if root in it.base.parents):
        found = [root]
        for wanted in map(fold, base.relative_to(root).parts):
            found = [folder / name for folder in found for folded, name in listing(folder) if folded == wanted]
        paths += found
    return [*dict.fromkeys(paths)]


def name_filter(patterns: Sequence[PathPattern]) -> Callable[[str], object]:
    """A quick test that the file name of every match passes. It spares most files the slow, exact test."""
    globs = {spelt for it in patterns for glob in [it.glob or it.base.name] for spelt in (glob, fold(glob))}
    match = re.compile("|".join(map(_name_expression, globs)), re.IGNORECASE).match
    return lambda name: match(name) or (not name.isascii() and match(fold(name)))


def _name_expression(glob: str) -> str:
    if re.search(r"\{[^}]*/|\{[^}]*\{", glob):
        return ""
    return fnmatch.translate(re.sub(r"[{\[].*[}\]]", "*", glob.rpartition("/")[2]))
