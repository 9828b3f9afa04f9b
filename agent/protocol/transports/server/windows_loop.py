"""The server's event loop on Windows.

There asyncio hands a socket's work to the system, and never calls its `accept`, `recv` or `send`. So this loop keeps
the records that a `Listener` and a `TrackedSocket` keep by themselves on other systems.
"""

import asyncio
import sys
import time
from contextlib import suppress
from typing import Any

from .sockets import Listener, TrackedSocket

assert sys.platform == "win32"


class _TrackingProactor(asyncio.IocpProactor):
    def accept(self, listener: Any) -> asyncio.Future[Any]:
        if isinstance(listener, Listener):
            return asyncio.ensure_future(self._next_client(listener))
        return super().accept(listener)

    async def _next_client(self, listener: Listener) -> tuple[TrackedSocket, Any]:
        """After an error asyncio would stop listening, even if a client has only left before it was accepted."""
        while True:
            accepting = super().accept(listener)  # This raises if the fault is the listener's own.
            with suppress(OSError):
                return listener.track(*await accepting)

    def recv_into(self, conn: Any, buf: Any, flags: int = 0) -> asyncio.Future[Any]:
        def record(_: object) -> None:
            conn.last_received = time.monotonic()

        receiving = super().recv_into(conn, buf, flags)
        if isinstance(conn, TrackedSocket):
            receiving.add_done_callback(record)
        return receiving

    def send(self, conn: Any, buf: Any, flags: int = 0) -> asyncio.Future[Any]:
        if isinstance(conn, TrackedSocket):
            conn.bytes_sent += len(buf)  # asyncio sends no more until the system has taken all of this.
        return super().send(conn, buf, flags)


class WindowsLoop(asyncio.ProactorEventLoop):
    def __init__(self) -> None:
        super().__init__(_TrackingProactor())

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """A task of asyncio's own waits for each accept too, and would report the error that `_next_client` skips."""
        if "accept_coro" not in repr(context.get("future")):
            super().call_exception_handler(context)
