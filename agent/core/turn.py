"""A turn: one prompt, and all the work that it causes."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...providers.messages import AssistantMessage, Media, UserMessage
from ...tools.workspace.base import Version
from ..base.outcome import Outcome, Report, Spend
from .goal import Goal


@dataclass(frozen=True, slots=True)
class Mention:
    """A file or another resource that the user attaches to a prompt."""

    uri: str  # A plain path is accepted too.
    content: str | Media | None = None  # None if the front end sent only the address.


class Turn:
    def __init__(
        self, prompt: UserMessage, goal: Goal, seen: dict[Path, Version], mentions: Sequence[Mention] = ()
    ) -> None:
        self.id = secrets.token_hex(8)
        self.prompt = prompt
        self.goal = goal
        self.seen = seen  # The version of each file that the caller of the tools last read or wrote.
        self.mentions = list(mentions)  # Each is removed once the model has been given it.
        self.steering: list[UserMessage] = []  # What the user has said since the last step.
        self.takes_steering = True  # False for a slash command, unless it turns out to prompt the model.
        self.hooks_began = False  # Whether hooks may have seen this turn, and so must see its end.

        self.started = time.monotonic()
        self.first_token: float | None = None
        self.steps = 0
        self.last_reply: AssistantMessage | None = None
        self.provider_memo: dict[object, object] = {}  # What the provider keeps from one request to the next.
        self.spend = Spend()
        self.touched: set[Path] = set()  # The paths that were read, edited or attached since the last step.
        self.changed_files: set[Path] = set()
        self.denied: list[str] = []  # The titles of the calls that the gate refused.
        self.unmet: str | None = None  # Why the goal is not known to be met.
        self.output: object = None  # The answer as JSON, if the goal has a schema.
        self.answer: str | None = None  # Galley's own answer, which is reported in place of the model's last text.

        self.work: asyncio.Task[Outcome] | None = None
        self.stopped: Outcome | None = None
        self.ended: asyncio.Future[Report] = asyncio.get_running_loop().create_future()
        self.root = self  # For a subagent's turn, this is the user's turn.
        self.change_lock = asyncio.Lock()  # Held by the one call that may be changing things.
        self._children: list[Turn] = []

    def child(self, prompt: UserMessage) -> Turn:
        """A subagent's turn. It is cancelled with this one, and what it spends and changes counts for this one too."""
        child = Turn(prompt, Goal(), seen={})
        child.root, child.change_lock = self.root, self.change_lock
        child.spend, child.changed_files = self.spend, self.changed_files
        self._children.append(child)
        return child

    @property
    def is_over(self) -> bool:
        return self.stopped is not None or (self.work is not None and self.work.done())

    def stop(self, outcome: Outcome) -> None:
        """End the turn wherever it is. Only the first call counts, so that a second cannot interrupt the clean-up."""
        if self.stopped is None:
            self.stopped = outcome
            if self.work:
                self.work.cancel()
            for child in self._children:
                child.cancel()

    def cancel(self) -> None:
        self.stop(Outcome("cancelled"))

    def report(self, outcome: Outcome, chosen_model: str | None) -> Report:
        last_text = self.last_reply.text if self.last_reply and not self.last_reply.tool_calls else ""
        return Report(
            outcome,
            text=self.answer or last_text,
            model=self.last_reply.model if self.last_reply else chosen_model,
            steps=self.steps,
            spend=self.spend,
            changed_files=tuple(sorted(self.changed_files)),
            denied=tuple(self.denied),
            unmet=self.unmet,
            output=self.output,
            elapsed=time.monotonic() - self.started,
            time_to_first_token=self.first_token and self.first_token - self.started,
        )
