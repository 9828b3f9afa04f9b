"""Turns the removal of `README.md` and the creation of `readme.md` into a rename, on a disk that ignores case.

Checkpoints hold each name as it was spelt, and so look the same on every disk. Made one by one, their changes would
find the file that is to be created already there, and then remove it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ....tools.disk_names import DiskNames
from .changes import Change, Move, same
from .snapshots import with_parents


def respelled(changes: list[Change]) -> tuple[list[Change], list[Move]]:
    """The changes under the names that the disk has now, and the renames that must follow them."""
    disks = {root: DiskNames(root) for root in {change.root for change in changes}}
    by_file: defaultdict[str, dict[str, list[Change]]] = defaultdict(dict)  # Each file's changes, by their spelling.
    removed = defaultdict[str, set[str]](set)  # The last names under which a file or folder lost something.
    created: dict[str, tuple[Path, str]] = {}  # The root, and the last name under which it gains something.
    for change in changes:
        name = change.path.relative_to(change.root).as_posix()
        present = disks[change.root].of(name)
        by_file[str(change.root / present)].setdefault(str(change.path), []).append(change)
        for written, found in zip(with_parents(name), with_parents(present), strict=True):
            if not change.after:
                removed[str(change.root / found)].add(written.rpartition("/")[2])
            elif not change.before:
                created[str(change.root / found)] = change.root, written.rpartition("/")[2]

    moves = [
        Move(root, Path(path), Path(path).with_name(name))
        for path, (root, name) in sorted(created.items(), reverse=True)  # What is in a folder comes before the folder.
        if name != Path(path).name and removed[path] - {name}
    ]
    chained = (replace(it, path=Path(path)) for path, runs in by_file.items() for it in _chained([*runs.values()]))
    return [change for change in chained if not same(change.before, change.after)], moves


def _chained(runs: list[list[Change]]) -> Iterator[Change]:
    """One file's changes under all of its spellings. Its removal under one and creation under the next become one."""
    first, *others = sorted(runs, key=lambda run: (not run[0].before, bool(run[-1].after)))
    *earlier, last = first
    yield from earlier
    for run in others:
        if last.after or run[0].before:
            yield last
        else:
            run = [replace(run[0], before=last.before, in_place=last.in_place and run[0].in_place), *run[1:]]
        *earlier, last = run
        yield from earlier
    yield last
