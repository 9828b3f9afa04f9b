"""Decides whether a command may connect, asks the user once about each destination, and reports refusals."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....tools.base import Access
from ....tools.workspace.base import Command
from ...base.cards import CallSummary
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...base.text import code, escape_controls, shorten
from ...core.command_gate import CommandGate
from ...core.feature import Hook, Phase, Turn
from ...permissions.network import Destination
from ...permissions.verdict import Effect, Verdict

MAX_DESTINATIONS = 50  # that no rule allows, in one turn
TOO_MANY = f"commands have tried over {MAX_DESTINATIONS} destinations that no rule allows in this turn."

Answer = asyncio.Task[str | None]
"""Its result is None if the connection is allowed, and otherwise the reason why it is not."""


class RefusedError(Exception):
    """The connection is not allowed. The model and the user have been told why."""


@dataclass(eq=False)
class Caller:
    """A running command that may connect."""

    command: Command
    allowed: set[Destination] = field(default_factory=set[Destination])  # by the user, for as long as it runs
    waiting: dict[Answer, asyncio.Task[None]] = field(default_factory=dict[Answer, asyncio.Task[None]])
    has_ended: bool = False

    def note(self, text: str) -> None:
        self.command.supervision.note(text)


class Approvals(Hook):
    """An answer holds for the rest of the turn. So retries share one question, and a late yes counts for a new try."""

    phase = Phase.CONTEXT  # So it forgets a turn's answers only after the gate has stopped asking.

    def __init__(self, gate: CommandGate, emit: Listener) -> None:
        self._gate, self._emit = gate, emit
        self._answers: dict[tuple[Destination, Effect], Answer] = {}
        self._notices: set[str] = set()

    async def before_turn(self, turn: Turn) -> None:
        self._notices.clear()

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        self._answers.clear()
        self._notices.clear()

    def verdict(self, destination: Destination) -> Verdict:
        return self._gate.verdict([Access("network", str(destination))])

    async def require(self, destination: Destination, callers: Sequence[Caller]) -> None:
        """Raises a RefusedError unless the connection is allowed. It comes from one of the callers."""
        verdict = self.verdict(destination)
        if verdict.effect == "allow" or (verdict.effect == "ask" and all(destination in it.allowed for it in callers)):
            return
        if not self._gate.can_ask and (reason := await self._ask(destination, callers)):
            raise self._refuse(destination, reason, callers)  # It is not kept as an answer, so the next turn can ask.
        key = (destination, verdict.effect)
        if key not in self._answers:
            if len(self._answers) == MAX_DESTINATIONS:
                raise self._refuse(destination, TOO_MANY, callers)
            self._answers[key] = asyncio.create_task(self._ask(destination, callers))
        answer = self._answers[key]
        for caller in callers:
            if answer not in caller.waiting:
                caller.waiting[answer] = asyncio.create_task(self._pass_on(answer, destination, caller))
        if reason := await asyncio.shield(answer):
            raise self._refuse(destination, reason, callers)

    def tell_user(self, text: str) -> None:
        if text not in self._notices and len(self._notices) <= MAX_DESTINATIONS:
            self._notices.add(text)
            self._emit(Notice(text))

    async def _ask(self, destination: Destination, callers: Sequence[Caller]) -> str | None:
        source = f", for {escape_controls(shorten(callers[0].command.script))}" if len(callers) == 1 else ""
        summary = CallSummary(f"Connect to {destination}{source}", "other")
        return await self._gate.reason_to_refuse(summary, [Access("network", str(destination))])

    async def _pass_on(self, answer: Answer, destination: Destination, caller: Caller) -> None:
        """Give a command the answer, even if the connection that asked has been given up."""
        with caller.command.supervision.waiting_for_user():
            reason = await asyncio.shield(answer)
        if reason:
            self._refuse(destination, reason, [caller])
            return
        caller.allowed.add(destination)
        if caller.has_ended:
            caller.note(f"The user allowed {destination} after the command had stopped waiting. Run it again.")

    def _refuse(self, destination: Destination, reason: str, callers: Sequence[Caller]) -> RefusedError:
        text = notice = f"The sandbox refused a connection to {destination}: {reason}"
        if (verdict := self.verdict(destination)).scope:  # With a deny or ask rule, there is no scope.
            text += f" The rule {destination.rule} would allow it."
            if verdict.effect == "deny" or not self._gate.can_ask:  # No dialog has offered to allow it.
                notice += f" {how_to_allow(destination)}"
        for caller in callers:
            caller.note(text)
        self.tell_user(notice)
        return RefusedError(text)


def how_to_allow(destination: Destination) -> str:
    rule = code(f'"{destination.rule}"')
    return f"To allow it in new sessions, add {rule} to `allow` under `[permissions]` in Galley's config."
