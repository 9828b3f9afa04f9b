"""One connected client, and the sessions that it follows."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from acp import schema
from acp.connection import Connection

from ...tools.workspace.base import Version
from ..base.errors import UnknownSessionError
from ..core.options import SessionOptions
from ..sessions.manager import SessionManager
from ..sessions.methods import Reply, State
from ..sessions.session import Session
from ..wiring import Wiring
from .content import EXTENSION_PREFIX
from .forms import WireForms
from .link import Drop, SessionLink, UpdateQueue


class Client:
    """The first argument of every handler. To the extension methods of features, it is their `Host`."""

    def __init__(
        self,
        wiring: Wiring,
        manager: SessionManager,
        rpc: Connection,
        forms: type[WireForms],
        drop: Drop,
        is_remote: bool,
    ) -> None:
        self.wiring, self.manager, self.forms = wiring, manager, forms
        self.backend = wiring.backend(manager)
        self.capabilities = schema.ClientCapabilities()
        self.seen: dict[Path, Version] = {}  # The versions of the files that this client's own tool calls have seen.
        self.is_gone, self.is_remote = False, is_remote
        self._rpc, self._drop = rpc, drop
        self._links: dict[str, SessionLink] = {}
        self._unloaded: dict[str, SessionOptions] = {}  # Sessions that it still follows, but that have left memory.
        self._closed_queues = WeakSet[UpdateQueue]()  # Each stays alive for as long as it has something to send.
        self._reloading = asyncio.Lock()
        self._states: dict[type, Any] = {}
        manager.watchers.append(self)

    def state(self, kind: type[State]) -> State:
        if kind not in self._states:
            self._states[kind] = kind()
        return self._states[kind]

    async def notify(self, name: str, params: Reply) -> None:
        with suppress(ConnectionError):
            await self._rpc.send_notification(EXTENSION_PREFIX + name, params.model_dump(mode="json"))

    def follow(self, session: Session, replay: bool = False) -> SessionLink:
        """Start sending the client the session's events, with `replay` beginning with the conversation so far."""
        link = self._links.get(session.id) or self._attach(session)
        if replay:
            link.queue.extend(link.forms.history())
        link.announce_commands_soon()
        return link

    def forget(self, session_id: str) -> None:
        """Stop following a session that this client has closed, so that no later request loads it again."""
        self._unloaded.pop(session_id, None)

    async def link(self, session_id: str) -> SessionLink:
        """Loads the session if it has left memory. Otherwise it does not yield, so a cancel cannot pass its prompt."""
        async with self._reloading:
            if options := self._unloaded.get(session_id):
                await self.manager.load(session_id, options)
        if session_id not in self._links:
            raise UnknownSessionError(session_id, "Load it first, or start a new one.")
        return self._links[session_id]

    async def session(self, session_id: str) -> Session:
        return (await self.link(session_id)).session

    async def flush_closed(self) -> None:
        """Wait until the client has been sent the last updates of the sessions that have closed."""
        for queue in list(self._closed_queues):
            with suppress(ConnectionError):
                await queue.flush()

    def disconnect(self) -> None:
        """Detach from every session, because the connection has ended. The sessions and their turns go on."""
        if not self.is_gone:
            self.is_gone = True
            self.manager.watchers.remove(self)
            self._states.clear()
            for session_id in list(self._links):
                self._detach(session_id)
            for queue in self._closed_queues:
                queue.abandon()

    def opened(self, session: Session) -> None:
        """The manager calls this and `closed` whenever any session comes into memory, or leaves it."""
        if self._unloaded.pop(session.id, None):
            self._attach(session)

    def closed(self, session: Session) -> None:
        if session.id in self._links:
            self._detach(session.id)
            self._unloaded[session.id] = session.options

    def _attach(self, session: Session) -> SessionLink:
        link = self._links[session.id] = SessionLink(self._rpc, self.forms(session, self.capabilities), self._drop)
        return link

    def _detach(self, session_id: str) -> None:
        link = self._links.pop(session_id)
        link.detach()
        self._closed_queues.add(link.queue)
