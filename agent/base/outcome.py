"""How a turn ended, and what it cost."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...providers.messages import AssistantMessage, Usage

CostSource = Literal["provider_reported", "estimated"]
Reason = Literal["done", "max_tokens", "limit", "refusal", "cancelled", "failed", "misused"]
"""`misused` means that a slash command was used wrongly, or was refused. Its answer says why."""

STOP_REASONS: dict[Reason, str] = {  # ACP's names for the reasons. ACP has none for a failed turn.
    "done": "end_turn",
    "misused": "end_turn",
    "max_tokens": "max_tokens",
    "limit": "max_turn_requests",
    "refusal": "refusal",
    "cancelled": "cancelled",
}


def token_counts(usage: Usage | None) -> dict[str, int | None]:
    return {
        "inputTokens": usage and usage.input,
        "outputTokens": usage and usage.output,
        "cachedReadTokens": usage and usage.cache_read,
        "cachedWriteTokens": usage and usage.cache_write,
        "totalTokens": usage and usage.total,
    }


@dataclass(frozen=True, slots=True)
class Outcome:
    reason: Reason
    error: Exception | None = None  # set if the reason is "failed"

    @classmethod
    def of(cls, reply: AssistantMessage) -> "Outcome":
        return cls("max_tokens" if reply.finish == "length" else "refusal" if reply.finish == "refusal" else "done")


@dataclass(slots=True)
class Spend:
    """The tokens and the cost of several model calls, added up."""

    usage: Usage | None = None
    known_cost: float = 0
    sources: set[CostSource | None] = field(default_factory=set[CostSource | None])  # None for calls with no price

    def add(self, usage: Usage | None, cost: float | None) -> None:
        if usage:
            self.usage = _sum(self.usage, usage) if self.usage else usage
        reported = usage is not None and usage.cost is not None
        self.known_cost += cost or 0
        if cost is not None:
            self.sources.add("provider_reported" if reported else "estimated")
        elif not (usage and usage.estimated):  # One try that broke off must not make the whole sum unknown.
            self.sources.add(None)

    @property
    def cost_source(self) -> CostSource | None:
        if not self.sources or None in self.sources:
            return None
        is_estimate = "estimated" in self.sources or (self.usage and self.usage.estimated)
        return "estimated" if is_estimate else "provider_reported"

    @property
    def cost(self) -> float | None:
        """The cost in USD, or None unless every call has a price."""
        return round(self.known_cost, 10) if self.cost_source else None


def _sum(a: Usage, b: Usage) -> Usage:
    def add(x: int | None, y: int | None) -> int | None:
        return None if x is None and y is None else (x or 0) + (y or 0)

    cached = add(a.cache_read, b.cache_read), add(a.cache_write, b.cache_write)
    return Usage(a.input + b.input, a.output + b.output, *cached, estimated=a.estimated or b.estimated)


@dataclass(frozen=True, slots=True)
class Report:
    outcome: Outcome
    text: str  # the final answer, which is empty if there was none
    model: str | None
    steps: int
    spend: Spend
    changed_files: tuple[Path, ...]
    denied: tuple[str, ...]  # the titles of the calls that the gate refused
    unmet: str | None  # why the checks or the output schema are not known to be satisfied
    output: object  # the answer as parsed JSON, if an output schema was given
    elapsed: float  # seconds
    time_to_first_token: float | None
