"""The permission modes, and the verdict that the policy gives on an access."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Effect = Literal["allow", "ask", "deny"]
Mode = Literal["plan", "ask", "edit", "auto", "unrestricted"]

RESTRICTIVE: tuple[Effect, ...] = ("deny", "ask")  # The strictest comes first.
MODES: dict[Mode, str] = {
    "plan": "Look and plan, but change nothing",
    "ask": "Ask before every change and command",
    "edit": "Change files in the project without asking; ask before commands",
    "auto": "Change files and run commands in a sandbox without asking",
    "unrestricted": "Do anything without asking",
}


@dataclass(frozen=True)
class Grant:
    """A rule that a wider answer would add."""

    words: str  # how the user is told of it
    rule: str


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    reason: str = ""
    scope: tuple[str, ...] = ()  # the rules that an "always" answer would add; with none, it is not offered
    similar: tuple[Grant, ...] = ()  # what a wider answer would add; with none, it is not offered


ALLOW = Verdict("allow")
ASK_IF_PROTECTED = Verdict("ask", "this file could run code later, or change the rules")
DENY_IN_PLAN_MODE = Verdict("deny", "plan mode changes nothing, and runs commands only in a read-only sandbox")


def verdict_of(effect: Effect, rule: object) -> Verdict:
    """Returns the verdict on an access that this rule covers."""
    return ALLOW if effect == "allow" else Verdict(effect, f"the user has the {effect} rule {rule}")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """Deny beats ask, and ask beats allow. A lasting answer is offered only if it would settle all that asks."""
    restrictive = [verdict for verdict in verdicts if verdict.effect != "allow"]
    if not restrictive:
        return ALLOW
    if denial := next((verdict for verdict in restrictive if verdict.effect == "deny"), None):
        return denial
    scope = (rule for verdict in restrictive for rule in verdict.scope)
    similar = (grant for verdict in restrictive for grant in verdict.similar)
    return Verdict(
        "ask",
        max(restrictive, key=lambda it: (bool(it.reason), not it.scope)).reason,
        tuple(dict.fromkeys(scope)) if all(it.scope for it in restrictive) else (),
        tuple(dict.fromkeys(similar)) if all(it.similar for it in restrictive) else (),
    )
