"""Deals with an undo or a redo that a kill has left half done, when the next session opens in one of its folders."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ....tools.base import Action
from ....tools.trash import Trash
from ....tools.workspace.base import Workspace
from ...base.events import Listener, Notice
from ...core.feature import Hook, Phase, Turn
from ...log.entries import Rewind
from ...log.log import Log
from .journal import Header, Journal
from .report import ChangeReport
from .restore import roll_back


class Recovery(Hook):
    """If all the files were done, the conversation follows them. Otherwise the files are put back."""

    phase = Phase.GUARD

    def __init__(self, disk: Workspace, trash: Trash, report: ChangeReport, log: Log, emit: Listener) -> None:
        """`disk` must not go through the editor, which does not know of the session yet."""
        self._disk, self._trash, self._report, self._log, self._emit = disk, trash, report, log, emit
        self._notices: list[str] = []
        self._rolling_back: asyncio.Task[None] | None = None

    def start(self, folder: Path, roots: Sequence[Path]) -> None:
        half_done: list[Journal] = []
        for journal in Journal.all_in(folder):
            if not (found := journal.read()):
                continue
            if found.files_are_done and found.header.session == self._log.header.id:
                self._finish(journal, found.header)
            elif any(a.is_relative_to(b) or b.is_relative_to(a) for a in roots for b in found.header.roots):
                half_done.append(journal)
        if half_done:
            self._rolling_back = asyncio.create_task(self._roll_back(half_done))

    async def wait(self) -> None:
        if self._rolling_back:
            await asyncio.shield(self._rolling_back)

    async def wait_and_tell(self) -> None:
        await self.wait()
        while self._notices:
            self._emit(Notice(self._notices.pop(0)))

    async def before_turn(self, turn: Turn) -> None:
        await self.wait_and_tell()

    async def before_tool(self, turn: Turn, action: Action) -> None:
        await self.wait_and_tell()  # A client can call a tool with no prompt before it.

    def _finish(self, journal: Journal, header: Header) -> None:
        if any(it.id > header.last_record and isinstance(it.entry, Rewind) for it in self._log.records):
            journal.remove()
        else:  # The journal stays until a later load finds this entry stored.
            self._log.append(Rewind(header.way), parent=header.head)
            self._notices.append(
                f"An /{header.way} was interrupted after it had changed the files. It is now complete."
            )

    async def _roll_back(self, journals: list[Journal]) -> None:
        for journal in journals:
            with suppress(OSError), journal.locked():
                if (found := journal.read()) and not found.files_are_done:
                    batch = self._trash.batch(found.header.way, found.header.batch)
                    stuck = await roll_back(self._disk, batch, found.operations)
                    await self._disk.sync()
                    journal.remove()
                    self._notices.append(self._report.interrupted(found.header.way, stuck, batch))
