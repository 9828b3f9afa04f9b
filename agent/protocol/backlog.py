"""Limits the bytes that wait for one client, on any transport."""

import asyncio
import time
from collections.abc import Generator
from contextlib import contextmanager

MAX_UNREAD = 16 << 20  # Bytes.
MESSAGE_OVERHEAD = 1024  # Bytes that a message counts for besides its text, since tasks wait for it too.


class Backlog:
    """The messages that a client has not taken yet. While it is full, whatever would add to it waits for room."""

    def __init__(self) -> None:
        self.last_full = 0.0  # When it last became full, or the client took a message while it was.
        self._bytes = 0
        self._is_closed = False
        self._has_room = asyncio.Event()
        self._has_room.set()

    @property
    def is_full(self) -> bool:
        return not self._has_room.is_set()

    async def wait_for_room(self) -> None:
        while self.is_full:
            await self._has_room.wait()

    def add(self, size: int) -> None:
        self._bytes += size + MESSAGE_OVERHEAD
        if self._bytes > MAX_UNREAD and not (self.is_full or self._is_closed):
            self.last_full = time.monotonic()
            self._has_room.clear()

    def remove(self, size: int) -> None:
        self._bytes -= size + MESSAGE_OVERHEAD
        if self.is_full:
            self.last_full = time.monotonic()
        if self._bytes <= MAX_UNREAD:
            self._has_room.set()

    @contextmanager
    def holding(self, size: int) -> Generator[None]:
        self.add(size)
        try:
            yield
        finally:
            self.remove(size)

    def close(self) -> None:
        """End all waiting, because the client has gone."""
        self._is_closed = True
        self._has_room.set()
