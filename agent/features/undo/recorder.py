"""Records what each call changes in the files, so that a turn can be shown and taken back."""

import asyncio
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ....tools.base import Action, FileChange, ToolResult
from ....tools.workspace.base import Workspace
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...base.text import escape_controls
from ...core.feature import AccessRules, Hook, Phase, Turn
from ...log.entries import Memo
from ...log.log import Log
from .checkpoints import CheckpointStore
from .snapshots import TooLargeError

T = TypeVar("T")

TOPIC = "checkpoint"  # Of the memos that name a turn's checkpoints.
SNAPSHOT_WAIT = 30  # Seconds that a command waits for a snapshot. One that takes longer goes on in the background.
CANCEL_WAIT = 0.5  # The same, for the end of a turn whose command was cancelled.
PROGRESS_INTERVAL = 5  # Seconds.
STILL_RUNNING = "a snapshot of the folder was still being taken"


@dataclass(frozen=True)
class _OpenCheckpoint:
    action: Action
    store: CheckpointStore
    id: str
    heartbeat: asyncio.Task[None]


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
        self._running: dict[asyncio.Task[Any], Path] = {}  # The work on checkpoints that is going on, with its root.
        self._finishing: set[asyncio.Task[Any]] = set()  # The part of it that comes after a call.
        self._too_slow: set[asyncio.Task[Any]] = set()  # The part that a command has waited for in vain.
        self._too_large: dict[Path, str] = {}  # Roots of which no more snapshots are tried, with the reason.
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
        mine = [checkpoint for checkpoint in self._open if checkpoint.action is action]
        for checkpoint, task in [(it, self._finish(turn, it, succeeded=not result.is_error)) for it in mine]:
            await self._wait(checkpoint.store, task)
        return result

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        """A checkpoint is still open if its call was cancelled."""
        for checkpoint in list(self._open):
            self._finish(turn, checkpoint, succeeded=None)
        if tasks := self._finishing - self._too_slow:
            await asyncio.wait(tasks, timeout=CANCEL_WAIT)

    async def wait_until_finished(self) -> None:
        """Wait for the checkpoints that are being finished in the background."""
        for task in list(self._finishing):
            if root := self._running.get(task):
                await self._wait(self._stores[root], task, float("inf"))

    async def close(self) -> None:
        """A checkpoint that this leaves open is finished when it is read."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _may_change_anything(self, action: Action) -> bool:
        """True of commands and MCP tools, which do not say what they will change, unless a sandbox lets them none."""
        read_only = (sandbox := self._access.confinement) is not None and not sandbox.writable
        return any(it.kind in ("shell", "mcp") and not (read_only and it.sandbox == "inside") for it in action.accesses)

    async def _begin_edit(self, action: Action, store: CheckpointStore, changes: list[FileChange]) -> None:
        try:
            self._log_checkpoint(action, store, await asyncio.to_thread(store.begin_edit, changes))
        except OSError as error:
            for change in changes:
                self._log_uncovered(change.path, str(error))
                self._tell(f"/undo will not cover this change to {change.path}, as no copy could be saved: {error}.")

    async def _begin_command(self, action: Action, store: CheckpointStore) -> None:
        root = store.root
        try:
            self._log_checkpoint(action, store, await self._snapshot(store))
        except OSError as error:
            reason = str(error)
            self._log_uncovered(root, reason)
            if isinstance(error, TooLargeError):
                self._too_large[root] = reason
            if self._told.get(root) != reason:
                self._told[root] = reason
                self._tell(f"Until further notice, /undo will not cover what commands change in {root}: {reason}.")
        else:
            if self._told.pop(root, None):
                self._tell(f"From here on, /undo covers what commands change in {root}.")

    async def _snapshot(self, store: CheckpointStore) -> str:
        if reason := self._too_large.get(store.root):
            raise TooLargeError(reason)
        if not any(self._running[task] == store.root for task in self._too_slow):
            await self._wait(store, task := self._start(store, store.begin_command()))
            if task.done():
                return task.result()
        raise TimeoutError(STILL_RUNNING)

    def _finish(self, turn: Turn, checkpoint: _OpenCheckpoint, succeeded: bool | None) -> asyncio.Task[None]:
        async def finish() -> None:
            with suppress(OSError):  # Reading the checkpoint tries again, and then says why it fails.
                turn.changed_files.update(await checkpoint.store.finish(checkpoint.id, self._workspace, succeeded))

        self._open.remove(checkpoint)
        checkpoint.heartbeat.cancel()
        checkpoint.store.mark_ended(checkpoint.id)
        self._finishing.add(task := self._start(checkpoint.store, finish()))
        return task

    def _start(self, store: CheckpointStore, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        """Run the work as a task of its own, so that a cancel of the turn does not throw a long snapshot away."""

        def forget(task: asyncio.Task[T]) -> None:
            del self._running[task]
            self._finishing.discard(task)
            self._too_slow.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), TooLargeError):
                self._too_large[store.root] = str(error)

        task = asyncio.create_task(work)
        task.add_done_callback(forget)
        self._running[task] = store.root
        return task

    async def _wait(self, store: CheckpointStore, task: asyncio.Task[Any], timeout: float | None = None) -> None:
        deadline = time.monotonic() + (timeout or SNAPSHOT_WAIT)
        while not task.done() and (remaining := deadline - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=min(remaining, PROGRESS_INTERVAL))
            if not task.done():
                count = ": {:,} of {:,} files".format(*store.snapshots.progress) if store.snapshots.progress else ""
                self._tell(f"Taking a snapshot of {store.root} for /undo{count}.")
        if not task.done():
            self._too_slow.add(task)

    def _log_checkpoint(self, action: Action, store: CheckpointStore, checkpoint: str) -> None:
        self._log.append(Memo(TOPIC, {"root": str(store.root), "step": checkpoint, "command": not action.changes}))
        self._open.append(_OpenCheckpoint(action, store, checkpoint, asyncio.create_task(store.heartbeat(checkpoint))))

    def _log_uncovered(self, path: Path, reason: str) -> None:
        self._log.append(Memo(TOPIC, {"missed": str(path), "reason": reason}))

    def _tell(self, text: str) -> None:
        self._emit(Notice(escape_controls(text)))
