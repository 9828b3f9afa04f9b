"""The commands /undo, /redo and /diff."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ....tools.approved import ApprovedWrites
from ....tools.trash import Trash
from ....tools.workspace.base import Workspace
from ....tools.workspace.process import wait_despite_cancel
from ...base.errors import StoreError, UsageError
from ...base.events import Checklist, Listener
from ...core.feature import Turn
from ...log.entries import Prompt, Record, Rewind
from ...log.log import Log, branch
from ...log.replay import replay
from . import KEEP_FILES
from .changes import Operation, paths_of
from .checkpoints import CheckpointStore
from .claims import Claims
from .journal import Header, Journal, Way
from .plan import RestoreError
from .recorder import ChangeRecorder
from .recovery import Recovery
from .report import ChangeReport
from .restore import Restore
from .turns import TurnChanges, changes_in, last_id, split_last_turn


@dataclass(frozen=True)
class UndoCommands:
    stores: Mapping[Path, CheckpointStore]
    workspace: Workspace
    trash: Trash
    approved: ApprovedWrites
    journals: Path  # Their folder.
    claims: Claims
    recorder: ChangeRecorder
    recovery: Recovery
    report: ChangeReport
    log: Log
    emit: Listener

    async def undo(self, turn: Turn, argument: str) -> str:
        earlier, last = split_last_turn(self.log.records)
        if not last:
            return "There is no turn to undo."
        return await self._go("undo", last, last_id(earlier), argument)

    async def redo(self, turn: Turn, argument: str) -> str:
        for record in reversed(branch(self.log.records)):
            match record.entry:
                case Rewind("undo"):
                    before = [it for it in self.log.records if it.id < record.id]
                    return await self._go("redo", split_last_turn(before)[1], last_id(before), argument)
                case Prompt() | Rewind("truncate"):
                    break
                case _:
                    pass
        return "There is nothing to redo. /redo follows /undo, until the next prompt."

    async def diff(self, turn: Turn, argument: str) -> str:
        async with self._reading(split_last_turn(self.log.records)[1]) as recorded:
            sections = ["No changes to files are recorded for the last turn."]
            if operations := recorded.operations:
                patch = await self.report.patch(operations, self.stores)
                sections = ["The last turn changed:", self.report.summary(operations), *patch]
        return "\n\n".join([*sections, *self.report.not_covered(recorded)])

    async def _go(self, way: Way, turn: list[Record], head: int, argument: str) -> str:
        """Undo or redo what the records of `turn` did to the files, and continue the conversation from `head`."""
        if argument.lower() not in ("", KEEP_FILES):
            raise UsageError(
                f"Nothing was changed. Use `/{way}`, or `/{way} {KEEP_FILES}` to move only the conversation."
            )
        self.log.save()
        async with self._reading([] if argument else turn) as recorded:
            # Once it has begun, a cancel must neither leave it half done nor keep its answer from the user.
            task = asyncio.create_task(self._apply(way, recorded.reversed() if way == "undo" else recorded, head))
            try:
                return await wait_despite_cancel(task)
            except asyncio.CancelledError:
                return task.result()

    @asynccontextmanager
    async def _reading(self, turn: list[Record]) -> AsyncGenerator[TurnChanges]:
        await self.recovery.wait_and_tell()
        await self.recorder.wait_until_finished()
        try:
            yield await changes_in(turn, self.stores, self.workspace)
        finally:
            for store in self.stores.values():
                await store.repository.stop_reading()

    async def _apply(self, way: Way, wanted: TurnChanges, head: int) -> str:
        batch = self.trash.batch(way)
        restore = Restore(self.workspace, self.stores, batch, Journal(self.journals / f"{batch.id}.jsonl"))
        header = Header(way, self.log.header.id, tuple(self.stores), batch.id, self.log.records[-1].id, head)
        try:
            await self._change_files(restore, header, wanted.operations)
        except RestoreError as error:
            state = "Some files could not be put back" if error.half_done else "Nothing was changed"
            advice = f"Fix that and try again, or use `/{way} {KEEP_FILES}` to move only the conversation."
            kept = self.report.trashed(batch) if error.half_done else ()
            sections = [f"Cannot {way} the turn. {state}.", self.report.reasons(error.problems), *kept, advice]
            raise UsageError("\n\n".join(sections)) from None
        self._rewind(way, head)
        with suppress(StoreError):  # The end of the turn reports it. The journal stays, for the next load.
            await self.log.sync()
            restore.journal.remove()

        done = "Took back the last turn." if way == "undo" else "Brought back the turn."
        summary = self.report.summary(restore.made, creating="restored")
        sections = [done, summary] if restore.made else [f"{done} No file was changed."]
        sections += await asyncio.to_thread(list, self.report.trashed(batch))
        if batch.entries and (warning := await asyncio.to_thread(self.trash.check_size)):
            sections.append(warning)
        for root, (start, goal) in wanted.heads.items():
            sections += await self.report.moved_head(self.stores[root].user_repository, start, goal)
        wanted.uncovered |= restore.uncovered
        return "\n\n".join([*sections, *self.report.not_covered(wanted)])

    async def _change_files(self, restore: Restore, header: Header, operations: list[Operation]) -> None:
        if operations:
            self.approved.announce(paths_of(operations))
            self.claims.will_change(paths_of(operations), header.batch)
            try:
                await restore.run(header, operations)
            finally:
                self.claims.has_changed(paths_of(restore.made), header.batch)

    def _rewind(self, way: Way, head: int) -> None:
        shown = self._last_checklist()
        self.log.append(Rewind(way), parent=head)
        if (checklist := self._last_checklist()) != shown:
            self.emit(checklist)

    def _last_checklist(self) -> Checklist:
        checklists = [event for event in replay(self.log.records) if isinstance(event, Checklist)]
        return checklists[-1] if checklists else Checklist(steps=[])
