"""What each version of ACP gives to the link and to the shared methods: its way of writing a session on the wire."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, ClassVar, get_args

from acp import schema

from ...providers.base import ThoughtLevel
from ...tools.workspace.base import Workspace
from ..base import events
from ..base.cards import Card
from ..base.outcome import STOP_REASONS
from ..permissions.verdict import MODES
from ..sessions.session import Session
from . import Message

Outgoing = events.Event | Message  # An event, or an update that is already in its wire form.
Request = Callable[[str, Message], Awaitable[Any]]  # Calls a method of the client, for one session.
Notify = Callable[[Message], Awaitable[None]]  # Sends the client one `session/update` at once.


class WireForms(ABC):
    """The forms for one session and one client. The defaults are what both versions do, or else do nothing."""

    echoes_prompts: ClassVar[bool]  # Whether the client that sent a message is told of it, as other clients are.
    option_id_key: ClassVar[str]  # The names of the fields that hold the ids of a config option and of a group in it.
    group_id_key: ClassVar[str]

    def __init__(self, session: Session, capabilities: schema.ClientCapabilities) -> None:
        self.session = session
        self.capabilities = capabilities

    @staticmethod  # noqa: B027
    def check_servers(servers: Sequence[Message]) -> None:
        """Raise a UsageError if this version refuses to open a session with these MCP servers."""

    @abstractmethod
    def opened(self) -> Message:
        """The fields of the reply to a request that opens the session."""

    @abstractmethod
    def permission_subject(self, card: Card, reason: str) -> Message:
        """The fields of a permission request that say what it is about."""

    def history(self) -> Iterable[Outgoing]:
        """What replays the conversation so far."""
        return self.replayed(self.session.replay_events())

    def replayed(self, past: Iterable[events.Event]) -> Iterable[Outgoing]:
        """What replays these events. They must have all of a message, or none of it."""
        return past

    def state(self, state: str) -> list[Message]:
        """The updates that say whether the session is idle, running or waiting for the user."""
        return []

    def wrap_workspace(self, workspace: Workspace, request: Request, notify: Notify) -> Workspace:
        """Add the editor's buffers and terminals to the local workspace, if this version has them."""
        return workspace

    def updates(self, event: events.Event) -> Iterator[Message]:
        """The `session/update`s for an event. A subclass handles the events that are not matched here."""
        match event:
            case events.Chunk(message_id, text, thought):
                yield _text_chunk("agent_thought_chunk" if thought else "agent_message_chunk", message_id, text)
            case events.Notice(text):
                yield {"sessionUpdate": "notice", "severity": "warning", "title": text}
            case events.Answer(text):
                yield _text_chunk("agent_message_chunk", f"answer_{secrets.token_hex(8)}", text)
            case events.Compacting(compaction_id, status, summary):
                update = {"sessionUpdate": "compaction_update", "compactionId": compaction_id, "status": status}
                yield update | ({"summary": [{"type": "text", "text": summary}]} if summary else {})
            case events.ContextUsed(used, size, cost):
                spent = {} if cost is None else {"cost": {"amount": cost, "currency": "USD"}}
                yield {"sessionUpdate": "usage_update", "used": used, "size": size, **spent}
            case events.Titled(title):
                yield {"sessionUpdate": "session_info_update", "title": title, "updatedAt": timestamp()}
            case events.CurrentChoices():
                yield {"sessionUpdate": "config_option_update", **self.config_options()}
            case events.Subagent(child_id, title, ended):
                state = {"state": "idle" if ended else "running"}
                if ended in STOP_REASONS:
                    state["stopReason"] = STOP_REASONS[ended]
                yield {"sessionUpdate": "subagent_update", "sessionId": child_id, "title": title, "state": state}
            case _:
                raise NotImplementedError(f"{type(event).__name__} has no wire form in {type(self).__module__}.")

    def config_options(self) -> Message:
        """The session's mode, model and thought level, each with the values that the user can choose."""
        now = self.session.choices
        modes = [{"value": mode, "name": mode.capitalize(), "description": text} for mode, text in MODES.items()]
        levels = [{"value": level, "name": level.capitalize()} for level in get_args(ThoughtLevel)]
        models: list[Message] = []
        for provider, ids in groupby(sorted(self.session.models(), key=_provider), _provider):
            choices = [{"value": model, "name": model.partition("/")[2]} for model in ids]
            models.append({self.group_id_key: provider, "name": provider, "options": choices})
        options = [
            self._select("mode", "Mode", now.mode, modes),
            *([self._select("model", "Model", now.model, models)] if now.model else []),
            self._select("thought_level", "Thinking", now.thought_level, levels),
        ]
        return {"configOptions": options}

    def _select(self, option: str, name: str, current: str, choices: list[Message]) -> Message:
        identity = {self.option_id_key: option, "name": name, "category": option}
        return {**identity, "type": "select", "currentValue": current, "options": choices}


def plan_entries(plan: events.Checklist) -> list[Message]:
    return [{"content": step.text, "priority": "medium", "status": step.status} for step in plan.steps]


def notice_as_text(text: str) -> Message:
    """A notice as a block quote in the conversation, for where a `notice` update cannot be used."""
    return _text_chunk("agent_message_chunk", f"note_{secrets.token_hex(8)}", f"\n\n> {text}\n\n")


def timestamp() -> str:
    return datetime.now(UTC).isoformat()


def _text_chunk(kind: str, message_id: str, text: str) -> Message:
    return {"sessionUpdate": kind, "messageId": message_id, "content": {"type": "text", "text": text}}


def _provider(model: str) -> str:
    return model.partition("/")[0]
