"""A client of version 2 as one session sees it. It is also told whether the session works, waits or rests."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acp import schema
from acp.connection import Connection

from ....providers.messages import UserMessage
from ...base.cards import Card
from ...base.events import Chunk, Event, Notice, Prompted, TurnEnded
from ...sessions.session import Session
from ..feed import News
from ..lines import Message
from ..v1 import client
from ..v1 import link as v1
from ..v1.updates import aside
from .cards import tool_call
from .updates import Updates


class Link(v1.Link):
    def __init__(
        self,
        connection: Connection,
        session: Session,
        capabilities: schema.ClientCapabilities,
        drop: Callable[[], None] | None,
    ) -> None:
        super().__init__(connection, session, capabilities, drop)
        self._updates = Updates(session, capabilities)
        self._is_working = session.is_running
        self._open_questions = 0

    def has_shown(self, message: UserMessage) -> None:
        """Version 2 echoes a message to its sender too."""

    def replay(self) -> None:
        self.feed.catch_up([*_as_history(self.session.so_far()), {"sessionUpdate": "replay_complete"}])

    def tell_state(self) -> None:
        state = "idle" if not self._is_working else "requires_action" if self._open_questions else "running"
        self.feed.catch_up([{"sessionUpdate": "state_update", "state": state}])

    def _hear(self, event: Event) -> None:
        super()._hear(event)
        if isinstance(event, TurnEnded):
            self._is_working = False
        elif isinstance(event, Prompted) and not self._is_working:
            self._is_working = True
            self.tell_state()

    def _describe(self, card: Card, why: str) -> Message:
        subject = {"type": "tool_call", "toolCall": tool_call(card)}
        return {"title": card.face.title, "subject": subject} | ({"description": why} if why else {})

    async def _ask_user(self, method: str, params: Message) -> Any:
        self._count_question(+1)
        try:
            return await super()._ask_user(method, params)
        finally:
            self._count_question(-1)

    def _count_question(self, change: int) -> None:
        self._open_questions += change
        if self._is_working:
            self.tell_state()


class Client(client.Client):
    def new_link(self, session: Session) -> Link:
        return Link(self.connection, session, self.capabilities, self.drop)


def _as_history(events: Iterable[Event]) -> Iterator[News]:
    """Each message is emptied first, since the client may still hold it. A notice is for live news only."""
    begun: set[tuple[str, bool]] = set()
    for event in events:
        if isinstance(event, Chunk) and (event.message_id, event.thought) not in begun:
            begun.add((event.message_id, event.thought))
            kind = "agent_thought" if event.thought else "agent_message"
            yield {"sessionUpdate": kind, "messageId": event.message_id, "content": []}
        yield aside(event.text) if isinstance(event, Notice) else event
