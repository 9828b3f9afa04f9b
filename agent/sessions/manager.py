"""The open sessions of one process."""

import asyncio
import gc
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol
from weakref import WeakSet

from ...providers.pool import ProviderPool
from ...tools.spelling import is_stored_name_of
from ...tools.workspace.process import uninterrupted, wait_despite_cancel
from ..base.errors import GalleyError, StoreError, UnknownSessionError, UsageError
from ..base.text import escape_controls, shorten
from ..core.options import SessionOptions
from ..log.entries import Choice
from ..log.log import Log
from .session import Session
from .stored import StoredSessions

MAX_OPEN = 5000
COLLECT_DELAY = 0.2  # Seconds, and as much again for each open session, since each makes a collection slower.


class Watcher(Protocol):
    """Is told when a session comes into memory, and when it leaves."""

    def opened(self, session: Session) -> None: ...

    def closed(self, session: Session) -> None: ...


class SessionManager:
    def __init__(
        self, stored: StoredSessions, build: Callable[[Log, SessionOptions], Session], pool: ProviderPool
    ) -> None:
        self.stored = stored
        self.sessions: dict[str, Session] = {}
        self.watchers: list[Watcher] = []
        self.cancelled_on_close = WeakSet[asyncio.Task[Any]]()  # Slow work outside any session.
        self._build = build
        self._pool = pool
        self._collection: asyncio.TimerHandle | None = None
        self._lock = asyncio.Lock()  # Held while a session is being loaded or unloaded.

    def create(self, options: SessionOptions) -> Session:
        return self._open(self.stored.new_log(), options, self.stored.discard)

    async def load(self, session_id: str, options: SessionOptions) -> Session:
        """A session that is already open is opened again if its options have changed, unless it is busy."""
        async with self._lock:
            return await self._load(session_id, options)

    async def fork(self, session_id: str, options: SessionOptions) -> Session:
        async with self._lock:
            log = await _log_from_thread(lambda: self.stored.fork(session_id), on_cancel=self.stored.discard)
            return self._open(log, options, self.stored.discard)

    async def move(self, session: Session, cwd: str) -> Session:
        """Open the session again in another folder, so that no rule, trust or server of the old one comes along."""
        session.require_idle()
        options = replace(session.options, cwd=cwd)
        before, after = session.roots, tuple(map(str, options.roots()))

        async def reopen() -> Session:
            await self._close(session.id)
            await self._update(session.id, Choice(roots=after))
            try:
                moved = await self._load(session.id, options)
            except BaseException:
                await self._update(session.id, Choice(roots=before))
                raise
            moved.set_instructions()  # The system prompt describes the old folder.
            return moved

        async with self._lock:
            return await uninterrupted(reopen())

    async def close_session(self, session_id: str) -> None:
        """Raises a StoreError, and keeps the session open, if some of it cannot be stored."""
        await self._change(lambda: self._close(session_id))

    async def delete(self, session_id: str) -> None:
        async def close_and_delete() -> None:
            await self._close(session_id, force=True)
            await asyncio.to_thread(self.stored.store.delete, session_id)

        await self._change(close_and_delete)

    async def set_title(self, session_id: str, title: str) -> str:
        if not (title := shorten(title)):
            raise UsageError("The title is empty. Give some text.")
        await self._change(lambda: self._update(session_id, Choice(title=title)))
        return title

    async def set_project(self, session_id: str, project: str | None) -> None:
        """Give the session a label that groups it with others, or with None take the label away."""
        label = (project or "").strip()
        if project is not None and (len(label.splitlines()) != 1 or escape_controls(label) != label):
            raise UsageError("A project's name is one line of text, with no control characters. Give null to clear it.")
        await self._change(lambda: self._update(session_id, Choice(project=label)))

    async def set_archived(self, session_id: str, archived: bool) -> None:
        async def close_and_update() -> None:
            if archived:
                await self._close(session_id)
            await self._update(session_id, Choice(archived=archived))

        await self._change(close_and_update)

    def cancel_at_close(self) -> None:
        """Call this in a request that may take long, or the process would wait for it after its client has gone."""
        if request := asyncio.current_task():
            self.cancelled_on_close.add(request)

    async def close(self) -> None:
        """End every turn, and with it every child process."""
        for task in self.cancelled_on_close:
            task.cancel()
        async with self._lock:
            await asyncio.gather(*(self._unload(session, force=True) for session in self.sessions.values()))
            await self._pool.close()

    async def unload_idle(self, seconds: float) -> None:
        """Free the sessions that nobody has used for this long. A client loads one again when it needs it."""
        for session in list(self.sessions.values()):
            async with self._lock:
                is_idle = not session.is_working and time.monotonic() - session.last_used >= seconds
                if is_idle and self.sessions.get(session.id) is session:
                    with suppress(StoreError):  # It stays in memory until there is room for it.
                        await self._unload(session)

    async def _change(self, change: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """A cancel counts only until the change begins. After that it is ignored, so the caller learns the result."""
        async with self._lock:
            task = asyncio.create_task(change())
            with suppress(asyncio.CancelledError):
                await wait_despite_cancel(task)
            task.result()

    async def _load(self, session_id: str, options: SessionOptions) -> Session:
        if session := self.sessions.get(session_id):
            _require_same_folder(session.roots[0], options)
            if session.is_busy or session.options == options:
                return session
            await self._unload(session)
        log = await _log_from_thread(lambda: Log(*self.stored.store.open(session_id)), on_cancel=Log.close)
        session = self._open(log, options, Log.close, same_folder=True)
        if log.damage:
            session.tell(log.damage)
        return session

    async def _close(self, session_id: str, force: bool = False) -> None:
        if session := self.sessions.get(session_id):
            await self._unload(session, force)
        elif not self.stored.store.exists(session_id):
            raise UnknownSessionError(session_id)

    async def _unload(self, session: Session, force: bool = False) -> None:
        """With `force`, the session is closed even if that loses entries for which the disk has no room."""
        await session.end_turns()
        if not force:
            session.require_stored()
        del self.sessions[session.id]
        for watcher in list(self.watchers):
            watcher.closed(session)
        await uninterrupted(session.release())
        # A session's parts refer to each other, and an idle process would never run the collection that frees them.
        loop = asyncio.get_running_loop()
        if self._collection is None or self._collection.when() < loop.time():
            self._collection = loop.call_later(COLLECT_DELAY * (len(self.sessions) + 1), gc.collect)

    async def _update(self, session_id: str, choice: Choice) -> None:
        if session := self.sessions.get(session_id):
            await session.update(choice)
        else:
            await asyncio.to_thread(self.stored.update, session_id, choice)

    def _open(
        self, log: Log, options: SessionOptions, on_failure: Callable[[Log], None], same_folder: bool = False
    ) -> Session:
        try:
            if len(self.sessions) >= MAX_OPEN:
                raise GalleyError(f"{MAX_OPEN} sessions are open, which is the limit. Close one first.")
            if same_folder and log.history.roots:
                _require_same_folder(log.history.roots[0], options)
            session = self.sessions[log.header.id] = self._build(log, options)
        except BaseException:
            with suppress(Exception):
                on_failure(log)
            raise
        for watcher in list(self.watchers):
            watcher.opened(session)
        return session


async def _log_from_thread(open_log: Callable[[], Log], on_cancel: Callable[[Log], None]) -> Log:
    """A cancel cannot stop the thread. So it waits for the log, which holds the session's lock, and gives it up."""
    task = asyncio.create_task(asyncio.to_thread(open_log))
    try:
        return await wait_despite_cancel(task)
    except asyncio.CancelledError:
        with suppress(GalleyError):
            await uninterrupted(asyncio.to_thread(on_cancel, task.result()))
        raise


def _require_same_folder(stored: str, options: SessionOptions) -> None:
    """A session may be opened in another folder only if its own is gone, as when the project has been moved."""
    if os.path.isdir(stored) and not is_stored_name_of(stored, options.roots()[0]):
        raise UsageError(f"This session belongs to {stored}. Open it there, or fork it.")
