"""Finds what has changed on the disk between two edits. Servers rely on their client for that. These calls block."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...system.stamp import Stamp, stamp_from
from ..patterns import PathPattern
from ..work_tree import folders_up_to_top
from ..workspace.sandbox.walk import UNSEARCHED, find_matches, name_filter, walk
from .servers import Language, environments

Stamps = dict[str, Stamp]

CREATED, CHANGED, DELETED = 1, 2, 3  # LSP's FileChangeType
GENERATED_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")  # A folder with such a file holds no source of the project.


def stamp(path: str | Path) -> Stamp | None:
    with suppress(OSError):
        return stamp_from(os.stat(path))  # noqa: PTH116 (A Path for each file is too slow.)
    return None


def scan(roots: Sequence[Path], language: Language) -> Stamps:
    """The files in the roots that the language's server may have read."""
    matters = name_filter([PathPattern(Path(), glob) for glob in (*language.files, *language.project_files)])
    stamps: Stamps = {}
    for root in roots:
        for folder, entries in walk(root):
            if not entries:
                continue
            if folder != str(root) and any(it.name in GENERATED_MARKS for it in entries):
                entries.clear()
            files = (it for it in entries if matters(it.name) and not it.is_dir(follow_symlinks=False))
            stamps.update((it.path, found) for it in files if (found := stamp(it.path)))
            entries[:] = [it for it in entries if it.is_dir(follow_symlinks=False) and it.name not in UNSEARCHED]
    return stamps


def changes(old: Stamps, new: Stamps) -> dict[Path, int]:
    found = {Path(path): CHANGED if path in old else CREATED for path, it in new.items() if old.get(path) != it}
    return found | {Path(path): DELETED for path in old.keys() - new.keys()}


def installed_packages(cwd: Path, language: Language) -> object:
    """A value that changes when a package is installed or removed. `scan` leaves those folders out."""
    folders: list[Path] = []
    if language.checks("a.py"):
        globs = ("lib/*/site-packages", "Lib/site-packages")
        folders += [folder for it in environments(cwd) for glob in globs for folder in it.glob(glob)]
    if language.checks("a.ts"):
        names = ("node_modules", "node_modules/.package-lock.json", "node_modules/.modules.yaml", "node_modules/@types")
        folders += [it / name for it in folders_up_to_top(cwd) for name in names]
    return {folder: stamp(folder) for folder in folders}


def hidden_files(roots: Sequence[Path], patterns: Sequence[PathPattern]) -> object:
    """A value that changes when a sandbox that started earlier may no longer hide all that the patterns cover.

    The sandbox covers the files that exist at its start. It does not cover a new file, or one that replaces another.
    """
    globs = [it for it in patterns if it.glob]
    paths = [it.base for it in patterns if not it.glob]
    paths += [match.path for root in roots for match in find_matches(root, globs)]
    return tuple(patterns), {path: _identity(path) for path in paths}


def _identity(path: Path) -> Stamp | int | None:
    """A folder is known by its inode. A new file may get the inode of a removed one, so its time counts too."""
    found = stamp(path)
    return found[0] if found and os.path.isdir(path) else found
