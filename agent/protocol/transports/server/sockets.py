"""Tracks the server's sockets, since ASGI cannot tell whether a client is silent or slow, nor disconnect one."""

import asyncio
import socket
import sys
import time
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ....base.errors import GalleyError, UsageError
from ..address import is_loopback
from .options import Options

OPEN_FILES = 10_240 if sys.platform == "darwin" else 65_536  # Some versions of macOS allow no more.
MAX_UNSENT = 1 << 20  # Bytes of one HTTP/2 stream that may wait inside Hypercorn.
POLL_INTERVAL = 0.02  # Seconds.
LAST_ROUNDS = 50  # Rounds of the event loop in which the last request of a client that has closed can be answered.


class TrackedSocket(socket.socket):
    """An accepted socket that records when it last received, and how much it has sent."""

    last_received = 0.0
    bytes_sent = 0
    _rounds_since_end = 0

    def recv(self, *arguments: Any) -> bytes:
        """Reports the end of the input as a reset, which makes asyncio close the socket.

        After a plain end, Hypercorn keeps an idle connection's socket open until its keep-alive timeout.
        """
        self.last_received = time.monotonic()
        if data := super().recv(*arguments):
            return data
        self._rounds_since_end += 1
        raise BlockingIOError if self._rounds_since_end < LAST_ROUNDS else ConnectionResetError

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self.last_received = time.monotonic()
        return super().recv_into(*arguments, **options)

    def send(self, *arguments: Any) -> int:
        self.bytes_sent += (count := super().send(*arguments))
        return count

    def sendmsg(self, *arguments: Any) -> int:
        self.bytes_sent += (count := super().sendmsg(*arguments))
        return count

    def shutdown(self, how: int, /) -> None:
        """It fails if the client has gone. On Windows, asyncio would then never close the socket."""
        with suppress(OSError):
            super().shutdown(how)

    def disconnect(self) -> None:
        self.shutdown(socket.SHUT_RDWR)
        if sys.platform == "win32" and self.fileno() >= 0:
            from ctypes import windll, wintypes

            # A read or a write that has begun would go on waiting for the client.
            windll.kernel32.CancelIoEx(wintypes.HANDLE(self.fileno()), None)


class Listener(socket.socket):
    def __init__(self, options: Options) -> None:
        host, port = options.host, options.port
        if not (is_loopback(host) or options.tls_cert or options.insecure):
            raise UsageError(
                f"{host} is not a loopback address, so the token would cross the network in the clear. "
                "Give --tls-cert and --tls-key, or --insecure if something else encrypts the traffic."
            )
        try:
            bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
            raise GalleyError(f"Cannot listen on {host}, port {port}: {reason}. Change --port or --host.") from None
        super().__init__(fileno=bound.detach())
        self._accepted = WeakValueDictionary[tuple[str, int], TrackedSocket]()  # The key is the client's address.
        _allow_more_files()

    def accept(self) -> tuple[socket.socket, Any]:
        return self.track(*super().accept())

    def track(self, accepted: socket.socket, address: Any) -> tuple[TrackedSocket, Any]:
        tracked = self._accepted[address[:2]] = TrackedSocket(fileno=accepted.detach())
        return tracked, address

    def socket_of(self, scope: Scope) -> TrackedSocket | None:
        return self._accepted.get(scope["client"])

    def disconnect_all(self) -> None:
        for tracked in self._accepted.values():
            tracked.disconnect()


def with_back_pressure(app: ASGIApp, listener: Listener) -> ASGIApp:
    """Makes an HTTP/2 stream wait for its client. Hypercorn buffers without limit if the client grants no window."""

    async def limited_app(scope: Scope, receive: Receive, send: Send) -> None:
        tracked = listener.socket_of(scope) if scope.get("http_version") == "2" else None
        await app(scope, receive, _limited(send, tracked) if tracked else send)

    return limited_app


def _limited(send: Send, tracked: TrackedSocket) -> Send:
    expected = 0  # The least that `bytes_sent` will be, once all that this stream has sent has reached the socket.

    async def limited_send(event: Message) -> None:
        nonlocal expected
        while expected - tracked.bytes_sent > MAX_UNSENT and tracked.fileno() >= 0:
            await asyncio.sleep(POLL_INTERVAL)
        expected = max(expected, tracked.bytes_sent) + len(event.get("body") or event.get("text") or "")
        await send(event)

    return limited_send


def _allow_more_files() -> None:
    """The usual limit, 256 or 1024, is too low: a running session and its client take up to six files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(OPEN_FILES, hard), hard))
