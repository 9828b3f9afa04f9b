"""Subagents as ACP's child sessions."""

from ...base.events import Subagent
from ...base.outcome import STOP_REASONS
from ..lines import Message


def subagent_update(child: Subagent) -> Message:
    state = {"state": "idle" if child.ended else "running"}
    if child.ended in STOP_REASONS:
        state["stopReason"] = STOP_REASONS[child.ended]
    return {"sessionUpdate": "subagent_update", "sessionId": child.id, "title": child.title, "state": state}
