"""One session's events on their way to one client: in order, and without ever holding the session up."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from ..base.events import Chunk, Event, TurnEnded
from .lines import Message

MAX_BACKLOG = 16 << 20  # roughly bytes, for a client that can be dropped
OVERHEAD = 100  # of an event

News = Event | Message  # An update that stands for no event keeps its place among them.


class Feed:
    def __init__(self, send: Callable[[News], Awaitable[None]], drop: Callable[[], None] | None = None) -> None:
        self._send = send
        self._drop = drop
        self._waiting = deque[News | asyncio.Event]()
        self._backlog = 0
        self._is_abandoned = False
        self._pump: asyncio.Task[None] | None = None
        self._prompts: dict[str, tuple[asyncio.Event, asyncio.Task[object]]] = {}

    def push(self, event: Event) -> None:
        self._backlog += _size(event)
        if self._drop and self._backlog > MAX_BACKLOG and self._waiting:
            self.abandon()
            self._drop()
        self.catch_up([event])

    def catch_up(self, events: Iterable[News | asyncio.Event]) -> None:
        """Like `push`, for what is in the log anyway and so costs no more memory by waiting."""
        if not self._is_abandoned:
            self._waiting += events
            if self._pump is None or self._pump.done():
                self._pump = asyncio.create_task(self._send_waiting())

    def abandon(self) -> None:
        self._is_abandoned = True
        if self._pump:
            self._pump.cancel()
        while self._waiting:
            if isinstance(item := self._waiting.pop(), asyncio.Event):
                item.set()

    async def flush(self) -> None:
        """Wait until the client has been sent all that has happened so far."""
        if not self._is_abandoned:
            self.catch_up([reached := asyncio.Event()])
            await reached.wait()
        if self._is_abandoned:
            raise ConnectionError("The client has gone.")

    def hold_after(self, turn_id: str) -> asyncio.Event:
        """The event is set once all of that turn is sent. Nothing more is, until the calling task has ended."""
        caller = asyncio.current_task()
        assert caller
        self._prompts[turn_id] = (reached := asyncio.Event()), caller
        return reached

    async def _send_waiting(self) -> None:
        while self._waiting:
            match item := self._next():
                case asyncio.Event():
                    item.set()
                case TurnEnded(turn_id) if turn_id in self._prompts:
                    reached, caller = self._prompts.pop(turn_id)
                    reached.set()
                    await asyncio.wait([caller])
                case Chunk():
                    await self._send(self._merged(item))
                case _:
                    await self._send(item)

    def _next(self) -> News | asyncio.Event:
        item = self._waiting.popleft()
        self._backlog = max(self._backlog - _size(item), 0)
        return item

    def _merged(self, first: Chunk) -> Chunk:
        """Join the chunks that are already waiting. None is ever kept waiting for more."""
        pieces = [first.text]
        while self._waiting and isinstance(chunk := self._waiting[0], Chunk):
            if (chunk.message_id, chunk.thought) != (first.message_id, first.thought):
                break
            pieces.append(chunk.text)
            self._next()
        return replace(first, text="".join(pieces))


def _size(item: News | asyncio.Event) -> int:
    return OVERHEAD + len(getattr(item, "text", "") or getattr(item, "output", ""))
