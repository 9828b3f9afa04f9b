"""States the checklist, the skills in use and the date again, after a summary or a load has put them out of sight."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from pydantic import ValidationError

from ...providers.dialects.schemas import digest
from ...providers.messages import ToolCall, ToolMessage
from ...providers.tokens import text_tokens
from ...tools.base import ToolError
from ...tools.habits import own_name
from ..base.cards import parse_arguments
from ..base.events import Checklist
from ..core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from ..log.entries import Note, Reply, Result
from ..log.log import Log, branch, memos


def setup(context: SessionContext) -> list[Part]:
    return [WorkingSet(context.log)]


class WorkingSet(Hook):
    """All of it is derived from the log, so it follows an undo and survives a restart."""

    phase = Phase.CONTEXT

    def __init__(self, log: Log) -> None:
        self._log = log
        self._was_loaded = bool(log.history.messages)

    async def before_step(self, turn: Turn) -> None:
        notes = [*self._date(), *(self._checklist() if self._was_loaded else ())]
        self._was_loaded = False
        for note in notes:
            self._log.append_if_new(note)

    def restate(self, tokens: int) -> list[Note]:
        return [*self._date(), *self._checklist(), *self._skills(tokens)]

    def _date(self) -> Iterator[Note]:
        """The system prompt has the date on which the session began."""
        if f"Date: {(today := date.today())}" not in (self._log.history.system or ""):
            yield Note.of(f"The date is now {today}.", "date", str(today))

    def _checklist(self) -> Iterator[Note]:
        with suppress(ValidationError, StopIteration):  # An imported log may hold anything, and any log no plan.
            checklist = Checklist.model_validate(next(memos(reversed(branch(self._log.records)), "plan")))
            if checklist.done < len(checklist.steps):
                text = checklist.markdown
                yield Note.of(f"Your checklist stands at:\n{text}", "checklist", digest(text)[:16])

    def _skills(self, tokens: int) -> Iterator[Note]:
        """The skills that were read last get the room first."""
        in_context = {it for it in self._log.history.messages if isinstance(it, ToolMessage)}
        for name, result in reversed(self._skills_read().items()):
            if result not in in_context:
                fits = text_tokens(result.text) <= tokens
                tokens -= text_tokens(result.text) * fits
                text = f"\n\n{result.text}" if fits else " Read it again before you rely on it."
                yield Note.of(f"You are using the skill {name}.{text}", f"skill:{name}", digest(result.text)[:16])

    def _skills_read(self) -> dict[str, ToolMessage]:
        calls: dict[str, ToolCall] = {}
        read: dict[str, ToolMessage] = {}
        for record in branch(self._log.records):
            match record.entry:
                case Reply(message=reply):
                    calls = {call.id: call for call in reply.tool_calls if own_name(call.name) == "skill"}
                case Result(message=result) if result.call_id in calls and not result.is_error:
                    with suppress(ToolError):
                        if not (arguments := parse_arguments(calls[result.call_id])).get("file"):
                            read.pop(name := str(arguments.get("name") or arguments.get("skill")), None)
                            read[name] = result
                case _:
                    pass
        return read


FEATURE = Feature(setup, in_subagents=True)
