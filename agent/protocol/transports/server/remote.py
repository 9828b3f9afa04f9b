"""One client's connection over WebSocket or HTTP. All that relies on the insides of the SDK's server is here.

The TypeScript SDK's client opens a session's HTTP stream first, and only then loads the session. The Python SDK would
refuse that stream. It would also send the replay on the connection's stream, where live updates on the session's
stream could overtake it. `open_session_stream` and `route_to_session` work around these two faults.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

from acp._sse import serialize_sse_event, serialize_sse_keepalive
from acp.experimental.negotiation import AgentProtocolRouter
from acp.http.protocol import SESSION_ATTACH_METHODS, session_id_from_params
from acp.http.server import AcpServer, OutboundStream
from starlette.status import WS_1000_NORMAL_CLOSURE, WS_1001_GOING_AWAY, WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocketDisconnect

from ....base import jsonl
from ....diagnostics import log_message, logger
from ....sessions.manager import SessionManager
from ....wiring import Wiring
from ... import Message
from ...backlog import MAX_UNREAD, Backlog
from ...connection import ClientConnection
from ...link import MAX_BACKLOG
from ..pending import PendingRequests
from .sockets import TrackedSocket

MAX_PENDING = 4096  # Only a client that does not read its replies has so many open requests, so it is dropped.
MAX_STREAMS = 10_000  # For each connection. Past it, a session's stream is opened only once that session is loaded.
MAX_SESSION_ID = 256  # Characters.
CLOSE_TIMEOUT = 1  # Seconds in which a client can read what is left, before its sockets are shut.
_LOAD_PREFIX = "_on_session_stream/"  # Put before a method's name, so the SDK does not see a load.


class RemoteConnection(AgentProtocolRouter):
    """To the SDK's server this is the router of one connection, and to the `ClientConnection` it is the transport."""

    def __init__(
        self, wiring: Wiring, manager: SessionManager, is_remote: bool, on_close: Callable[[], object]
    ) -> None:
        self.backlog, self.is_remote = Backlog(), is_remote
        self.connection = ClientConnection(wiring, manager, self, self._drop_for_updates)
        self.http = AcpServer(self)
        self.pending = PendingRequests()
        self.close_frame = {"code": WS_1000_NORMAL_CLOSURE, "reason": ""}  # What a WebSocket is closed with.
        self._on_close = on_close
        self._dropping: asyncio.Task[None] | None = None
        self._uses_http = True
        self._sending = asyncio.Lock()
        self._transport: Any = None  # The SDK's own, which it gives to `connect`.
        self._listening: asyncio.Task[None] | None = None
        self._is_closed = False
        self._last_request = time.monotonic()
        self._requests: list[tuple[TrackedSocket | None, bool]] = []
        self._open_streams = 0
        self._may_be_reading = asyncio.Event()  # It is clear from the end of the last HTTP stream to the next request.
        self._may_be_reading.set()

    def connect(self, input_stream: Any, output_stream: Any = None, **options: Any) -> Any:
        self._transport = input_stream
        self._uses_http = options.get("listening", True)  # For a WebSocket, the SDK calls `listen` itself.
        if self._uses_http:
            self._listening = asyncio.create_task(self.connection.listen())
        return self.connection

    @contextmanager
    def serving(self, socket: TrackedSocket | None, *, is_websocket: bool = False) -> Generator[None]:
        """Count a request or a WebSocket as open, for `drop_if_timed_out`."""
        self._requests.append((socket, is_websocket))
        self._may_be_reading.set()
        try:
            yield
        finally:
            self._requests.remove((socket, is_websocket))
            self._last_request = time.monotonic()

    def drop_if_timed_out(self, seconds: float) -> None:
        limit = f"for {seconds:g} s (--client-timeout)"
        if self.backlog.is_full and time.monotonic() - self.backlog.last_full >= seconds:
            self._drop(f"Over {MAX_UNREAD >> 20} MiB of messages were left unread {limit}.")
        elif self._seconds_silent() >= seconds:
            self._drop(f"No {'request was made' if self._uses_http else 'ping was answered'} {limit}.")

    async def shut_down(self) -> None:
        self.close_frame = {"code": WS_1001_GOING_AWAY, "reason": "The server is stopping."}
        await self.connection.close()

    def _drop_for_updates(self) -> None:
        self._drop(f"Over {MAX_BACKLOG >> 20} MiB of one session's updates were left unread.")

    def _drop(self, reason: str) -> None:
        """Disconnect the client for passing a limit. A close frame has room for a reason of 123 bytes."""
        if not (self._dropping or self._is_closed):
            logger.warning("Dropped %s client: %s", "an HTTP" if self._uses_http else "a WebSocket", reason)
            self.close_frame = {"code": WS_1008_POLICY_VIOLATION, "reason": reason}
            self._dropping = asyncio.create_task(self.connection.close())

    def _seconds_silent(self) -> float:
        """An open HTTP request shows that the client is alive. A WebSocket is pinged, so it has to send something."""
        now = time.monotonic()
        signs = [socket.last_received if socket and is_websocket else now for socket, is_websocket in self._requests]
        # Nothing is read from a client while its backlog is full, so that time does not count.
        return now - max([self._last_request, self.backlog.last_full, *signs])

    def open_session_stream(self, session_id: str) -> None:
        streams: dict[str, OutboundStream] = self._transport.session_streams
        if session_id not in streams and len(streams) < MAX_STREAMS and len(session_id) <= MAX_SESSION_ID:
            streams[session_id] = OutboundStream()

    async def event_stream(self, connection_id: str, session_id: str | None) -> AsyncGenerator[bytes]:
        """The body of an HTTP stream. A message leaves the backlog when it is taken from the SDK's queue."""
        self._open_streams += 1
        self._may_be_reading.set()  # Another stream may have ended since this request came.
        try:
            async with aclosing(self.http.open_stream(connection_id=connection_id, session_id=session_id)) as events:
                async for event in events:
                    if event != serialize_sse_keepalive():
                        self.backlog.remove(len(event))
                    yield event
        finally:
            self._open_streams -= 1
            if not (self._open_streams or self._is_closed):
                self._may_be_reading.clear()

    async def receive(self) -> Message | None:
        while self._transport and (message := await self._transport.receive()) is not None:
            if self.pending.count >= MAX_PENDING:
                self._drop(f"Over {MAX_PENDING} requests were waiting for their answers.")
            if not (self._dropping or self._is_closed):
                if "method" in message:
                    message = message | {"method": message["method"].removeprefix(_LOAD_PREFIX)}
                log_message("received", message)
                self.pending.received(message)
                return message
        return None

    async def send(self, message: Message) -> None:
        await self.write(message)
        self.pending.sent(message)
        if "method" in message:  # This holds back the session's next update, and so a replay too.
            await self.backlog.wait_for_room()
        if message.get("method") == "session/update":
            # The next ones take far less memory in their session's queue than in the SDK's, which holds copies.
            await self._may_be_reading.wait()

    async def write(self, message: Message) -> None:
        if self._transport and not self._is_closed:
            with suppress(ConnectionError, WebSocketDisconnect):  # `receive` sees the disconnect too, and acts on it.
                await self._pass_on(log_and_encode(message))

    async def _pass_on(self, text: str) -> None:
        if self._uses_http:  # The SDK only queues the message, and `event_stream` takes it out of the backlog.
            self.backlog.add(len(serialize_sse_event(message := json.loads(text))))
            await self._transport.send(message)
        else:
            with self.backlog.holding(len(text)):
                async with self._sending:  # One at a time, so that the others are not copied, and a ping can pass them.
                    await self._transport.send(json.loads(text))

    async def close(self) -> None:
        self._is_closed = True
        self.backlog.close()
        self._may_be_reading.set()
        self._on_close()
        asyncio.get_running_loop().call_later(CLOSE_TIMEOUT, self._disconnect_sockets)
        if self._transport:
            with suppress(TimeoutError, WebSocketDisconnect):
                async with asyncio.timeout(CLOSE_TIMEOUT):
                    await self._transport.close()

    def _disconnect_sockets(self) -> None:
        for socket, _ in self._requests:
            if socket:
                socket.disconnect()


def route_to_session(message: Message, session_id: str | None) -> Message:
    """Rename a load or a resume, so that the SDK answers on the session's stream. `receive` restores the name."""
    is_load = message.get("method") in SESSION_ATTACH_METHODS
    if is_load and session_id and session_id == session_id_from_params(message.get("params")):
        return message | {"method": _LOAD_PREFIX + message["method"]}
    return message


def log_and_encode(message: Message) -> str:
    """Returns the text that stdio would carry, in which broken Unicode has been replaced."""
    log_message("sent", message)
    return jsonl.to_line(jsonl.to_text(message)).decode().rstrip()
