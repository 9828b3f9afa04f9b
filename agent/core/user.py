"""The seam to whoever answers questions: an editor, a terminal, a function, or nobody."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from ...tools.base import JsonObject
from ..base.cards import Card
from ..permissions.verdict import Mode
from ..permissions.wording import scope_in_words

Decision = Literal["allow", "allow_always", "allow_similar", "reject", "reject_always", "cancelled", "absent"]


@dataclass(frozen=True, slots=True)
class PermissionRequest:
    card: Card
    reason: str  # Why Galley asks. It is empty if the mode is the only reason.
    scope: tuple[str, ...]  # The rules that an "always" would add. If there are none, "always" is not offered.
    mode: Mode | None  # The narrowest mode that would not have asked.
    leaves_sandbox: bool
    similar: str | None = None  # In plain words, what a wider answer would allow. With None, none is offered.

    @property
    def main_reason(self) -> str:
        """For a front end that does not show the labels of `options`, which say that a call leaves the sandbox."""
        return "it would run outside the sandbox" if self.leaves_sandbox else self.reason

    @property
    def options(self) -> dict[Decision, str]:
        """The answers that are offered, with their labels."""
        scope = ", ".join(map(scope_in_words, self.scope))
        labels: dict[Decision, str | None] = {
            "allow": "Allow outside the sandbox" if self.leaves_sandbox else "Allow",
            "allow_always": scope and f"Always allow {scope}",
            "allow_similar": self.similar and f"Always allow {self.similar}",
            "reject": "Reject",
            "reject_always": scope and f"Always reject {scope}",
        }
        return {decision: label for decision, label in labels.items() if label}


@dataclass(frozen=True, slots=True)
class Question:
    """A form for the user to fill in or, if there is a `url`, a web page that the user may choose to open."""

    text: str
    fields: JsonObject  # For each field's name, a JSON Schema of a string, a number, a boolean or a choice.
    required: tuple[str, ...] = ()
    url: str | None = None
    server: str | None = None  # The MCP server that asks, if one does.

    @property
    def is_from_model(self) -> bool:
        """Whether it is that of `ask_user`, which takes any words besides its choices."""
        return not self.server and self.fields.keys() == {"answer"}


FormReply = JsonObject | Literal["declined", "cancelled"]


class User(Protocol):
    async def approve(self, request: PermissionRequest) -> Decision:
        """Called only when the rules say to ask, and for one call at a time."""
        ...

    async def answer(self, question: Question) -> FormReply | None:
        """Returns None if this user cannot be shown this kind of question."""
        ...


class Nobody:
    """A user who is not there. Subclass it for a user who can answer only some things."""

    async def approve(self, request: PermissionRequest) -> Decision:
        return "absent"

    async def answer(self, question: Question) -> FormReply | None:
        return None


Watcher = Callable[[PermissionRequest | Question], AbstractContextManager[None]]
"""Its context lasts for as long as the question is open."""


@dataclass(frozen=True)
class _WatchedUser:
    user: User
    watcher: Watcher

    async def approve(self, request: PermissionRequest) -> Decision:
        with self.watcher(request):
            return await self.user.approve(request)

    async def answer(self, question: Question) -> FormReply | None:
        with self.watcher(question):
            return await self.user.answer(question)


class Dialogs:
    """The only way to a session's user, who is asked one thing at a time."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._lock = asyncio.Lock()

    def watch(self, watcher: Watcher) -> None:
        self._user = _WatchedUser(self._user, watcher)

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[User]:
        """Wait until no other dialog is open, and have the user until the block ends."""
        async with self._lock:
            yield self._user
