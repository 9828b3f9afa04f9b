"""Records what each call changes in the files, so that a turn can be shown and taken back."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ....tools.base import Action, FileChange, ToolResult
from ....tools.spelling import is_stored_name_of
from ....tools.workspace.base import Workspace
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...base.text import escape_controls
from ...core.feature import AccessRules, Hook, Phase, Turn
from ...log.entries import Memo, Record
from ...log.log import Log, memos
from .background import BackgroundWork
from .checkpoints import CheckpointStore
from .snapshots import MAX_FILE_MIB

TOPIC = "checkpoint"  # Of the memos that name a turn's checkpoints.
CANCEL_WAIT = 0.5  # Seconds that the end of a turn waits for the snapshot after a cancelled command.


def earlier_spellings(records: Sequence[Record], roots: Sequence[Path]) -> set[Path]:
    """On a disk that ignores case, format version 1 stores checkpoints under a root's name as the client spelt it."""
    stored = {root for memo in memos(records, TOPIC) if isinstance(root := memo.get("root"), str)}
    return {Path(name) for name in stored if any(is_stored_name_of(name, root) for root in roots)} - set(roots)


@dataclass(eq=False)
class _OpenCheckpoint:
    action: Action | None  # None for a command that Galley runs by itself.
    store: CheckpointStore
    id: str
    heartbeat: asyncio.Task[None]
    is_command: bool
    succeeded: bool | None = None  # True once an edit is known to have been made, whatever happens to the turn.


class ChangeRecorder(Hook):
    phase = Phase.RECORD

    def __init__(
        self,
        stores: Mapping[Path, CheckpointStore],
        workspace: Workspace,
        access: AccessRules,
        log: Log,
        emit: Listener,
    ) -> None:
        self._stores, self._workspace, self._access, self._log, self._emit = stores, workspace, access, log, emit
        self._open: list[_OpenCheckpoint] = []
        self._work = {root: BackgroundWork(store, self._tell) for root, store in stores.items()}
        self._told: dict[Path, str] = {}  # For each root that is not covered, the reason that the user has been given.

    async def before_tool(self, turn: Turn, action: Action) -> None:
        if self._may_change_anything(action):
            for store in self._stores.values():
                await self._begin_command(action, store)
        by_root: dict[Path, list[FileChange]] = {}
        for change in action.changes:
            if root := next((root for root in self._stores if change.path.is_relative_to(root)), None):
                by_root.setdefault(root, []).append(change)
            else:
                self._log_uncovered(change.path, "it is outside the session's folders")
        for root, changes in by_root.items():
            await self._begin_edit(action, self._stores[root], changes)

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        await self._finish_all(turn, [it for it in self._open if it.action is action], not result.is_error)
        return result

    @asynccontextmanager
    async def around_own_command(self, turn: Turn, call: Action | None) -> AsyncGenerator[None]:
        """An edit's checkpoint stays open, as a snapshot may leave out its files. `joined` drops what both record."""
        if call and self._may_change_anything(call):  # The call's own snapshots cover the command.
            yield
            return
        for checkpoint in (it for it in self._open if call and it.action is call):
            checkpoint.succeeded = True
        for store in self._stores.values():
            await self._begin_command(None, store)
        yield
        await self._finish_all(turn, [it for it in self._open if it.action is None], succeeded=True)

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        """A checkpoint is still open if its call was cancelled."""
        for checkpoint in list(self._open):
            self._finish(turn, checkpoint, checkpoint.succeeded)
        with suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_WAIT):
                for work in self._work.values():
                    await work.wait_for_finishing()

    def has_snapshot_of(self, path: Path) -> bool:
        with suppress(OSError):
            if path.lstat().st_size > MAX_FILE_MIB * 2**20:
                return False
        return any(it.is_command and path.is_relative_to(it.store.root) for it in self._open)

    async def wait_until_finished(self) -> None:
        for work in self._work.values():
            await work.wait_for_finishing(however_long=True)

    async def close(self) -> None:
        for work in self._work.values():
            await work.cancel()

    def _may_change_anything(self, action: Action) -> bool:
        """True of commands and MCP tools, which do not say what they will change, unless a sandbox lets them none."""
        read_only = (sandbox := self._access.confinement) is not None and not sandbox.writable
        unknown = (it for it in action.accesses if it.kind in ("shell", "mcp"))
        return any(not (it.sandbox == "inside" and (read_only or it.read_only)) for it in unknown)

    async def _begin_edit(self, action: Action, store: CheckpointStore, changes: list[FileChange]) -> None:
        try:
            self._log_checkpoint(action, store, await asyncio.to_thread(store.begin_edit, changes))
        except OSError as error:
            for change in changes:
                self._log_uncovered(change.path, str(error))
                self._tell(f"/undo will not cover this change to {change.path}, as no copy could be saved: {error}.")

    async def _begin_command(self, action: Action | None, store: CheckpointStore) -> None:
        root = store.root
        try:
            self._log_checkpoint(action, store, await self._work[root].begin_command())
        except OSError as error:
            self._log_uncovered(root, reason := str(error))
            if self._told.get(root) != reason:
                self._told[root] = reason
                self._tell(f"Until further notice, /undo will not cover what commands change in {root}: {reason}.")
        else:
            if self._told.pop(root, None):
                self._tell(f"From here on, /undo covers what commands change in {root}.")

    async def _finish_all(self, turn: Turn, checkpoints: list[_OpenCheckpoint], succeeded: bool) -> None:
        for checkpoint in checkpoints:
            self._finish(turn, checkpoint, succeeded)
        for checkpoint in checkpoints:
            await self._work[checkpoint.store.root].wait_for_finishing()

    def _finish(self, turn: Turn, checkpoint: _OpenCheckpoint, succeeded: bool | None) -> None:
        async def finish() -> None:
            with suppress(OSError):  # Reading the checkpoint tries again, and then says why it fails.
                turn.changed_files.update(await checkpoint.store.finish(checkpoint.id, self._workspace, succeeded))

        self._open.remove(checkpoint)
        checkpoint.heartbeat.cancel()
        checkpoint.store.mark_ended(checkpoint.id)
        self._work[checkpoint.store.root].start_finishing(finish())

    def _log_checkpoint(self, action: Action | None, store: CheckpointStore, checkpoint: str) -> None:
        is_command = not (action and action.changes)
        self._log.append(Memo(TOPIC, {"root": str(store.root), "step": checkpoint, "command": is_command}))
        heartbeat = asyncio.create_task(store.heartbeat(checkpoint))
        self._open.append(_OpenCheckpoint(action, store, checkpoint, heartbeat, is_command))

    def _log_uncovered(self, path: Path, reason: str) -> None:
        self._log.append(Memo(TOPIC, {"missed": str(path), "reason": reason}))

    def _tell(self, text: str) -> None:
        self._emit(Notice(escape_controls(text)))
