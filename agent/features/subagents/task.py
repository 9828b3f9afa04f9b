"""The `task` tool, which gives a piece of work to a subagent with a conversation of its own."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, Field

from ....prompts.builder import render
from ....providers.messages import UserMessage
from ....tools.base import Action, Tool, ToolContext, ToolResult
from ....tools.output import Output
from ....tools.typed import TypedTool
from ....tools.workspace.process import wait_despite_cancel
from ...base.events import Listener, Subagent
from ...base.outcome import Outcome
from ...base.text import escape_controls, shorten
from ...core.feature import Hook, Part, Phase, SessionContext, Turn
from ...core.parts import SubagentJob
from ...core.prompts import Prompts
from ...core.runner import run_to_end
from ...core.sources.agent_file import Agent
from ...core.sources.agents import GENERAL
from ...core.system_prompt import SystemPrompt
from ...core.turn import Goal
from ...core.user import Dialogs
from ...log.log import Log
from .mentions import Mentions
from .roster import Roster

MAX_AT_ONCE = 4

NewContext = Callable[[Turn, Log, Listener, Dialogs], SessionContext]


class Args(BaseModel):
    title: str | None = None
    prompt: str = Field(min_length=1)
    agent: str | None = None


@dataclass(frozen=True)
class Job:
    agent: Agent
    label: str  # The name on its cards. It has a number if the agent has run before in this turn.
    title: str
    prompt: str
    call_id: str
    goal: Goal = field(default_factory=Goal)
    parts: Sequence[Part] = ()
    replaced_instructions: str = ""


@dataclass(frozen=True)
class Parent:
    """What subagents use of the session that starts them."""

    new_context: NewContext
    system_prompt: SystemPrompt
    log: Log
    emit: Listener
    dialogs: Dialogs
    hooks: Iterable[Hook]
    prompts: Prompts


class Subagents(Hook):
    """Other features use this as a `SubagentRunner`."""

    phase = Phase.CONTEXT

    def __init__(self, parent: Parent, roster: Roster, mentions: Mentions) -> None:
        self._parent, self._roster, self._mentions = parent, roster, mentions
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._turn: Turn | None = None
        self._runs = Counter[str]()  # Of each agent, in this turn.
        self.tool = self._new_tool("")  # It holds the tool's place until the agents are known.
        self._tool_with_agents: Tool | None = None

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        self._tool_with_agents = self._tool_with_agents or self._new_tool(await self._roster.listing())
        return [self._tool_with_agents if tool is self.tool else tool for tool in tools]

    async def before_tool(self, turn: Turn, action: Action) -> None:
        self._turn = turn  # A tool is not told which turn calls it.

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        self._turn = None  # A turn holds its whole request in encoded form, which must not stay in memory.
        self._runs.clear()

    async def run_subagent(self, job: SubagentJob, call_id: str, output: Output) -> ToolResult:
        agent = Agent(job.name, job.title, job.instructions, model=job.model, max_steps=job.max_steps)
        label = self._label(job.name)
        own = Job(agent, label, job.title, job.prompt, call_id, job.goal, job.parts, job.replaced_instructions)
        return await self._run(own, output)

    def _label(self, name: str) -> str:
        self._runs[name] += 1
        return name if self._runs[name] == 1 else f"{name} {self._runs[name]}"

    def _new_tool(self, agents: str) -> Tool:
        description = render("task", __file__, agents=agents)
        return TypedTool("task", "other", Args, self._prepare, description, parallel=True, in_subagents=False)

    async def _prepare(self, args: Args, context: ToolContext) -> Action:
        # A model that was told to call an agent may leave its name out.
        agent = (await self._roster.found()).get(args.agent or next(iter(self._mentions.owed), ""))
        self._mentions.owed.pop(agent.name, None)
        label = self._label(agent.name)
        title = escape_controls(shorten(args.title or "") or shorten(args.prompt))
        run = partial(self._run, Job(agent, label, title, args.prompt, context.call_id))
        return Action(f"Task: {title}" if label == GENERAL.name else f"Task for {label}: {title}", (), run)

    async def _run(self, job: Job, output: Output) -> ToolResult:
        async with self._slots:
            return await self._delegate(job, output)

    async def _delegate(self, job: Job, output: Output) -> ToolResult:
        from .child import AgentLimits, ChildDialogs, ChildLog, ParentFollowers, Relay

        parent, turn = self._parent, self._turn
        assert turn
        await parent.system_prompt.write()  # A client may call this tool before the session's first step.
        sections = [job.agent.prompt, parent.prompts.render("subagent", __file__)]
        log = ChildLog(parent.log, sections, job.replaced_instructions, await self._roster.model_for(job.agent))
        relay = Relay(job.label, job.call_id, output, parent.log, parent.emit)
        context = parent.new_context(turn, log, relay, ChildDialogs(parent.dialogs, job.label))
        context.parts.add([AgentLimits(job.agent, context.cwd, relay), ParentFollowers(parent.hooks, turn), *job.parts])
        child = turn.child(UserMessage.of(job.prompt), job.goal)
        parent.emit(Subagent(log.header.id, job.title))
        try:
            # The parent passes a cancel on to the child, and must wait here until the child has closed its cards.
            await wait_despite_cancel(asyncio.create_task(run_to_end(context, child)))
        finally:
            report = child.ended.result()
            parent.emit(Subagent(log.header.id, job.title, report.outcome.reason))
        if report.outcome.reason == "done" and not report.unmet:
            return ToolResult(report.text if report.text.strip() else "The subagent ended without a report.")
        reason = "its goal is not met" if report.outcome.reason == "done" else report.outcome.reason
        why = report.outcome.error or reason
        return ToolResult(f"The subagent did not finish ({why}).\n{output.text()}{report.text}", is_error=True)
