"""One client's connection over WebSocket or HTTP. All that relies on the insides of the SDK's server is here.

The TypeScript SDK's client opens a session's HTTP stream first, and only then loads the session. The Python SDK would
refuse that stream. It would also send the replay on the connection's stream, where live updates on the session's
stream could overtake it. `open_session_stream` and `route_to_session` work around these two faults.
"""

import asyncio
import json
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any

from acp.experimental.negotiation import AgentProtocolRouter
from acp.http.protocol import SESSION_ATTACH_METHODS, session_id_from_params
from acp.http.server import AcpServer, OutboundStream
from starlette.websockets import WebSocketDisconnect

from ....base import jsonl
from ....diagnostics import log_message
from ....sessions.manager import SessionManager
from ....wiring import Wiring
from ...connection import ClientConnection
from ...content import Message
from ..lines import PendingRequests
from .sockets import TrackedSocket

MAX_PENDING = 4096  # Only a client that does not read its replies has so many open requests, so it is dropped.
MAX_STREAMS = 10_000  # For each connection. Past it, a session's stream is opened only once that session is loaded.
MAX_SESSION_ID = 256  # Characters.
CLOSE_TIMEOUT = 1  # Seconds in which a client can read what is left, before its sockets are shut.
_LOAD_PREFIX = "_on_session_stream/"  # Put before a method's name, so the SDK does not see a load.


class RemoteConnection(AgentProtocolRouter):
    """To the SDK's server this is the router of one connection, and to the `ClientConnection` it is the transport."""

    def __init__(self, wiring: Wiring, manager: SessionManager, on_close: Callable[[], object]) -> None:
        self.connection = ClientConnection(wiring, manager, self, can_reconnect=True)
        self.http = AcpServer(self)
        self.pending = PendingRequests()
        self._on_close = on_close
        self._transport: Any = None  # The SDK's own, which it gives to `connect`.
        self._listening: asyncio.Task[None] | None = None
        self._is_closed = False
        self._last_request = time.monotonic()
        self._requests: list[tuple[TrackedSocket | None, bool]] = []

    def connect(self, input_stream: Any, output_stream: Any = None, **options: Any) -> Any:
        self._transport = input_stream
        if options.get("listening", True):
            self._listening = asyncio.create_task(self.connection.listen())
        return self.connection

    @contextmanager
    def serving(self, socket: TrackedSocket | None, *, is_websocket: bool = False) -> Generator[None]:
        """Count a request or a WebSocket as open, for `seconds_silent`."""
        self._requests.append((socket, is_websocket))
        try:
            yield
        finally:
            self._requests.remove((socket, is_websocket))
            self._last_request = time.monotonic()

    @property
    def seconds_silent(self) -> float:
        """An open HTTP request shows that the client is alive. A WebSocket is pinged, so it has to send something."""
        now = time.monotonic()
        signs = [socket.last_received if socket and is_websocket else now for socket, is_websocket in self._requests]
        return now - max([self._last_request, *signs])

    def open_session_stream(self, session_id: str) -> None:
        streams: dict[str, OutboundStream] = self._transport.session_streams
        if session_id not in streams and len(streams) < MAX_STREAMS and len(session_id) <= MAX_SESSION_ID:
            streams[session_id] = OutboundStream()

    async def receive(self) -> Message | None:
        while self._transport and (message := await self._transport.receive()) is not None:
            if self.pending.count >= MAX_PENDING:
                await self.connection.close()
            if not self._is_closed:
                if "method" in message:
                    message = message | {"method": message["method"].removeprefix(_LOAD_PREFIX)}
                log_message("received", message)
                self.pending.received(message)
                return message
        return None

    async def send(self, message: Message) -> None:
        await self.write(message)
        self.pending.sent(message)

    async def write(self, message: Message) -> None:
        if self._transport and not self._is_closed:
            with suppress(ConnectionError, WebSocketDisconnect):  # `receive` sees the disconnect too, and acts on it.
                await self._transport.send(json.loads(log_and_encode(message)))

    async def close(self) -> None:
        self._is_closed = True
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
