"""The conversation as the user was shown it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import ValidationError

from ...providers.messages import Reasoning, ToolCall, UserMessage
from ..base.cards import Card, pending_card
from ..base.events import Answer, Checklist, Chunk, Compacting, Event, Notice, Prompted
from .entries import Aside, Compaction, Draft, Memo, OwnCall, Prompt, Record, Reply, Result
from .log import branch


def last_card(card: Card, result: Result) -> Card:
    status = "failed" if result.message.is_error else "completed"
    return Card(card.id, card.tool, card.raw_input, result.face, status, result.message.text, result.exit_code)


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
            case Result(message, face) if message.call_id in calls:
                yield last_card(pending_card(calls.pop(message.call_id), face), entry)
            case OwnCall(card):
                yield card
            case Compaction(summary=summary):
                yield Compacting(f"compaction_{record.id}", "completed", summary)
            case Memo("plan", data):
                with suppress(ValidationError):  # The log may be an imported one.
                    yield Checklist.model_validate(data)
            case _:
                pass
