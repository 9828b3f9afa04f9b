"""Works out what must be done to the files as they are now. What the user has saved since the turn is merged in."""

import asyncio
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.durable import is_free, why_it_failed
from ....tools.workspace.base import Workspace
from .changes import Change, Move, Operation, Present, State, same
from .checkpoints import CheckpointStore
from .respelling import respelled


class RestoreError(Exception):
    """`half_done` means that some files were changed and could not be put back."""

    def __init__(self, problems: dict[Path, str], half_done: bool = False) -> None:
        self.problems, self.half_done = problems, half_done


def reason_of(error: OSError) -> str:
    """The workspace's errors are written for the model, so the advice after their first sentence is left out."""
    return why_it_failed(error) if error.strerror else str(error).partition(". ")[0]


@dataclass(frozen=True)
class Plan:
    operations: list[Operation]  # In the order to make them.
    unlinked: set[Path]  # The files that will no longer be hard links to others.


async def plan(workspace: Workspace, stores: Mapping[Path, CheckpointStore], changes: list[Change]) -> Plan:
    """Raises a RestoreError if any of the changes conflicts with a later one."""
    changes, renames = await asyncio.to_thread(respelled, changes)
    net: dict[str, Change] = {}  # By the path's text, since a `WindowsPath` ignores case where a folder may not.
    conflicts: dict[Path, str] = {}
    for change in changes:
        path, store = str(change.path), stores[change.root]
        try:
            if path not in net:
                state = (await Present.at(workspace, change.path)).state
                net[path] = replace(change, before=state, after=state)
            goal = await _applied(change, net[path], workspace, store)
            net[path] = replace(net[path], after=goal, in_place=net[path].in_place and change.in_place)
        except OSError as error:
            conflicts[change.path] = reason_of(error)
    if conflicts:
        raise RestoreError(conflicts)
    planned = await asyncio.to_thread(_in_order, [change for change in net.values() if change.before != change.after])
    return replace(planned, operations=[*planned.operations, *renames])


async def _applied(change: Change, so_far: Change, workspace: Workspace, store: CheckpointStore) -> State | None:
    """The state that results from making `change` after `so_far`. Raises an OSError if the two conflict."""
    present, base, goal = so_far.after, change.before, change.after
    if same(present, goal):
        return present
    if present and base and goal and not (present.is_link or base.is_link or goal.is_link):
        mode = present.mode
        if goal.is_executable not in (present.is_executable, base.is_executable):
            mode = mode | (mode & 0o444) >> 2 if goal.is_executable else mode & ~0o111
        if present.id in (base.id, goal.id) or base.id == goal.id:
            return State(goal.id if base.id == present.id else present.id, mode)
        is_untouched = present == so_far.before
        data = (await Present.at(workspace, change.path)).data if is_untouched else await store.content(present)
        if merged := await store.merge(data, base, goal):
            return State(merged, mode)
    elif same(present, base):
        return goal
    raise OSError("it has been changed since, and the two changes do not merge")


def _in_order(changes: list[Change]) -> Plan:
    """Removals come before writes, since a file may be in the way of a folder, or a folder of a file."""
    moves = list(_renames(changes))
    moved = {str(path) for move in moves for path in (move.source, move.destination)}
    shared = _with_other_links(changes)
    removals: list[Change] = []
    writes: list[Change] = []
    for change in (change for change in changes if str(change.path) not in moved):
        if not (change.before and change.after):
            (writes if change.after else removals).append(change)
        elif change.before.is_link or change.after.is_link or change.path in shared:
            removals.append(replace(change, after=None))  # Writing it would write to the other file too.
            writes.append(replace(change, before=None))
        else:
            writes.append(change)
    return Plan([*moves, *removals, *writes], shared)


def _renames(changes: list[Change]) -> Iterator[Move]:
    """A file that is to be removed is renamed instead, if it is the only one with the content of a file to create."""
    removed: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if change.before and not change.after:
            removed[change.before.id].append(change)
    for change in changes:
        if (goal := change.after) and not change.before and len(removed.get(goal.id, ())) == 1:
            [removal] = removed[goal.id]
            has_its_mode = removal.before == goal or (same(removal.before, goal) and not stat.S_IMODE(goal.mode))
            if has_its_mode and removal.root == change.root and is_free(change.path):
                yield Move(change.root, removed.pop(goal.id)[0].path, change.path)


def _with_other_links(changes: list[Change]) -> set[Path]:
    """The files to be overwritten that have a hard link which must not change with them."""
    names: defaultdict[tuple[int, State | None], list[Path]] = defaultdict(list)  # Those that change alike.
    links: dict[Path, int] = {}
    for change in changes:
        with suppress(OSError):
            if change.after and change.before and not change.in_place and (status := change.path.lstat()).st_nlink > 1:
                names[status.st_ino, change.after].append(change.path)
                links[change.path] = status.st_nlink
    return {path for alike in names.values() for path in alike if len(alike) < links[path]}
