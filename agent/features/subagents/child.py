"""What a running subagent has of its own: a log, the limits of its agent, and its name on its cards."""

import secrets
import time
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.base import Action, Tool
from ....tools.output import Output
from ....tools.text import pluralize
from ...base.cards import Card
from ...base.events import CallOutput, Event, Listener, Notice
from ...base.outcome import Outcome
from ...base.text import shorten
from ...core.feature import Hook, Phase, Turn
from ...core.own_commands import own_command
from ...core.sources.agent_file import Agent
from ...core.user import Decision, Dialogs, FormReply, PermissionRequest, Question, User
from ...log.entries import Choice, Entry, Header, Reply, SideCall, StoredLog, System
from ...log.log import Log
from ...log.subagent_cards import SubagentCard


class ChildLog(Log):
    """A subagent's log, which is kept in memory. What the subagent costs is stored in its parent's log."""

    def __init__(self, parent: Log, sections: Sequence[str], replaced_instructions: str, model: str | None) -> None:
        super().__init__(StoredLog(Header(f"task_{secrets.token_hex(8)}", time.time()), []), parent.journal)
        self._parent, given = parent, parent.history
        self.append(Choice(given.mode, model, given.thought_level, roots=given.roots))
        inherited = (given.system or "").removesuffix(f"\n\n{replaced_instructions}")
        self.append(System("\n\n".join(filter(None, [inherited, *sections])), given.system_folders))

    def append(self, entry: Entry, parent: int | None = None) -> None:
        super().append(entry, parent)
        if isinstance(entry, Reply) and entry.message.finish != "interrupted":
            self._parent.append(SideCall(entry.message.usage, entry.cost))
        elif isinstance(entry, SideCall):
            self._parent.append(entry)

    def save(self) -> None:
        self._parent.save()


class AgentLimits(Hook):
    """Holds a subagent to what its agent's file allows."""

    phase = Phase.CHECK  # So it sees the tools that the other hooks have added.

    def __init__(self, agent: Agent, cwd: Path, emit: Listener) -> None:
        self._agent, self._cwd, self._emit = agent, cwd, emit

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        return [tool for tool in tools if self._agent.tools.includes(tool.spec)]

    async def before_gate(self, turn: Turn, action: Action) -> None:
        self._agent.tools.require_within(action, self._cwd)

    async def before_step(self, turn: Turn) -> Outcome | None:
        if (limit := self._agent.max_steps) and turn.steps >= limit:
            self._emit(Notice(f"Stopped at this agent's limit of {pluralize(limit, 'step')} (maxTurns)."))
            return Outcome("limit")
        return None


class ParentFollowers(Hook):
    """Shows a command that Galley runs by itself in a subagent to the parent's hooks, so that undo covers it."""

    phase = Phase.RECORD

    def __init__(self, hooks: Iterable[Hook], parent: Turn) -> None:
        self._hooks, self._parent = hooks, parent

    def around_own_command(self, turn: Turn, call: Action | None) -> AbstractAsyncContextManager[None]:
        return own_command(self._hooks, self._parent, call)


class Relay:
    """Shows and stores a subagent's cards in its parent's session, since that is where the user is asked about them."""

    def __init__(self, label: str, task_id: str, output: Output, log: Log, emit: Listener) -> None:
        self._label, self._task_id, self._output, self._log, self._emit = label, task_id, output, log, emit

    def __call__(self, event: Event) -> None:
        match event:
            case Card():
                card = SubagentCard.of(event, self._label)
                self._log.append(card.memo(self._task_id))
                self._emit(card)
                if event.status in ("in_progress", "failed"):
                    self._write(f"{'Failed: ' if event.finished else ''}{shorten(event.face.title)}")
            case CallOutput():
                self._emit(event)
            case Notice(text):
                self._write(text)
            case _:
                pass

    def _write(self, line: str) -> None:
        self._output.write(f"{line}\n".encode(errors="replace"))


class ChildDialogs(Dialogs):
    """The session's dialogs, in which a question says which subagent it comes from."""

    def __init__(self, dialogs: Dialogs, label: str) -> None:
        self._dialogs, self._label = dialogs, label

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[User]:
        async with self._dialogs.open() as user:
            yield _AskedBySubagent(user, self._label)


@dataclass(frozen=True)
class _AskedBySubagent:
    user: User
    label: str

    async def approve(self, request: PermissionRequest) -> Decision:
        return await self.user.approve(replace(request, card=SubagentCard.of(request.card, self.label)))

    async def answer(self, question: Question) -> FormReply | None:
        return await self.user.answer(question)
