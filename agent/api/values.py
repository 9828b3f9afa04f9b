"""What a program receives from a session: events, permission requests and results, made from the internal ones."""

import inspect
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from pydantic.alias_generators import to_camel

from ..base import events
from ..base.cards import Card
from ..base.errors import UsageError
from ..base.outcome import STOP_REASONS, Report, token_counts
from ..core import user
from ..log.subagent_cards import SubagentCard

Event = dict[str, Any]  # The same objects that `--output jsonl` prints.


def public_event(event: events.Event) -> Event | None:
    match event:
        case events.Chunk(message_id, text, thought):
            return {"type": "thought" if thought else "text", "messageId": message_id, "text": text}
        case Card():
            return {"type": "tool_call", **_public_card(event)}
        case events.CallOutput(call_id, text):
            return {"type": "tool_output", "id": call_id, "text": text}
        case events.ContextUsed(used, size, cost):
            return {"type": "usage", "used": used, "size": size, "cost": cost}
        case events.Notice(text):
            return {"type": "notice", "text": text}
        case events.Checklist(steps=steps):
            return {"type": "plan", "entries": [{"content": it.text, "status": it.status} for it in steps]}
        case events.Compacting(status="completed", summary=summary):
            return {"type": "compaction", "summary": summary}
        case _:
            return None


def _public_card(card: Card) -> Event:
    return {
        "id": card.id,
        "tool": card.tool,
        "title": card.title_without_agent if isinstance(card, SubagentCard) else card.face.title,
        "agent": card.agent if isinstance(card, SubagentCard) else None,
        "kind": card.face.kind,
        "status": card.status,
        "input": card.raw_input,
        "diffs": [{"path": diff.path, "lines": diff.hunks()} for diff in card.face.diffs],
        "output": card.output,
        "exitCode": card.exit_code,
    }


@dataclass(frozen=True, kw_only=True)
class PermissionRequest:
    call: Event  # It has the fields of a tool_call event.
    reason: str  # Why Galley asks. It is empty if the mode is the only reason.
    rules: tuple[str, ...]  # The rules that "always" or "never" would add. If there are none, "always" refuses.
    mode: str | None  # The narrowest mode that would not have asked.
    similar: str | None = None  # In plain words, what "similar" would allow. If it is None, "similar" refuses.


Approval = bool | Literal["always", "similar", "never"] | None  # None means that nobody could be asked.
Approver = Callable[[PermissionRequest], Approval | Awaitable[Approval]]
Answerer = Callable[[str, list[str]], str | Awaitable[str | None] | None]  # It is given a question and its choices.


class CallbackUser:
    """A user for whom the program's `approve` and `answer` functions speak, as far as it has given them."""

    def __init__(self, approver: Approver | None, answerer: Answerer | None) -> None:
        self._approver, self._answerer = approver, answerer

    async def answer(self, question: user.Question) -> user.FormReply | None:
        if not (self._answerer and question.is_from_model):
            return None
        answer = self._answerer(question.text, list(question.fields["answer"].get("enum", ())))
        text = await answer if inspect.isawaitable(answer) else answer
        return {"answer": text} if isinstance(text, str) and text.strip() else "declined"

    async def approve(self, request: user.PermissionRequest) -> user.Decision:
        if not self._approver:
            return "absent"
        reason = request.main_reason
        call = _public_card(request.card)
        rules, mode, similar = request.scope, request.mode, request.similar
        answer = self._approver(PermissionRequest(call=call, reason=reason, rules=rules, mode=mode, similar=similar))
        match await answer if inspect.isawaitable(answer) else answer:
            case True:
                return "allow"
            case "always":
                return "allow_always"
            case "similar":
                return "allow_similar"
            case "never":
                return "reject_always"
            case None:
                return "absent"
            case _:
                return "reject"


_EXIT_CODES = {"done": 0, "refusal": 1, "failed": 1, "misused": 2, "max_tokens": 3, "limit": 3, "cancelled": 130}
_GOAL_UNMET = 4  # The exit code when a check still fails, or the answer does not fit the schema.
_ERRORS = {
    "refusal": "The model refused.",
    "max_tokens": "The reply was cut off at the model's output limit (max_output_tokens).",
    "cancelled": "Interrupted.",
}


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a turn ended. docs/guides/scripting.md describes the fields."""

    session_id: str | None = None
    stop_reason: str = "error"
    text: str = ""
    model: str | None = None
    steps: int = 0
    usage: dict[str, int | None] = field(default_factory=lambda: token_counts(None))
    cost: float | None = None
    changed_files: list[str] = field(default_factory=list[str])
    denied: list[str] = field(default_factory=list[str])
    output: Any = None
    error: str | None = None
    exit_code: int
    seconds: float = 0

    def to_json(self) -> dict[str, Any]:
        return {to_camel(item.name): getattr(self, item.name) for item in fields(self)}


def failure_result(error: Exception) -> Result:
    """A result with only the error and its exit code, for a run that failed before its turn could start."""
    return Result(error=str(error), exit_code=2 if isinstance(error, UsageError) else 1)


def result_of(session_id: str, cwd: Path, report: Report) -> Result:
    reason, error = report.outcome.reason, report.outcome.error
    unmet = report.unmet if reason == "done" else None
    return Result(
        session_id=session_id,
        stop_reason=STOP_REASONS.get(reason, "error"),
        text="" if error else report.text,
        model=report.model,
        steps=report.steps,
        usage=token_counts(report.spend.usage),
        cost=report.spend.cost,
        changed_files=[os.path.relpath(it, cwd) if it.is_relative_to(cwd) else str(it) for it in report.changed_files],
        denied=list(report.denied),
        output=report.output if reason == "done" and not unmet else None,
        error=str(error) if error else unmet or _ERRORS.get(reason),
        exit_code=failure_result(error).exit_code if error else _GOAL_UNMET if unmet else _EXIT_CODES[reason],
        seconds=round(report.elapsed, 3),
    )
