"""Records what each call changes in the files, so that a turn can be shown and taken back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....tools.base import Action, FileChange, ToolResult
from ....tools.secrets import Secrets
from ....tools.workspace.base import Workspace
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...base.text import escape_controls
from ...core.feature import AccessRules, Hook, Phase, Turn
from ...log.entries import Memo, Record
from ...log.log import Log, memos
from .checkpoints import CheckpointStore, prune
from .restore import Change, joined, restore

TOPIC = "checkpoint"  # Of the memos that name a turn's checkpoints.
FINISH_TIMEOUT = 0.5  # Seconds that the end of a turn waits for a snapshot. If it is late, /undo takes it instead.


@dataclass
class TurnChanges:
    """What a turn did to the files."""

    changes: list[Change] = field(default_factory=list[Change])
    uncovered: dict[Path, str] = field(default_factory=dict[Path, str])  # Each with the reason. These are only shown.
    ran_commands: bool = False


@dataclass(frozen=True)
class _OpenCheckpoint:
    action: Action
    store: CheckpointStore
    id: str
    heartbeat: asyncio.Task[None]


class ChangeRecorder(Hook):
    phase = Phase.RECORD

    def __init__(
        self, folder: Path, workspace: Workspace, access: AccessRules, log: Log, emit: Listener, secrets: Secrets
    ) -> None:
        self._folder, self._workspace, self._access = folder, workspace, access
        self._log, self._emit, self._secrets = log, emit, secrets
        self._roots = access.policy.rules.roots
        self._open: list[_OpenCheckpoint] = []
        self._given_up: dict[Path, str] = {}  # Roots whose snapshot has failed, so that no later command waits for one.
        self._pruning: asyncio.Task[None] | None = None

    async def before_tool(self, turn: Turn, action: Action) -> None:
        if self._may_change_anything(action):
            for root in self._roots:
                await self._begin_command(action, self._store(root))
        by_root: dict[Path, list[FileChange]] = {}
        for change in action.changes:
            if root := next((root for root in self._roots if change.path.is_relative_to(root)), None):
                by_root.setdefault(root, []).append(change)
            else:
                self._log_uncovered(change.path, "it is outside the session's folders")
        for root, changes in by_root.items():
            store = self._store(root)
            try:
                self._log_checkpoint(action, store, await asyncio.to_thread(store.begin_edit, changes))
            except OSError as error:
                for change in changes:
                    self._log_uncovered(change.path, str(error))

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        await self._finish(turn, [it for it in self._open if it.action is action], succeeded=not result.is_error)
        return result

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        with suppress(TimeoutError):  # A checkpoint is still open if its call was cancelled.
            async with asyncio.timeout(FINISH_TIMEOUT):
                await self._finish(turn, list(self._open), succeeded=False)
        while self._open:
            self._open.pop().heartbeat.cancel()
        if turn.changed_files and not self._pruning:
            self._pruning = asyncio.create_task(prune(self._folder, self._secrets))

    async def close(self) -> None:
        if self._pruning:
            await asyncio.wait([self._pruning], timeout=FINISH_TIMEOUT)
            self._pruning.cancel()
            await asyncio.wait([self._pruning])

    async def changes_in(self, records: Sequence[Record]) -> TurnChanges:
        """The log may be an imported one. So its memos only name checkpoints, and all else comes from our own store."""
        found = TurnChanges()
        for memo in memos(records, TOPIC):
            match memo:
                case {"root": str(root), "step": str(checkpoint)} if Path(root) in self._roots:
                    found.ran_commands |= memo.get("command") is True
                    try:
                        changes, uncovered = await self._store(Path(root)).read(checkpoint, self._workspace)
                    except OSError as error:
                        changes, uncovered = [], {Path(root): str(error)}
                    found.changes += changes
                    found.uncovered |= uncovered
                case {"root": str(root)}:
                    found.uncovered[Path(root)] = "it is not one of the session's folders now"
                case {"missed": str(path), "reason": str(reason)}:
                    found.uncovered[Path(path)] = reason
                case _:
                    pass
        found.changes = joined(found.changes)
        return found

    async def apply(self, changes: list[Change]) -> list[Change]:
        """Make these changes to the files, and return what was really changed. Raises a RestoreError."""
        return await restore(self._workspace, changes, self._store(self._roots[0]).snapshots.merge)

    def _store(self, root: Path) -> CheckpointStore:
        return CheckpointStore(self._folder, root, self._secrets, self._access.policy.galley_paths)

    def _may_change_anything(self, action: Action) -> bool:
        """True of commands and MCP tools, which do not say what they will change, unless a sandbox lets them none."""
        read_only = (sandbox := self._access.confinement) is not None and not sandbox.writable
        return any(it.kind in ("shell", "mcp") and not (read_only and it.sandbox == "inside") for it in action.accesses)

    async def _begin_command(self, action: Action, store: CheckpointStore) -> None:
        if reason := self._given_up.get(store.root):
            self._log_uncovered(store.root, reason)
            return
        try:
            self._log_checkpoint(action, store, await store.begin_command())
        except OSError as error:
            self._given_up[store.root] = str(error)
            self._log_uncovered(store.root, str(error))
            self._emit(Notice(escape_controls(f"/undo will not cover what commands change in {store.root}: {error}.")))

    def _log_checkpoint(self, action: Action, store: CheckpointStore, checkpoint: str) -> None:
        self._log.append(Memo(TOPIC, {"root": str(store.root), "step": checkpoint, "command": not action.changes}))
        self._open.append(_OpenCheckpoint(action, store, checkpoint, asyncio.create_task(store.heartbeat(checkpoint))))

    def _log_uncovered(self, path: Path, reason: str) -> None:
        self._log.append(Memo(TOPIC, {"missed": str(path), "reason": reason}))

    async def _finish(self, turn: Turn, checkpoints: list[_OpenCheckpoint], succeeded: bool) -> None:
        for checkpoint in checkpoints:
            with suppress(OSError):  # Reading the checkpoint tries again, and then says why it fails.
                turn.changed_files.update(await checkpoint.store.finish(checkpoint.id, self._workspace, succeeded))
            checkpoint.heartbeat.cancel()
            self._open.remove(checkpoint)
