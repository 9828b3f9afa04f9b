"""Ends a turn cleanly when it has used up its steps, its money or its time."""

import asyncio

from ...tools.text import pluralize
from ..config.settings import Limits
from ..events import Notice
from ..outcome import Outcome
from ..turn import Hook, Turn


class TurnLimits(Hook):
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._deadline: asyncio.TimerHandle | None = None
        self._warned = False

    async def before_turn(self, turn: Turn) -> None:
        if seconds := self._limits.max_time:
            self._deadline = asyncio.get_running_loop().call_later(
                seconds, lambda: turn.stop(_reached(turn, f"{seconds:g} s", "max_time"))
            )

    async def before_step(self, turn: Turn) -> Outcome | None:
        steps, cost = self._limits.max_steps, self._limits.max_cost
        if turn.steps >= steps:
            return _reached(turn, pluralize(steps, "step"), "max_steps")
        if cost and turn.spend.known_cost >= cost:
            return _reached(turn, f"${cost:g}", "max_cost")
        if cost and turn.steps and turn.spend.cost is None and not self._warned:
            self._warned = True
            turn.kit.emit(Notice(f"max_cost cannot hold, since the cost of {turn.kit.model.id} is not known."))
        return None

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        if self._deadline:
            self._deadline.cancel()


def _reached(turn: Turn, limit: str, setting: str) -> Outcome:
    turn.kit.emit(Notice(f"Stopped at this turn's limit of {limit} ({setting}). Another prompt goes on from here."))
    return Outcome("limit")
