"""Changes the files for an undo or a redo: all of them or none.

This is the only module of undo that touches the user's files, and it keeps one rule: whatever `Restore` removes or
overwrites goes to the trash first. `roll_back` replaces only what `Restore` has written, which is in a checkpoint.
"""

import asyncio
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....tools import durable
from ....tools.disk_names import are_spellings, on_disk
from ....tools.durable import is_behind_link, is_free, is_link, require_real_folder
from ....tools.syncing import sync
from ....tools.trash import Batch
from ....tools.workspace.base import Workspace
from ....tools.workspace.local import LocalWorkspace
from .changes import Change, Identity, Move, Operation, Present, State, paths_of, same, stages
from .checkpoints import CheckpointStore
from .journal import Header, Journal
from .plan import RestoreError, plan, reason_of

UNLINKED = "it is no longer a hard link. The other file that it was linked to is left as it is"


@dataclass
class Restore:
    workspace: Workspace
    stores: Mapping[Path, CheckpointStore]
    trash: Batch
    journal: Journal
    made: list[Operation] = field(default_factory=list[Operation])
    uncovered: dict[Path, str] = field(default_factory=dict[Path, str])  # What it has left, each with the reason.

    async def run(self, header: Header, operations: Sequence[Operation]) -> None:
        """Raises a RestoreError, after putting back what it had changed. If it succeeds, the journal is left."""
        try:
            with self.journal.locked():
                await self._run(header, operations)
        except OSError as error:
            raise RestoreError({self.journal.path: str(error)}) from error

    async def _run(self, header: Header, operations: Sequence[Operation]) -> None:
        try:
            await self._write_ahead(header)
            for changes, moves in stages(operations):
                planned = await plan(self.workspace, self.stores, changes)
                await self._make_all(planned.operations)
                self.uncovered |= dict.fromkeys(planned.unlinked, UNLINKED)
                await self._make_possible_moves(moves)
            await self._sync()
            await self._write_ahead(None)
        except RestoreError as error:
            stuck = await roll_back(self.workspace, self.trash, self.made)
            self.journal.remove()
            raise RestoreError(error.problems | stuck, half_done=bool(stuck)) from error

    async def _make_possible_moves(self, moves: list[Move]) -> None:
        """There is no copy of what these move, so one that cannot be made is left out. One may unblock another."""
        written = paths_of(it for it in self.made if isinstance(it, Change))
        moves = [replace(move, identity=None) if move.source in written else move for move in moves]
        while possible := [move for move in moves if _can_be_made(move)]:
            await self._make_all(possible)
            made = set(map(id, possible))  # On Windows, a rename that changes only case is equal to its reverse.
            moves = sorted((move for move in moves if id(move) not in made), key=lambda move: move.destination)
        for move in moves:
            if _is_at_source(move):
                self.uncovered[move.source] = f"it was not moved, because something else is at {move.destination}"
            elif not _is_at_source(move.reversed()):
                self.uncovered[move.source] = f"it has changed or gone, so it was not moved to {move.destination}"

    async def _make_all(self, operations: Sequence[Operation]) -> None:
        if operations:
            await self._write_ahead(operations)
        for operation in operations:
            self.made.append(operation)  # One that fails may still have been made, so it too is rolled back.
            try:
                self.journal.count_begun(len(self.made))
                await (asyncio.to_thread(_move, operation) if isinstance(operation, Move) else self._change(operation))
            except OSError as error:
                path = operation.source if isinstance(operation, Move) else operation.path
                raise RestoreError({path: reason_of(error)}) from error

    async def _change(self, change: Change) -> None:
        present, goal = await Present.at(self.workspace, change.path), change.after
        if same(present.state, goal):  # It is a hard link to a file that has just been written.
            return
        if not same(present.state, change.before):
            self.made.pop()
            raise OSError("it was saved just now")
        if present.state and not (goal and goal.id == present.state.id):
            try:
                await asyncio.to_thread(self._put_in_trash, change, present)
            except OSError as error:
                raise OSError(f"it could not be put in the trash: {reason_of(error)}") from error
        if goal:
            await _write(self.workspace, change.path, present, goal, await self.stores[change.root].content(goal))

    def _put_in_trash(self, change: Change, present: Present) -> None:
        if present.version and change.path.read_bytes() != present.data:  # The editor has unsaved changes.
            self.trash.add(change.root, change.path, present.data)
        if change.after:
            self.trash.copy(change.root, change.path)
        else:
            self.trash.take(change.root, change.path)
            _remove_empty_folders(change.root, change.path)

    async def _sync(self) -> None:
        try:
            await self.workspace.sync()
            await asyncio.to_thread(_sync_folders, self.made)
        except OSError as error:
            raise RestoreError({Path(error.filename): str(error)}) from error

    async def _write_ahead(self, line: Header | Sequence[Operation] | None) -> None:
        try:
            await asyncio.to_thread(self.journal.append, line)
        except OSError as error:
            raise RestoreError({self.journal.path: str(error)}) from error


async def roll_back(workspace: Workspace, trash: Batch, operations: Sequence[Operation]) -> dict[Path, str]:
    """Take back those of the operations that the files show to be made. Returns what could not be, with the reasons."""
    stuck: dict[Path, str] = {}
    for operation in reversed(operations):
        try:
            if isinstance(operation, Change):
                await _take_back(workspace, trash, operation)
            elif _can_be_made(operation.reversed()):
                await asyncio.to_thread(_move, operation.reversed())
        except OSError as error:
            path = operation.destination if isinstance(operation, Move) else operation.path
            stuck[path] = f"it was changed and could not be put back: {reason_of(error)}"
    return stuck


async def _take_back(workspace: Workspace, trash: Batch, change: Change) -> None:
    path, before = change.path, change.before
    present = await Present.at(workspace, path)
    if not same(present.state, change.after):
        return
    if not before:
        if present.version and path.stat().st_mode & stat.S_IWUSR:
            await workspace.remove(path, present.version)
        else:
            await asyncio.to_thread(durable.remove, path)
        _remove_empty_folders(change.root, path)
    elif present.state and present.state.id == before.id:
        path.chmod(stat.S_IMODE(before.mode))
    else:
        for copy in trash.copies_of(change.root, path):
            kept = await Present.at(LocalWorkspace(), copy)
            if kept.state and kept.state.id == before.id:
                if present.state:
                    await _write(workspace, path, present, before, kept.data)
                else:
                    await asyncio.to_thread(_move, Move(change.root, copy, path))
                return


async def _write(workspace: Workspace, path: Path, present: Present, goal: State, data: bytes) -> None:
    if not present.state and not is_behind_link(path) and not is_link(path):
        with suppress(OSError):
            path.rmdir()  # An empty folder may be in the way.
    if goal.is_link:
        require_real_folder(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.fsdecode(data).replace("/", os.sep))
        return
    if not present.state or present.state.id != goal.id:
        await workspace.write(path, data, present.version, stat.S_IMODE(goal.mode) or None)
    if present.state and present.state.is_executable != goal.is_executable:
        path.chmod(stat.S_IMODE(goal.mode))


def _can_be_made(move: Move) -> bool:
    return _is_at_source(move) and (is_free(move.destination) or are_spellings(move.source, move.destination))


def _is_at_source(move: Move) -> bool:
    """A folder is known by its inode alone, since what is in it may change."""
    if is_behind_link(move.source) or not (now := Identity.of(move.source)):
        return False
    if are_spellings(move.source, move.destination) and _has_new_spelling(move):
        return False
    return not move.identity or now == move.identity or (move.source.is_dir() and now.inode == move.identity.inode)


def _has_new_spelling(move: Move) -> bool:
    """Only the names that the move changes count, since a folder above them may be renamed by another."""
    names = zip(move.source.parts, move.destination.parts, on_disk(move.source).parts, strict=True)
    return all(new in (old, now) for old, new, now in names)


def _move(move: Move) -> None:
    require_real_folder(move.destination)
    durable.move(move.source, move.destination)
    if move.source.is_relative_to(move.root):
        _remove_empty_folders(move.root, move.source)


def _remove_empty_folders(root: Path, removed: Path) -> None:
    with suppress(OSError):
        for folder in removed.relative_to(root).parents[:-1]:
            (root / folder).rmdir()


def _sync_folders(operations: Sequence[Operation]) -> None:
    sync(*{path.parent for path in paths_of(operations)})
