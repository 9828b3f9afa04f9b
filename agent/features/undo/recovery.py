"""Deals with an undo or a redo that a kill has left half done, when the next session opens in one of its folders."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ....tools.base import Action
from ....tools.paths import overlap
from ....tools.spelling import real_path
from ....tools.trash import Trash
from ....tools.workspace.base import Workspace
from ...base.events import Listener, Notice
from ...core.feature import Hook, Phase, Turn
from ...log.entries import Rewind
from ...log.log import Log
from .changes import Change, Move, Operation, Present, changed_at, paths_of, same
from .journal import Header, Interrupted, Journal
from .report import ChangeReport
from .restore import roll_back

LAST_OPERATION_SECONDS = 1  # How long the operation that was running is taken to have gone on.


class Recovery(Hook):
    """If all the files were done, the conversation follows them. Otherwise the files are put back."""

    phase = Phase.GUARD

    def __init__(self, disk: Workspace, trash: Trash, report: ChangeReport, log: Log, emit: Listener) -> None:
        """`disk` must not go through the editor, which does not know of the session yet."""
        self._disk, self._trash, self._report, self._log, self._emit = disk, trash, report, log, emit
        self._notices: list[tuple[str, Journal | None]] = []  # Each with the journal to remove once it is shown.
        self._rolling_back: asyncio.Task[None] | None = None

    def start(self, journals: Sequence[Path], roots: Sequence[Path]) -> None:
        half_done: list[Journal] = []
        for journal in map(Journal, journals):
            if not (found := journal.read()):
                continue
            if found.files_are_done and found.header.session == self._log.header.id:
                self._finish(journal, found.header)
            elif any(overlap(root, real_path(other)) for root in roots for other in found.header.roots):
                half_done.append(journal)
        if half_done:
            self._rolling_back = asyncio.create_task(self._recover(half_done))

    async def wait(self) -> None:
        if self._rolling_back:
            await asyncio.shield(self._rolling_back)

    async def wait_and_tell(self) -> None:
        await self.wait()
        while self._notices:
            notice, journal = self._notices.pop(0)
            self._emit(Notice(notice))
            if journal:
                journal.remove()

    async def before_turn(self, turn: Turn) -> None:
        await self.wait_and_tell()

    async def before_tool(self, turn: Turn, action: Action) -> None:
        await self.wait_and_tell()  # A client can call a tool with no prompt before it.

    def _finish(self, journal: Journal, header: Header) -> None:
        if any(it.id > header.last_record and isinstance(it.entry, Rewind) for it in self._log.records):
            journal.remove()
        else:  # The journal stays until a later load finds this entry stored.
            self._log.append(Rewind(header.way), parent=header.head)
            notice = f"An /{header.way} was interrupted after it had changed the files. It is now complete."
            self._notices.append((notice, None))

    async def _recover(self, journals: list[Journal]) -> None:
        """A journal stays until its notice is shown, since editors open sessions that never get a prompt."""
        for journal in journals:
            with suppress(OSError), journal.locked():
                if (found := journal.read()) and not found.files_are_done:
                    notice = found.notice or await self._roll_back(found)
                    self._notices.append((notice, journal))
                    journal.append(notice)

    async def _roll_back(self, found: Interrupted) -> str:
        batch, begun = self._trash.batch(found.header.way, found.header.batch), found.operations[: found.begun]
        # A file that has changed since then is somebody else's work, even if it has the content that it was to get.
        ended = dict.fromkeys(paths_of(begun), found.stopped)
        ended |= dict.fromkeys(paths_of(begun[-1:]), found.stopped + LAST_OPERATION_SECONDS)
        newer = {path for path, time in ended.items() if _changed_after(path, time)}
        ours = [it for it in begun if isinstance(it, Move) or it.path not in newer]
        stuck = await roll_back(self._disk, batch, ours)
        await self._disk.sync()
        return self._report.interrupted(found.header.way, await self._not_as_before(found.operations) | stuck, batch)

    async def _not_as_before(self, operations: list[Operation]) -> dict[Path, str]:
        """Only the first operation on a path says how it was before."""
        seen: set[Path] = set()
        differing: dict[Path, str] = {}
        for operation in operations:
            if isinstance(operation, Change) and seen.isdisjoint([operation.path, *operation.path.parents]):
                with suppress(OSError):
                    if not same((await Present.at(self._disk, operation.path)).state, operation.before):
                        differing[operation.path] = "it has been changed since, or its copy has left the trash"
            seen |= paths_of([operation])
        return differing


def _changed_after(path: Path, time: float) -> bool:
    with suppress(OSError):
        status = path.lstat()
        # Writing one hard link changes the ctime of the others, so their content alone decides.
        return changed_at(status) > time and status.st_nlink == 1
    return False
