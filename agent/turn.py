"""One prompt and the work that it causes, and the hooks through which features join that work."""

from __future__ import annotations

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..providers.errors import ModelError
from ..providers.messages import AssistantMessage, UserMessage
from ..providers.model import Model
from ..providers.pool import ProviderPool
from ..tools.base import Action, Tool, ToolResult
from ..tools.secrets import Secrets
from ..tools.workspace.base import Version, Workspace
from .config.memory import ProjectMemory
from .config.models import Models
from .config.setup import Setup
from .events import Event, Listener
from .goal import Goal
from .log.entries import Note, Prompt
from .log.log import Log
from .mention import Mention
from .outcome import Outcome, Report, Spend
from .permissions.policy import Policy
from .user import Nobody, User


class Hook:
    """Override only what the feature needs. Hooks are called in order, and the first that answers wins."""

    def find_command(self, name: str) -> Command | None:
        """For a slash command that may exist, but is not in the kit yet."""

    async def before_turn(self, turn: Turn) -> None:
        pass

    async def before_step(self, turn: Turn) -> Outcome | None:
        """Return an outcome to end the turn instead of asking the model."""

    async def on_model_error(self, turn: Turn, error: ModelError) -> bool:
        """Called once retries have not helped. Return True if the cause is mended, to try again."""
        return False

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        pass

    async def before_tool(self, turn: Turn, action: Action) -> None:
        """Called once the action is allowed. Raise a ToolError to keep it from running."""

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        return result

    async def before_stop(self, turn: Turn) -> Note | Prompt | Outcome | None:
        """The model says that it is done. Return a message to send it back to work, or another outcome."""

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        """Called however the turn ended."""

    def is_working(self) -> bool:
        """Whether work goes on between turns, so that the session must stay open even if it is idle."""
        return False


@dataclass(frozen=True)
class Command:
    """A slash command. Given what follows its name, it answers in text, or gives a prompt for the model."""

    name: str
    description: str
    run: Callable[[Turn, str], Awaitable[str | UserMessage]]
    hint: str | None = None  # at its argument


Part = Tool | Hook | Command
"""What a feature is made of."""


@dataclass
class Kit:
    """Everything that the turns of one session work with."""

    cwd: Path
    data: Path  # Galley's own folder
    setup: Setup
    log: Log
    models: Models
    pool: ProviderPool
    workspace: Workspace
    policy: Policy
    memory: ProjectMemory
    secrets: Secrets
    tools: dict[str, Tool] = field(default_factory=dict[str, Tool])
    hooks: list[Hook] = field(default_factory=list[Hook])
    commands: dict[str, Command] = field(default_factory=dict[str, Command])
    resources: AsyncExitStack = field(default_factory=AsyncExitStack)  # closed with the session
    turn: Turn | None = None  # the one that is running
    user: User = field(default_factory=Nobody)
    listeners: list[Listener] = field(default_factory=list[Listener])
    seen: dict[Path, Version] = field(default_factory=dict[Path, Version])
    dialog: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while the user is being asked

    @property
    def model(self) -> Model:
        return self.models.resolve(self.log.history.model)

    def add(self, *parts: Part) -> None:
        for part in parts:
            if isinstance(part, Hook):
                self.hooks.append(part)
            elif isinstance(part, Command):
                self.commands.setdefault(part.name, part)
            else:
                self.tools[part.spec.name] = part

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)


class Turn:
    def __init__(
        self, kit: Kit, prompt: UserMessage, mentions: Sequence[Mention] = (), goal: Goal | None = None
    ) -> None:
        self.id = secrets.token_hex(8)
        self.kit = kit
        self.prompt = prompt
        self.mentions = list(mentions)  # those that the model has not been given yet
        self.goal = goal or Goal.of(kit.setup.settings.check)
        self.unmet: str | None = None  # why the goal is not known to be met
        self.output: object = None  # the answer as JSON, where the goal has a schema
        self.reaches_model = False  # unlike most commands
        self.answer: str | None = None  # given by Galley, as a command's is, in place of the model's last words
        self.steering: list[UserMessage] = []
        self.started = time.monotonic()
        self.first_token: float | None = None
        self.steps = 0
        self.last_reply: AssistantMessage | None = None
        self.memo: dict[object, object] = {}  # the provider's, from one step to the next
        self.spend = Spend()
        self.changed_files: set[Path] = set()
        self.denied: list[str] = []
        self.work: asyncio.Task[Outcome] | None = None
        self.stopped: Outcome | None = None
        self.ended: asyncio.Future[Report] = asyncio.get_running_loop().create_future()
        self.root = self  # the user's turn, whose gate a subagent's calls pass through
        self.acting = asyncio.Lock()  # held by the one call that may be changing things
        self._children: list[Turn] = []

    def child(self, kit: Kit, prompt: UserMessage) -> Turn:
        """A subagent's turn. It ends with this one, and what it spends and changes is this one's too."""
        child = kit.turn = Turn(kit, prompt)
        child.root, child.acting = self.root, self.acting
        child.spend, child.changed_files = self.spend, self.changed_files
        self._children.append(child)
        return child

    @cached_property
    def command(self) -> Command | None:
        """Any other prompt that starts with a slash, as a path does, is for the model."""
        if not (word := re.match(r"\s*/(\S+)", self.prompt.text)):
            return None
        name = word[1].lower()
        return self.kit.commands.get(name) or next(filter(None, (it.find_command(name) for it in self.kit.hooks)), None)

    @property
    def takes_steering(self) -> bool:
        is_over = self.stopped is not None or (self.work is not None and self.work.done())
        return not is_over and (self.reaches_model or not self.command)

    def stop(self, outcome: Outcome) -> None:
        """End the turn wherever it is. Only the first call counts, so that none interrupts the clearing up."""
        if self.stopped is None:
            self.stopped = outcome
            if self.work:
                self.work.cancel()
            for child in self._children:
                child.cancel()

    def cancel(self) -> None:
        self.stop(Outcome("cancelled"))

    def report(self, outcome: Outcome) -> Report:
        last_words = self.last_reply.text if self.last_reply and not self.last_reply.tool_calls else ""
        return Report(
            outcome,
            text=self.answer or last_words,
            model=self.last_reply.model if self.last_reply else self.kit.log.history.model,
            steps=self.steps,
            spend=self.spend,
            changed_files=tuple(sorted(self.changed_files)),
            denied=tuple(self.denied),
            unmet=self.unmet,
            output=self.output,
            elapsed=time.monotonic() - self.started,
            time_to_first_token=self.first_token and self.first_token - self.started,
        )
