"""The modes, and what the policy can say of an access."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Effect = Literal["allow", "ask", "deny"]
Mode = Literal["plan", "ask", "edit", "auto", "unrestricted"]

MODES: dict[Mode, str] = {
    "plan": "Look and plan, but change nothing",
    "ask": "Ask before every change and command",
    "edit": "Change files in the project without asking; ask before commands",
    "auto": "Change files and run commands in a sandbox without asking",
    "unrestricted": "Do anything without asking",
}


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    reason: str = ""
    scope: tuple[str, ...] = ()  # narrow rules that would settle the question for good, if there are any


ALLOW = Verdict("allow")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """Deny beats ask beats allow."""
    objections = [verdict for verdict in verdicts if verdict.effect != "allow"]
    if not objections:
        return ALLOW
    if denial := next((verdict for verdict in objections if verdict.effect == "deny"), None):
        return denial
    if unscoped := [verdict for verdict in objections if not verdict.scope]:
        return max(unscoped, key=lambda verdict: bool(verdict.reason))
    return Verdict("ask", scope=tuple(dict.fromkeys(rule for verdict in objections for rule in verdict.scope)))
