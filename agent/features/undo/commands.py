"""The commands /undo, /redo and /diff, and the text of their answers."""

import asyncio
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ....tools.secrets import Secrets
from ....tools.workspace.process import wait_despite_cancel
from ...base.events import Checklist, Listener
from ...base.text import escape_controls, fenced
from ...core.feature import Turn
from ...log.entries import Aside, Prompt, Record, Rewind
from ...log.log import Log, branch
from ...log.replay import replay
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW
from .recorder import ChangeRecorder, TurnChanges
from .restore import Change, RestoreError
from .snapshots import MAX_FILE_MIB

KEEP_FILES = "keep-files"
MAX_SHOWN = 40_000  # Characters in one block of an answer.
MAX_COMPARED = 200_000  # Bytes. /diff gives only the size of a larger file.
NEVER_COVERED = (
    f"Not covered: what commands did to ignored files, to files over {MAX_FILE_MIB} MiB, to `.git` or outside the "
    "session's folders, and what background jobs did."
)


@dataclass(frozen=True)
class ChangeReport:
    """Writes changes to files as Markdown, without keys and without the content of files that a read rule guards."""

    cwd: Path
    policy: Policy
    secrets: Secrets

    def summary(self, changes: list[Change]) -> str:
        verbs = ("created" if not it.before else "changed" if it.after else "removed" for it in changes)
        return self._block(sorted({f"{verb} {self._name(it.path)}" for verb, it in zip(verbs, changes, strict=True)}))

    def patch(self, changes: list[Change]) -> str:
        return self._block((line for change in changes for line in self._diff_lines(change)), "diff")

    def reasons(self, reasons: dict[Path, str]) -> str:
        return self._block(f"{self._name(path)}: {reason}" for path, reason in reasons.items())

    def not_covered(self, recorded: TurnChanges) -> Iterator[str]:
        if recorded.uncovered:
            yield f"Changes here are not covered:\n\n{self.reasons(recorded.uncovered)}"
        if recorded.ran_commands:
            yield NEVER_COVERED

    def _diff_lines(self, change: Change) -> Iterator[str]:
        name = self._name(change.path)
        before, after = (state.data if state else b"" for state in (change.before, change.after))
        if self.policy.restriction("read", change.path) != ALLOW:
            yield f"{name}: not shown, because a rule guards its content"
        elif max(len(before), len(after)) > MAX_COMPARED or b"\0" in before + after:
            yield f"{name}: binary or large, from {len(before):,} to {len(after):,} bytes"
        elif before == after:
            yield f"{name}: {'its mode changed' if change.before and change.after else 'empty'}"
        else:
            old, new = (re.findall(".*\n|.+", data.decode(errors="replace")) for data in (before, after))
            yield from (line.rstrip("\r\n") for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"))

    def _name(self, path: Path) -> str:
        name = str(path.relative_to(self.cwd) if self.cwd in path.parents else path)
        return name if name.isprintable() else repr(name)

    def _block(self, lines: Iterable[str], language: str = "") -> str:
        text = ""
        for line in lines:
            text += escape_controls(self.secrets.hide(line)) + "\n"
            if len(text) > MAX_SHOWN:
                text = f"{text[:MAX_SHOWN]}\n[The rest is left out.]\n"
                break
        return fenced(text, language)


class UndoCommands:
    def __init__(self, recorder: ChangeRecorder, report: ChangeReport, log: Log, emit: Listener) -> None:
        self._recorder, self._report, self._log, self._emit = recorder, report, log, emit

    async def undo(self, turn: Turn, argument: str) -> str:
        earlier, last = _split_last_turn(self._log.records)
        if not last:
            return "There is no turn to undo."
        return await self._move("undo", last, _head(earlier), argument)

    async def redo(self, turn: Turn, argument: str) -> str:
        for record in reversed(branch(self._log.records)):
            match record.entry:
                case Rewind("undo"):
                    before = [it for it in self._log.records if it.id < record.id]
                    return await self._move("redo", _split_last_turn(before)[1], _head(before), argument)
                case Prompt() | Rewind("truncate"):
                    break
                case _:
                    pass
        return "There is nothing to redo. /redo follows /undo, until the next prompt."

    async def diff(self, turn: Turn, argument: str) -> str:
        recorded = await self._recorder.changes_in(_split_last_turn(self._log.records)[1])
        sections = ["No changes to files are recorded for the last turn."]
        if changes := recorded.changes:
            patch = await asyncio.to_thread(self._report.patch, changes)
            sections = ["The last turn changed:", self._report.summary(changes), patch]
        return "\n\n".join([*sections, *self._report.not_covered(recorded)])

    async def _move(self, way: Literal["undo", "redo"], turn: list[Record], head: int, argument: str) -> str:
        """Undo or redo what the records of `turn` did to the files, and continue the conversation from `head`."""
        if argument.lower() not in ("", KEEP_FILES):
            return f"Nothing was changed. Use `/{way}`, or `/{way} {KEEP_FILES}` to move only the conversation."
        self._log.save()
        recorded = TurnChanges() if argument else await self._recorder.changes_in(turn)
        changes = [change.reversed() for change in reversed(recorded.changes)] if way == "undo" else recorded.changes

        async def move() -> list[Change]:
            made = await self._recorder.apply(changes)
            shown = _last_checklist(self._log)
            self._log.append(Rewind(way), parent=head)
            if (checklist := _last_checklist(self._log)) != shown:
                self._emit(checklist)
            return made

        try:
            await wait_despite_cancel(task := asyncio.create_task(move()))  # The files and the log must move together.
            made = task.result()
        except RestoreError as error:
            state = "Some files could not be put back" if error.half_done else "Nothing was changed"
            advice = f"Mend that and try again, or use `/{way} {KEEP_FILES}` to move only the conversation."
            return f"Cannot {way} the turn. {state}.\n\n{self._report.reasons(error.problems)}\n\n{advice}"
        done = "Took back the last turn." if way == "undo" else "Brought back the turn."
        sections = [done, self._report.summary(made)] if made else [f"{done} No file was changed."]
        return "\n\n".join([*sections, *self._report.not_covered(recorded)])


def _split_last_turn(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """The conversation before its last turn, and that turn. Steering is part of the turn that it steers."""
    present = branch(records)
    starts = (at for at, it in enumerate(present) if isinstance(it.entry, Prompt) and it.entry.origin != "steering")
    start = max(starts, default=len(present))
    return present[:start], present[start:]


def _head(records: list[Record]) -> int:
    """The id of the last record, not counting a slash command at the end: that belongs to what followed it."""
    match records[-1:]:
        case [Record(parent=parent, entry=Aside(kind="command"))]:
            return parent
        case _:
            return records[-1].id if records else 0


def _last_checklist(log: Log) -> Checklist:
    checklists = [event for event in replay(log.records) if isinstance(event, Checklist)]
    return checklists[-1] if checklists else Checklist(steps=[])
