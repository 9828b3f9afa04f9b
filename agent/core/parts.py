"""What a feature's `setup` returns: hooks, slash commands and tools."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

from ...providers.errors import ModelError
from ...providers.messages import AssistantMessage, ToolCall, UserMessage
from ...tools.base import Action, JsonObject, Tool, ToolResult
from ...tools.output import Output
from ...tools.workspace.sandbox import SandboxedCommand
from ..base.outcome import Outcome
from ..log.entries import Note, Prompt
from .turn import Goal, Turn

if TYPE_CHECKING:
    from ...tools.mcp.server import Server

T = TypeVar("T")

# The built-in commands of the first release. A user's command replaces any later one, since it may be the older.
RESERVED_COMMANDS = (
    *("help", "status", "usage", "model", "mode", "compact", "undo", "redo"),
    *("diff", "mcp", "permissions", "init", "review", "export", "btw"),
)


class Phase(IntEnum):
    """Hooks are called phase by phase. No hook may rely on the order within a phase."""

    GUARD = auto()  # May end the turn before anything is spent.
    INPUT = auto()  # Writes the system prompt, and adds what the user has attached.
    CONTEXT = auto()  # Adds what follows from the input, such as an attached file's instructions, and the tools.
    ASK = auto()  # May refuse a call before it is recorded, or stop for the user before the checks run.
    RECORD = auto()  # Records changes to files. After this phase, `turn.changed_files` is complete.
    FIT = auto()  # Measures the finished request, and handles an overflow before another model is tried.
    CHECK = auto()  # Judges a reply, an error or the end of the turn.
    LAST = auto()  # Kept for the session itself, which passes on what the user has said meanwhile.


class Hook:
    """Override only what the feature needs. Where a method can return an answer, the first hook that does so wins."""

    phase: Phase
    lasting_topics: Sequence[str] = ()  # The last note of each of these topics is added again if a summary drops it.
    # Whether `before_gate`, `before_tool` and `after_tool` are also called for the calls of MCP Apps. Those come at any
    # time, beside the model's, and each has a turn for which no other method is called.
    sees_app_calls = False

    async def before_turn(self, turn: Turn) -> None:
        """Called once, when a prompt is about to go to the model."""

    async def before_step(self, turn: Turn) -> Outcome | None:
        """Called before each request. Return an outcome to end the turn instead."""

    async def before_try(self, turn: Turn) -> Outcome | None:
        """Called before each try of a step's request. Return an outcome to end the turn instead."""

    async def on_model_error(self, turn: Turn, error: ModelError) -> bool:
        """Called when retries have not helped. Return True if the cause is removed, to send the request again."""
        return False

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        """Called once the reply is stored, and before its tool calls run."""

    def rewrite_call(self, call: ToolCall) -> ToolCall:
        """Called before anything else looks at a call. The log keeps the call as the model wrote it."""
        return call

    async def before_gate(self, turn: Turn, action: Action) -> None:
        """Called once the call is prepared, unless the rules deny it. Raise a ToolError to refuse it unasked."""

    async def before_tool(self, turn: Turn, action: Action) -> None:
        """Called once the gate has allowed the action. Raise a ToolError to keep it from running."""

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        """Called if this hook's `before_tool` returned, unless the turn is cancelled. The result may be an error."""
        return result

    def around_sandboxed(self, command: SandboxedCommand) -> AbstractAsyncContextManager[object]:
        """The context is entered before a command starts in the sandbox, and left after it. A job outlives its turn."""
        return nullcontext()

    async def before_stop(self, turn: Turn) -> Note | Prompt | Outcome | None:
        """Called when the model is done. Return a message to send it back to work, or an outcome to end with."""

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        """Called however the turn ended, even if that was before `before_turn`."""

    def restate(self, tokens: int) -> list[Note]:
        """What the model must go on knowing, once old messages have been hidden or summarised.

        Each note needs a topic and a value, and is left out if the context still has it. All should fit in `tokens`.
        """
        return []

    async def system_prompt(self) -> str:
        """This feature's section of the system prompt, which is written once a session."""
        return ""

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        """Change the list of tools. Called before each step, and whenever a client lists or calls a tool."""
        return tools

    def show_tools(self, tools: list[Tool]) -> list[Tool]:
        """Of the offered tools, choose those whose definitions the model is sent. The others can still be called."""
        return tools

    def offer_commands(self) -> Iterable[Command]:
        """Slash commands that come and go. Emit `CommandsChanged` when they do."""
        return ()

    def find_command(self, name: str) -> Command | None:
        """Called for a name that no command has. Return a command that waits, if the real one may still come."""

    def is_working(self) -> bool:
        """Whether work goes on between turns, so that the session must stay in memory."""
        return False


@dataclass(frozen=True)
class Command:
    """A slash command. `run` is given the text after the name, and returns an answer or a prompt for the model."""

    name: str
    description: str
    run: Callable[[Turn, str], Awaitable[str | UserMessage]]
    hint: str | None = None  # How the argument is written, such as "[file]".


Part = Tool | Hook | Command


class _Hooks:
    """In the order of their phases. A loop over them is not disturbed by those that are added while it waits."""

    def __init__(self) -> None:
        self._hooks: Sequence[Hook] = ()

    def __iter__(self) -> Iterator[Hook]:
        return iter(self._hooks)

    def add(self, hook: Hook) -> None:
        self._hooks = sorted([*self._hooks, hook], key=lambda it: it.phase)


class Parts:
    """The parts of one session. Of two commands with one name the first is kept, and of two tools the last."""

    def __init__(self) -> None:
        self.hooks = _Hooks()
        self.tools: dict[str, Tool] = {}  # Those of the last step, which are the ones that its reply may call.
        self.shown_tools: dict[str, Tool] = {}  # Those of `tools` whose definitions the model is sent.
        self._fixed_tools: dict[str, Tool] = {}
        self._fixed_commands: dict[str, Command] = {}
        self._users_commands: dict[str, Command] = {}
        self._deferred: dict[str, Callable[[], Iterable[Part]]] = {}
        self._found: dict[type, Any] = {}  # The answers of `find`, which each step calls.

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if isinstance(part, Hook):
                self.hooks.add(part)
                self._found.clear()
            elif isinstance(part, Command):
                self._fixed_commands.setdefault(part.name, part)
            else:
                name = part.spec.name
                self.tools[name] = self.shown_tools[name] = self._fixed_tools[name] = part

    def defer(self, make: Callable[[], Iterable[Part]], *kinds: str) -> None:
        """Add the parts only when `find` is first asked for a class or a protocol that has one of these names.

        The names are text, so that their modules need not be imported until then. Rename one along with its class.
        A hook that is added during a turn misses its earlier calls.
        """
        self._deferred |= dict.fromkeys(kinds, make)

    def add_users_command(self, command: Command) -> bool:
        """Returns False if its name is reserved, or is that of another of the user's commands."""
        if command.name in RESERVED_COMMANDS or command.name in self._users_commands:
            return False
        self._users_commands[command.name] = command
        return True

    def remove_users_command(self, name: str) -> None:
        del self._users_commands[name]

    def has_fixed_command(self, name: str) -> bool:
        """Whether a `setup` has given a command this name. Such a command wins over one that a hook offers."""
        return name in self._fixed_commands or name in self._users_commands

    @property
    def commands(self) -> dict[str, Command]:
        commands = self._fixed_commands | self._users_commands
        for hook in self.hooks:
            for command in hook.offer_commands():
                commands.setdefault(command.name, command)
        return commands

    def command_in(self, prompt: str) -> Command | None:
        """The command that the prompt starts with. A slash that starts no command, as in a path, is for the model."""
        if not (word := re.match(r"\s*/(\S+)", prompt)):
            return None
        name = word[1].lower()
        return self.commands.get(name) or next(filter(None, (hook.find_command(name) for hook in self.hooks)), None)

    async def offered_tools(self) -> dict[str, Tool]:
        """The tools that a step would offer now, by name."""
        tools = list(self._fixed_tools.values())
        for hook in self.hooks:
            tools = await hook.offer_tools(tools)
        return {tool.spec.name: tool for tool in tools}

    def shown_of(self, offered: dict[str, Tool]) -> dict[str, Tool]:
        tools = list(offered.values())
        for hook in self.hooks:
            tools = hook.show_tools(tools)
        return {tool.spec.name: tool for tool in tools}

    async def refresh_tools(self) -> None:
        offered = await self.offered_tools()
        self.shown_tools = self.shown_of(offered)
        self.tools = offered | self.shown_tools

    def rewrite_call(self, call: ToolCall) -> ToolCall:
        for hook in self.hooks:
            call = hook.rewrite_call(call)
        return call

    async def first_answer(self, ask: Callable[[Hook], Awaitable[T | None]]) -> T | None:
        """Ask each hook in turn, until one gives an answer."""
        for hook in self.hooks:
            if answer := await ask(hook):
                return answer
        return None

    @asynccontextmanager
    async def around_sandboxed(self, command: SandboxedCommand) -> AsyncGenerator[None]:
        async with AsyncExitStack() as stack:
            for hook in self.hooks:
                await stack.enter_async_context(hook.around_sandboxed(command))
            yield

    def find(self, kind: type[T]) -> T | None:
        """The hook of this class, or the hook that implements this protocol."""
        if make := self._deferred.get(kind.__name__):
            self._deferred = {name: it for name, it in self._deferred.items() if it is not make}
            self.add(make())
        if kind not in self._found:
            self._found[kind] = next((hook for hook in self.hooks if isinstance(hook, kind)), None)
        return self._found[kind]


# Features never import each other. What one needs of another is a protocol here, which it looks up with `Parts.find`.


@runtime_checkable
class ToolServers(Protocol):
    """Starts and stops the MCP servers of a session."""

    def server_names(self) -> Sequence[str]: ...

    def server(self, name: str) -> Server:
        """Raises a UsageError if there is none of this name."""
        ...

    def add(self, name: str, config: JsonObject) -> None: ...

    async def remove(self, name: str) -> None: ...


@runtime_checkable
class GoalChecker(Protocol):
    """Holds the model to a turn's goal, in the session and in its subagents."""

    def add_goal(self, turn: Turn, goal: Goal) -> None:
        """The turn keeps its own checks and its own schema. For the rest, this goal replaces the turn's."""


@dataclass(frozen=True)
class SubagentJob:
    name: str  # The name on its cards.
    title: str
    prompt: str
    instructions: str  # They are added to the session's system prompt.
    replaced_instructions: str  # If the session's system prompt ends with this text, the subagent's leaves it out.
    goal: Goal
    model: str | None  # None stands for the session's.
    max_steps: int | None  # The session's own limit holds too.
    parts: Sequence[Tool | Hook]  # The subagent has these besides what it has from the session.


@runtime_checkable
class SubagentRunner(Protocol):
    async def run_subagent(self, job: SubagentJob, call_id: str, output: Output) -> ToolResult:
        """Run the job as the action of a call, and return its report. The tool that is called must be `parallel`."""
        ...


@runtime_checkable
class UndoCoverage(Protocol):
    def has_snapshot_of(self, path: Path) -> bool:
        """Whether /undo could bring back this tracked file, if the command that is running overwrote it."""
        ...
