"""Applies changes to files, either all of them or none. What the user has saved since is merged in, and never lost."""

import os
import stat
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.workspace.base import Version, Workspace

Merge = Callable[[bytes, bytes, bytes], Awaitable[bytes | None]]


class RestoreError(Exception):
    """`half_done` means that some files were changed and could not be put back."""

    def __init__(self, problems: dict[Path, str], half_done: bool = False) -> None:
        self.problems, self.half_done = problems, half_done


@dataclass(frozen=True, slots=True)
class State:
    data: bytes  # For a symbolic link, this is its target.
    mode: int  # As in st_mode. For a file that an edit creates, only the type bits are set.

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_executable(self) -> bool:
        return bool(self.mode & stat.S_IXUSR)


@dataclass(frozen=True, slots=True)
class Change:
    root: Path
    path: Path
    before: State | None
    after: State | None

    def reversed(self) -> "Change":
        return replace(self, before=self.after, after=self.before)


def joined(changes: Iterable[Change]) -> list[Change]:
    """Join consecutive changes to a file into one, except where somebody else changed the file between them."""
    runs: dict[Path, list[Change]] = {}
    for change in changes:
        run = runs.setdefault(change.path, [])
        if run and _same(run[-1].after, change.before):
            run[-1] = replace(run[-1], after=change.after)
        elif not (run and _same(run[-1].after, change.after)):  # Nested roots both record the same change.
            run.append(change)
    return [change for path in sorted(runs) for change in runs[path] if not _same(change.before, change.after)]


async def state_of(workspace: Workspace, path: Path) -> tuple[State | None, Version | None]:
    """What is at the path now. A folder counts as nothing, and so does a path that leads through a symbolic link."""
    if os.path.realpath(path.parent) == str(path.parent):
        if path.is_symlink():
            return State(os.readlink(os.fsencode(path)), stat.S_IFLNK), None  # noqa: PTH115 (a Path would tidy it)
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            found = await workspace.read(path)
            return State(found.data, stat.S_IFREG | (found.mode or 0)), found.version
    return None, None


async def restore(workspace: Workspace, changes: list[Change], merge: Merge) -> list[Change]:
    """Apply the changes in order, and return the net change of each file. Raises a RestoreError."""
    plan: dict[Path, Change] = {}
    conflicts: dict[Path, str] = {}
    for change in changes:
        path = change.path
        try:
            if path not in plan:
                present, _ = await state_of(workspace, path)
                plan[path] = Change(change.root, path, present, present)
            plan[path] = replace(plan[path], after=await _merged(plan[path].after, change, merge))
        except OSError as error:
            conflicts[path] = str(error)
    if conflicts:
        raise RestoreError(conflicts)
    needed = [change for change in plan.values() if change.before != change.after]
    await _make_all(workspace, needed)
    return needed


def _same(one: State | None, other: State | None) -> bool:
    if not (one and other):
        return one is other
    same_mode = one.is_link or one.is_executable == other.is_executable
    return (one.data, one.is_link) == (other.data, other.is_link) and same_mode


async def _merged(present: State | None, change: Change, merge: Merge) -> State | None:
    """The state that results from applying the change to `present`. Raises an OSError if the two conflict."""
    base, goal = change.before, change.after
    if _same(present, goal):
        return present
    if present and base and goal and not (present.is_link or base.is_link or goal.is_link):
        mode = present.mode
        if present.is_executable == base.is_executable != goal.is_executable:
            mode = mode | (mode & 0o444) >> 2 if goal.is_executable else mode & ~0o111
        if base.data in (present.data, goal.data):
            return State(goal.data if base.data == present.data else present.data, mode)
        if (data := await merge(present.data, base.data, goal.data)) is not None:
            return State(data, mode)
    elif _same(present, base):
        return goal
    raise OSError("it has been changed since, and the two changes do not merge")


async def _make_all(workspace: Workspace, changes: list[Change]) -> None:
    done: list[Change] = []
    # Removals come first, since a file may be in the way of a folder, or a folder of a file.
    for change in sorted(changes, key=lambda change: change.after is not None):
        try:
            for part in _parts(change):
                await _make(workspace, part)
                done.append(part)
        except OSError as error:
            stuck: dict[Path, str] = {}
            for part in reversed(done):
                try:
                    await _make(workspace, part.reversed())
                except OSError as failure:
                    stuck[part.path] = f"it was changed and could not be put back: {failure}"
            raise RestoreError({change.path: str(error)} | stuck, bool(stuck)) from error


def _parts(change: Change) -> list[Change]:
    """A link cannot be written over, so a change from or to one is a removal and then a creation."""
    if change.before and change.after and (change.before.is_link or change.after.is_link):
        return [replace(change, after=None), replace(change, before=None)]
    return [change]


async def _make(workspace: Workspace, change: Change) -> None:
    path, goal = change.path, change.after
    present, version = await state_of(workspace, path)
    if not _same(present, change.before):
        raise OSError("it was saved just now")
    if goal is None:
        if version:
            await workspace.remove(path, version)
        else:
            path.unlink()
        with suppress(OSError):
            for folder in path.relative_to(change.root).parents[:-1]:
                (change.root / folder).rmdir()
    elif goal.is_link:
        if os.path.realpath(path.parent) != str(path.parent):
            raise OSError("its folder is now a symbolic link")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.fsdecode(goal.data))
    else:
        if not present or present.data != goal.data:
            await workspace.write(path, goal.data, version, stat.S_IMODE(goal.mode) or None)
        if present and present.is_executable != goal.is_executable:
            path.chmod(stat.S_IMODE(goal.mode))
