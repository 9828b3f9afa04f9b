"""Turns a log back into the events that showed the conversation to the user."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import ValidationError

from ...providers.messages import Reasoning, ToolCall, UserMessage
from ..base.cards import Card, pending_card
from ..base.events import Answer, Checklist, Chunk, Compacting, Event, Notice, Prompted
from .entries import Aside, Compaction, Draft, Memo, OwnCall, Prompt, Record, Reply, Result
from .log import branch


def replay(records: Sequence[Record]) -> Iterator[Event]:
    shown = branch(records)
    replied = {record.entry.message_id for record in shown if isinstance(record.entry, Reply)}
    calls: dict[str, ToolCall] = {}
    for record in shown:
        match entry := record.entry:
            case Prompt(message, "typed" | "steering"):
                yield Prompted(entry.message_id or f"prompt_{record.id}", message)
            case Aside(text, "command"):
                yield Prompted(entry.message_id or f"prompt_{record.id}", UserMessage.of(text))
            case Aside(text, kind):
                yield Answer(text) if kind == "answer" else Notice(text)
            case Draft(message_id, text, thought) if message_id not in replied:
                yield Chunk(message_id, text, thought)
            case Reply(message_id, message):
                calls |= {call.id: call for call in message.tool_calls}
                for block in message.content:
                    if not isinstance(block, ToolCall) and block.text:
                        yield Chunk(message_id, block.text, isinstance(block, Reasoning))
            case Result(message, face, exit_code) if message.call_id in calls:
                card = pending_card(calls.pop(message.call_id), face)
                status = "failed" if message.is_error else "completed"
                yield Card(card.id, card.tool, card.raw_input, face, status, message.text, exit_code)
            case OwnCall(card):
                yield card
            case Compaction(summary=summary):
                yield Compacting(f"compaction_{record.id}", "completed", summary)
            case Memo("plan", data):
                with suppress(ValidationError):  # An imported log may hold anything here.
                    yield Checklist.model_validate(data)
            case _:
                pass
