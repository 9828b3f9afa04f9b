"""The open sessions of one process."""

import asyncio
import gc
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from ...providers.pool import ProviderPool
from ..errors import GalleyError, UnknownSessionError, UsageError
from ..hooks.title import shorten
from ..log.entries import Choice
from ..log.log import Log
from ..turn import Kit
from .opening import Opening
from .recovery import recover
from .session import Session
from .shelf import Shelf

MAX_OPEN = 1000
SWEEP_DELAY = 0.2  # seconds, and as much again for each open session, since each makes a collection slower


class Watcher(Protocol):
    def opened(self, session: Session) -> None: ...

    def closed(self, session: Session) -> None: ...


class SessionManager:
    def __init__(self, shelf: Shelf, equip: Callable[[Log, Opening], Kit], pool: ProviderPool) -> None:
        self.shelf = shelf
        self.sessions: dict[str, Session] = {}
        self.watchers: list[Watcher] = []
        self._sweep: asyncio.TimerHandle | None = None
        self._equip = equip
        self._pool = pool
        self._moving = asyncio.Lock()  # held while a session is between the shelf and `sessions`

    def create(self, opening: Opening) -> Session:
        return self._start(self.shelf.new_log(), opening, self.shelf.discard)

    async def load(self, session_id: str, opening: Opening) -> Session:
        """One that is in the middle of a turn goes on as it is. Any other is set up afresh."""
        async with self._moving:
            if session := self.sessions.get(session_id):
                _require_same_folder(session.roots[0], opening)
                if session.is_busy or session.opening == opening:
                    return session
                await self._put_away(session)
            stored, journal = await asyncio.to_thread(self.shelf.store.open, session_id)
            session = self._start(Log(stored, journal), opening, Log.close, stays=True)
            if stored.damage:
                session.tell(stored.damage)
            return session

    async def fork(self, session_id: str, opening: Opening) -> Session:
        async with self._moving:
            stored = await asyncio.to_thread(self.shelf.store.read, session_id)
            log = await asyncio.to_thread(self.shelf.new_log, stored.records)
            log.append(Choice(archived=False))
            return self._start(log, opening, self.shelf.discard)

    async def close_session(self, session_id: str) -> None:
        async with self._moving:
            if session := self.sessions.get(session_id):
                await self._put_away(session)
            elif not self.shelf.store.holds(session_id):
                raise UnknownSessionError(session_id)

    async def delete(self, session_id: str) -> None:
        await self.close_session(session_id)
        await asyncio.to_thread(self.shelf.store.delete, session_id)

    async def set_title(self, session_id: str, title: str) -> str:
        if not (title := shorten(title)):
            raise UsageError("The title is empty. Give some text.")
        await self._amend(session_id, Choice(title=title))
        return title

    async def set_archived(self, session_id: str, archived: bool) -> None:
        if archived:
            await self.close_session(session_id)
        await self._amend(session_id, Choice(archived=archived))

    async def close(self) -> None:
        """End every turn, and with it every child process."""
        async with self._moving:
            await asyncio.gather(*map(self._put_away, list(self.sessions.values())))
            await self._pool.close()

    async def put_away_idle(self, seconds: float) -> None:
        """Free what nobody has used for this long. Those who follow such a session bring it back when they need it."""
        for session in list(self.sessions.values()):
            async with self._moving:
                is_working = session.is_busy or any(hook.is_working() for hook in session.kit.hooks)
                is_idle = not is_working and time.monotonic() - session.last_used >= seconds
                if is_idle and self.sessions.get(session.id) is session:
                    await self._put_away(session)

    async def _put_away(self, session: Session) -> None:
        await session.end_turns()
        del self.sessions[session.id]
        for watcher in list(self.watchers):
            watcher.closed(session)
        await session.kit.resources.aclose()
        # Its parts refer to each other, and an idle process would never get round to collecting them.
        if self._sweep is None or self._sweep.when() < asyncio.get_running_loop().time():
            self._sweep = asyncio.get_running_loop().call_later(SWEEP_DELAY * (len(self.sessions) + 1), gc.collect)

    async def _amend(self, session_id: str, choice: Choice) -> None:
        async with self._moving:
            if session := self.sessions.get(session_id):
                session.amend(choice)
            else:
                await asyncio.to_thread(self.shelf.amend, session_id, choice)

    def _start(self, log: Log, opening: Opening, give_up: Callable[[Log], None], stays: bool = False) -> Session:
        try:
            if len(self.sessions) >= MAX_OPEN:
                raise GalleyError(f"{MAX_OPEN} sessions are open, which is the limit. Close one first.")
            if stays and log.history.roots:
                _require_same_folder(log.history.roots[0], opening)
            kit = self._equip(log, opening)
        except BaseException:
            with suppress(Exception):
                give_up(log)
            raise
        recover(kit)
        session = self.sessions[log.header.id] = Session(kit, opening)
        for watcher in list(self.watchers):
            watcher.opened(session)
        return session


def _require_same_folder(stored: str, opening: Opening) -> None:
    """A session follows a project that has moved, but does not wander into another."""
    if os.path.isdir(stored) and stored != str(opening.roots()[0]):
        raise UsageError(f"This session belongs to {stored}. Open it there, or fork it.")
