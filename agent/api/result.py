"""How a turn ended, for a program."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from ..base.errors import UsageError
from ..base.outcome import STOP_REASONS, Report, token_counts

_EXIT_CODES = {"done": 0, "refusal": 1, "failed": 1, "misused": 2, "max_tokens": 3, "limit": 3, "cancelled": 130}
_UNMET = 4
_ERRORS = {
    "refusal": "The model refused.",
    "max_tokens": "The reply was cut off at the model's output limit (max_output_tokens).",
    "cancelled": "Interrupted.",
}


@dataclass(frozen=True, kw_only=True)
class Result:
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


def failure(error: Exception) -> Result:
    """For what goes wrong before there is a turn."""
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
        exit_code=failure(error).exit_code if error else _UNMET if unmet else _EXIT_CODES[reason],
        seconds=round(report.elapsed, 3),
    )
