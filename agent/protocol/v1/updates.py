"""A session's events as `session/update`s, in the forms that the client can show."""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime

from acp import schema

from ...base.cards import Card
from ...base.events import (
    Answer,
    CallOutput,
    Checklist,
    Chunk,
    CommandsChanged,
    Compacting,
    ContextUsed,
    CurrentChoices,
    Event,
    Notice,
    Prompted,
    Subagent,
    Titled,
    TurnEnded,
)
from ...base.outcome import STOP_REASONS
from ...core.feature import Command
from ...sessions.session import Session
from ..lines import Message
from .cards import OpenCards
from .options import config_options
from .prompts import block_of
from .subagents import subagent_update


class Updates:
    def __init__(self, session: Session, capabilities: schema.ClientCapabilities) -> None:
        self._session = session
        self._shows = capabilities.session or schema.ClientSessionCapabilities()
        self._cards = OpenCards(capabilities, session.roots[0])
        self._shows_subagents = capabilities.subagents is not None
        self._mode = session.choices.mode

    def of(self, event: Event) -> Iterator[Message]:
        match event:
            case Chunk(message_id, text, thought):
                yield _chunk("agent_thought_chunk" if thought else "agent_message_chunk", message_id, text)
            case Notice(text) if self._shows.notices is not None:
                yield {"sessionUpdate": "notice", "severity": "warning", "title": text}
            case Notice(text):
                yield aside(text)
            case Answer(text):
                yield _chunk("agent_message_chunk", f"answer_{secrets.token_hex(8)}", text)
            case Prompted(message_id, message):
                for part in message.content:
                    yield {"sessionUpdate": "user_message_chunk", "messageId": message_id, "content": block_of(part)}
            case Compacting():
                yield from self._compaction(event)
            case CommandsChanged():
                commands = [*map(available_command, self._session.commands)]
                yield {"sessionUpdate": "available_commands_update", "availableCommands": commands}
            case Card():
                yield from self._cards.show(event)
            case CallOutput(call_id, text):
                yield self._cards.add_output(call_id, text)
            case ContextUsed(used, size, cost):
                spent = {} if cost is None else {"cost": {"amount": cost, "currency": "USD"}}
                yield {"sessionUpdate": "usage_update", "used": used, "size": size, **spent}
            case Titled(title):
                now = datetime.now(UTC).isoformat()
                yield {"sessionUpdate": "session_info_update", "title": title, "updatedAt": now}
            case CurrentChoices(mode):
                if mode != self._mode:
                    self._mode = mode
                    yield {"sessionUpdate": "current_mode_update", "currentModeId": mode}
                yield {"sessionUpdate": "config_option_update", "configOptions": config_options(self._session)}
            case Checklist():
                yield {"sessionUpdate": "plan", "entries": plan_entries(event)}
            case Subagent() if self._shows_subagents:
                yield subagent_update(event)
            case TurnEnded(report=report):  # The client that sent the prompt is told by its reply instead.
                ending = {"stopReason": STOP_REASONS.get(report.outcome.reason, "error")}
                error = {"error": str(report.outcome.error)} if report.outcome.error else {}
                now = datetime.now(UTC).isoformat()
                yield {"sessionUpdate": "session_info_update", "updatedAt": now, "_meta": {"galley": ending | error}}
            case Subagent():
                pass

    def _compaction(self, event: Compacting) -> Iterator[Message]:
        if self._shows.compaction is not None:
            summary = {"summary": [{"type": "text", "text": event.summary}]} if event.summary else {}
            yield {"sessionUpdate": "compaction_update", "compactionId": event.id, "status": event.status, **summary}
        elif event.status == "completed":
            yield aside("The earlier conversation was summarised, to make room in the model's context.")


def available_command(command: Command) -> Message:
    hint = {"input": {"hint": command.hint}} if command.hint else {}
    return {"name": command.name, "description": command.description, **hint}


def plan_entries(plan: Checklist) -> list[Message]:
    return [{"content": step.text, "priority": "medium", "status": step.status} for step in plan.steps]


def aside(text: str) -> Message:
    return _chunk("agent_message_chunk", f"note_{secrets.token_hex(8)}", f"\n\n> {text}\n\n")


def _chunk(kind: str, message_id: str, text: str) -> Message:
    return {"sessionUpdate": kind, "messageId": message_id, "content": {"type": "text", "text": text}}
