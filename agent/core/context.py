"""What a session is made of, and how a feature is added to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...tools.base import Action, ToolResult
from ...tools.secrets import Secrets
from ...tools.workspace.base import Workspace
from ..base.events import Listener
from ..config.load import SessionConfig
from ..log.log import Log
from .calls import Calls
from .command_gate import CommandGate
from .gate import AccessRules
from .model import Choices, ModelAccess
from .options import SessionOptions
from .parts import Hook, Part, Parts, Phase
from .system_prompt import SystemPrompt
from .turn import Turn
from .user import Dialogs


@dataclass(frozen=True)
class Feature:
    """Each module in `agent/features/` has one of these, named FEATURE, and a line in `wiring.FEATURES`.

    A text such as ".methods:start" names a module of the feature and something in it, which is imported at first use.
    """

    setup: Callable[[SessionContext], Sequence[Part]] = lambda context: ()
    """Called once for each session. It hands each part only what that part uses, and never the whole context."""

    methods: Mapping[str, str] = field(default_factory=dict[str, str])
    """Extension methods, such as {"side-chat/start": ".methods:start"}. Clients call them with the prefix `_galley/`.
    One that has the name of a built-in extension method replaces it."""

    in_subagents: bool = False
    """Whether each subagent gets hooks of its own. If not, the session's hooks see the subagent's tool calls."""

    subagent_setup: Callable[[SessionContext], Sequence[Part]] | None = None
    """Makes those hooks in place of `setup`, for a feature whose `setup` must run only once in a session."""

    unprefixed_methods: Mapping[str, str] = field(default_factory=dict[str, str])
    """Methods and notifications that clients know from a draft of ACP, and so call by that name."""

    notifications: Mapping[str, str] = field(default_factory=dict[str, str])
    """For each notification that the feature sends with `Host.notify`, the class of its parameters."""

    service: str | None = None
    """Names `async def run(backend: Backend) -> None`, which `galley serve` starts, and cancels when it stops."""

    unavailable: str | None = None
    """Names `def reason(settings: Settings) -> str | None`, which says what the feature lacks in order to work."""

    capabilities: str | None = None
    """Names `def add(host: Host, offered: JsonObject) -> JsonObject`, which each `initialize` calls with the client's
    capabilities, unchecked. Its result is added to the agent's capabilities."""

    name: str = ""
    """Its module's name, which is filled in when it is loaded."""


@dataclass(frozen=True)
class SessionContext:
    cwd: Path
    data: Path  # Galley's own folder.
    config: SessionConfig
    options: SessionOptions
    log: Log
    secrets: Secrets
    emit: Listener  # Sends an event to every front end that is attached.
    resources: AsyncExitStack  # Closed with the session.
    model: ModelAccess
    workspace: Workspace  # Forwards to the editor that is attached now, or to the disk.
    local_workspace: Workspace  # Always this machine's own disk and shell.
    access: AccessRules
    dialogs: Dialogs
    parts: Parts
    features: Sequence[Feature]
    warnings: list[str]  # Problems that `setup` has found. The user is told of them at the first prompt.

    @property
    def calls(self) -> Calls:
        return Calls(self.log, self.emit, self.secrets)

    @property
    def choices(self) -> Choices:
        return Choices(self.log, self.emit, self.model)

    def command_gate(self) -> CommandGate:
        """A new one. It is a hook, so `setup` must return it among the feature's parts."""
        return CommandGate(self.access, self.dialogs, self.workspace, self.calls)

    def set_up_features(self) -> None:
        self.parts.add([SystemPrompt(self.log, self.parts, self.workspace, self.cwd, self.secrets)])
        self.parts.add([_RefreshTools(self.parts)])
        for feature in self.features:
            self.parts.add(feature.setup(self))

    def for_subagent(self, parent: Turn, log: Log, emit: Listener, dialogs: Dialogs) -> SessionContext:
        """A context with its own conversation, that shares this one's tools, workspace, rules and user."""
        parts = Parts()
        child = replace(self, log=log, emit=emit, dialogs=dialogs, parts=parts, model=self.model.for_log(log, parts))
        parts.add([_RefreshTools(parts), *(tool for tool in self.parts.tools.values() if tool.spec.in_subagents)])
        for feature in self.features:
            if feature.in_subagents:
                parts.add(part for part in (feature.subagent_setup or feature.setup)(child) if isinstance(part, Hook))
        own = set(map(type, parts.hooks))
        parts.add([_ParentHook(hook, parent) for hook in self.parts.hooks if type(hook) not in own])
        return child


class _RefreshTools(Hook):
    phase = Phase.CONTEXT

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    async def before_step(self, turn: Turn) -> None:
        await self._parts.refresh_tools()


class _ParentHook(Hook):
    """Shows a subagent's tool calls to a hook of its parent, as calls of the parent's turn. So undo covers them."""

    def __init__(self, hook: Hook, parent: Turn) -> None:
        self.phase = hook.phase
        self._hook, self._parent = hook, parent

    async def before_gate(self, turn: Turn, action: Action) -> None:
        await self._hook.before_gate(self._parent, action)

    async def before_tool(self, turn: Turn, action: Action) -> None:
        await self._hook.before_tool(self._parent, action)

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        return await self._hook.after_tool(self._parent, action, result)
