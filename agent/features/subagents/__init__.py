"""The `task` tool, which gives a piece of work to a subagent with a conversation of its own."""

import asyncio
import secrets
import time
from collections.abc import Callable
from functools import partial

from pydantic import BaseModel, Field

from ....prompts.builder import render
from ....providers.messages import UserMessage
from ....tools.base import Action, ToolContext, ToolResult
from ....tools.output import Output
from ....tools.typed import TypedTool
from ....tools.workspace.process import wait_despite_cancel
from ...base.cards import Card
from ...base.events import CallOutput, Event, Listener, Notice, Subagent
from ...base.outcome import Outcome, Report
from ...base.text import escape_controls, shorten
from ...core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from ...core.runner import run_to_end
from ...core.system_prompt import SystemPrompt
from ...log.entries import Choice, Entry, Header, Reply, SideCall, StoredLog, System
from ...log.log import Log

MAX_AT_ONCE = 4

NewContext = Callable[[Turn, Log, Listener], SessionContext]


def setup(context: SessionContext) -> list[Part]:
    system_prompt = context.parts.find(SystemPrompt)
    assert system_prompt
    subagents = Subagents(context.for_subagent, system_prompt, context.log, context.emit)
    return [TypedTool("task", "other", Args, subagents.prepare, parallel=True, in_subagents=False), subagents]


class Args(BaseModel):
    title: str
    prompt: str = Field(min_length=1)


class Subagents(Hook):
    phase = Phase.CONTEXT

    def __init__(self, new_context: NewContext, system_prompt: SystemPrompt, log: Log, emit: Listener) -> None:
        self._new_context, self._system_prompt, self._log, self._emit = new_context, system_prompt, log, emit
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._turn: Turn | None = None

    async def before_tool(self, turn: Turn, action: Action) -> None:
        self._turn = turn  # A tool is not told which turn calls it.

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        self._turn = None  # A turn holds its whole request in encoded form, which must not stay in memory.

    async def prepare(self, args: Args, _: ToolContext) -> Action:
        title = escape_controls(shorten(args.title) or shorten(args.prompt))

        async def run(output: Output) -> ToolResult:
            async with self._slots:
                return _result(await self._delegate(title, args.prompt, output), output)

        return Action(f"Task: {title}", (), run)

    async def _delegate(self, title: str, prompt: str, output: Output) -> Report:
        assert self._turn
        await self._system_prompt.write()  # A client may call this tool before the session's first step.
        log = ChildLog(self._log)
        context = self._new_context(self._turn, log, partial(self._relay, output))
        child = self._turn.child(UserMessage.of(prompt))
        self._emit(Subagent(log.header.id, title))
        try:
            # The parent passes a cancel on to the child, and must wait here until the child has closed its cards.
            await wait_despite_cancel(asyncio.create_task(run_to_end(context, child)))
        finally:
            report = child.ended.result()
            self._emit(Subagent(log.header.id, title, report.outcome.reason))
        return report

    def _relay(self, output: Output, event: Event) -> None:
        """A subagent's cards are shown in its parent's session, since that is where the user is asked about them."""
        if isinstance(event, Card | CallOutput):
            self._emit(event)
        if isinstance(event, Card) and event.status in ("in_progress", "failed"):
            output.write(f"{'Failed: ' if event.finished else ''}{shorten(event.face.title)}\n".encode())
        elif isinstance(event, Notice):
            output.write(f"{event.text}\n".encode(errors="replace"))


def _result(report: Report, output: Output) -> ToolResult:
    if report.outcome.reason == "done":
        return ToolResult(report.text or "The subagent ended without a report.")
    why = report.outcome.error or report.outcome.reason
    return ToolResult(f"The subagent did not finish ({why}).\n{output.text()}{report.text}", is_error=True)


class ChildLog(Log):
    """A subagent's log, which is kept in memory. Only what the subagent costs is stored, in its parent's log."""

    def __init__(self, parent: Log) -> None:
        super().__init__(StoredLog(Header(f"task_{secrets.token_hex(8)}", time.time()), []), parent.journal)
        self._parent, given = parent, parent.history
        self.append(Choice(given.mode, given.model, given.thought_level, roots=given.roots))
        self.append(System(f"{given.system}\n\n{render('subagent', __file__)}", given.system_folders))

    def append(self, entry: Entry, parent: int | None = None) -> None:
        super().append(entry, parent)
        if isinstance(entry, Reply) and entry.message.finish != "interrupted":
            self._parent.append(SideCall(entry.message.usage, entry.cost))
        elif isinstance(entry, SideCall):
            self._parent.append(entry)

    def save(self) -> None:
        self._parent.save()


FEATURE = Feature(setup)
