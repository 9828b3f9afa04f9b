"""One connected client, and the sessions that it follows."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from acp import schema
from acp.connection import Connection

from ...base.errors import UnknownSessionError
from ...core.options import SessionOptions
from ...sessions.manager import SessionManager
from ...sessions.session import Session
from ..feed import Feed
from .link import Link


class Client:
    """It goes on following a session that leaves memory, and brings that back when it is next needed."""

    def __init__(self, manager: SessionManager, connection: Connection, drop: Callable[[], None] | None) -> None:
        self.manager = manager
        self.connection = connection
        self.drop = drop  # ends the connection, if it is one that can fall too far behind
        self.capabilities = schema.ClientCapabilities()
        self.is_gone = False
        self._links: dict[str, Link] = {}
        self._asleep: dict[str, SessionOptions] = {}
        self._parting: WeakSet[Feed] = WeakSet()  # each lives for as long as it has something to send
        self._waking = asyncio.Lock()
        manager.watchers.append(self)

    def follow(self, session: Session, replay: bool) -> None:
        link = self._links.get(session.id) or self._connect(session)
        if replay:
            link.replay()
        link.announce_soon()

    def forget(self, session_id: str) -> None:
        """For a session that has been closed at this client's wish."""
        self._asleep.pop(session_id, None)

    async def link(self, session_id: str) -> Link:
        """Does not wait if the session is in memory, so that a prompt and its cancel keep their order."""
        async with self._waking:
            if opening := self._asleep.get(session_id):
                await self.manager.load(session_id, opening)
        if session_id not in self._links:
            raise UnknownSessionError(session_id, "Load it first, or start a new one.")
        return self._links[session_id]

    async def hear_out(self) -> None:
        """Wait until it has been sent the last updates of the sessions that have closed."""
        for feed in list(self._parting):
            with suppress(ConnectionError):
                await feed.flush()

    def leave(self) -> None:
        """The connection has ended. Its sessions and their turns go on."""
        if not self.is_gone:
            self.is_gone = True
            self.manager.watchers.remove(self)
            while self._links:
                link = self._links.popitem()[1]
                link.detach()
                self._parting.add(link.feed)
            for feed in self._parting:
                feed.abandon()

    def opened(self, session: Session) -> None:
        if self._asleep.pop(session.id, None):
            self._connect(session)

    def closed(self, session: Session) -> None:
        if link := self._links.pop(session.id, None):
            link.detach()
            self._parting.add(link.feed)
            self._asleep[session.id] = session.options

    def new_link(self, session: Session) -> Link:
        return Link(self.connection, session, self.capabilities, self.drop)

    def _connect(self, session: Session) -> Link:
        link = self._links[session.id] = self.new_link(session)
        return link
