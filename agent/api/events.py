"""A session's events as plain JSON objects, the same for a program as in `--output jsonl`."""

from typing import Any

from ..base import events
from ..base.cards import Card
from ..base.events import Checklist

Event = dict[str, Any]


def public_event(event: events.Event) -> Event | None:
    match event:
        case events.Chunk(message_id, text, thought):
            return {"type": "thought" if thought else "text", "messageId": message_id, "text": text}
        case Card():
            return {"type": "tool_call", **public_card(event)}
        case events.CallOutput(call_id, text):
            return {"type": "tool_output", "id": call_id, "text": text}
        case events.ContextUsed(used, size, cost):
            return {"type": "usage", "used": used, "size": size, "cost": cost}
        case events.Notice(text):
            return {"type": "notice", "text": text}
        case Checklist(steps=steps):
            return {"type": "plan", "entries": [{"content": it.text, "status": it.status} for it in steps]}
        case events.Compacting(status="completed", summary=summary):
            return {"type": "compaction", "summary": summary}
        case _:
            return None


def public_card(card: Card) -> Event:
    return {
        "id": card.id,
        "tool": card.tool,
        "title": card.face.title,
        "kind": card.face.kind,
        "status": card.status,
        "input": card.raw_input,
        "diffs": [{"path": diff.path, "lines": diff.hunks()} for diff in card.face.diffs],
        "output": card.output,
        "exitCode": card.exit_code,
    }
