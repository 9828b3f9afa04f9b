"""The server's endpoints. They check each message and limit the connections, and the SDK carries the messages."""

import asyncio
import json
from contextlib import suppress

from acp.http.protocol import (
    ACP_ENDPOINT_PATH,
    CONNECTION_ID_HEADER,
    CONTENT_TYPE_JSON,
    CONTENT_TYPE_SSE,
    SESSION_ID_HEADER,
    is_initialize_request,
)
from acp.ws.server import handle_websocket
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.types import Message as Event
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from ....sessions.manager import SessionManager
from ....wiring import Wiring
from ... import Message
from ..lines import MAX_LINE, ErrorReply, parse, too_long
from .guard import HEALTH_PATH, error_response, is_from_another_machine
from .remote import CLOSE_TIMEOUT, RemoteConnection, log_and_encode, route_to_session
from .sockets import Listener


class Routes:
    def __init__(self, wiring: Wiring, manager: SessionManager, listener: Listener, capacity: int) -> None:
        self._wiring, self._manager = wiring, manager
        self._listener = listener
        self._capacity = capacity
        self._remotes: dict[RemoteConnection, str] = {}  # Each with its connection id, which is "" unless it uses HTTP.
        self._by_id: dict[str, RemoteConnection] = {}

    def app(self) -> Starlette:
        http = Route(ACP_ENDPOINT_PATH, self, methods=["GET", "POST", "DELETE"])
        return Starlette(routes=[Route(HEALTH_PATH, _health), http, WebSocketRoute(ACP_ENDPOINT_PATH, self._websocket)])

    def drop_timed_out(self, seconds: float) -> None:
        for remote in self._remotes:
            remote.drop_if_timed_out(seconds)

    async def close(self) -> None:
        """Give the open requests a moment to be answered, and then disconnect every client."""
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT):
                await asyncio.gather(*(remote.pending.wait_until_answered() for remote in self._remotes))
        self._capacity = 0
        await asyncio.gather(*(remote.shut_down() for remote in self._remotes))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves ACP over HTTP. It is plain ASGI, so that a request counts as open while its response streams."""
        request = Request(scope, receive)
        try:
            message = await _read_message(request)
        except ClientDisconnect:
            return
        connection_id = request.headers.get(CONNECTION_ID_HEADER, "")
        if request.method == "POST" and connection_id in self._by_id:
            await self._by_id[connection_id].backlog.wait_for_room()
        if isinstance(message, ErrorReply):
            response = Response(log_and_encode(message.message), 400, media_type=CONTENT_TYPE_JSON)
        elif is_initialize_request(message):
            response = await self._initialize(request, message)
        elif connection_id in self._by_id:
            remote = self._by_id[connection_id]
            with remote.serving(self._listener.socket_of(request.scope)):
                response = await _pass_to_sdk(remote, request, message)
                await response(scope, receive, send)
            return
        elif connection_id:
            response = error_response(404, "This connection has ended. Send initialize, and load the session again.")
        else:
            response = error_response(400, f"Send initialize first, then its {CONNECTION_ID_HEADER} in each request.")
        await response(scope, receive, send)

    async def _initialize(self, request: Request, message: Message) -> Response:
        if not (remote := self._admit(request)):
            return self._too_many()
        with remote.serving(self._listener.socket_of(request.scope)):
            response = await _pass_to_sdk(remote, request, message)
        if remote in self._remotes and (connection_id := response.headers.get(CONNECTION_ID_HEADER)):
            self._remotes[remote], self._by_id[connection_id] = connection_id, remote
        else:
            await remote.connection.close()
        return response

    async def _websocket(self, websocket: WebSocket) -> None:
        if not (remote := self._admit(websocket)):
            await websocket.send_denial_response(self._too_many())
            return

        async def receive_valid() -> Event:
            while (event := await websocket.receive())["type"] == "websocket.receive":
                await remote.backlog.wait_for_room()
                # The SDK reads only text frames, but some clients send binary ones.
                if not isinstance(message := parse(event.get("bytes") or event.get("text") or ""), ErrorReply):
                    return {"type": "websocket.receive", "text": json.dumps(message)}
                await remote.write(message.message)
            return event

        async def send_with_reason(event: Event) -> None:
            await websocket.send({**event, **remote.close_frame} if event["type"] == "websocket.close" else event)

        with remote.serving(self._listener.socket_of(websocket.scope), is_websocket=True):
            await handle_websocket(remote, WebSocket(websocket.scope, receive_valid, send_with_reason))

    def _admit(self, request: HTTPConnection) -> RemoteConnection | None:
        if len(self._remotes) >= self._capacity:
            return None
        remote = RemoteConnection(
            self._wiring,
            self._manager,
            is_from_another_machine(request),
            lambda: self._by_id.pop(self._remotes.pop(remote), None),
        )
        self._remotes[remote] = ""
        return remote

    def _too_many(self) -> Response:
        return error_response(503, f"The limit of {self._capacity} connections is reached. Close one, or try later.")


async def _health(_: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _read_message(request: Request) -> Message | ErrorReply:
    body = bytearray()
    async for piece in request.stream():  # An oversized body is read to its end, or the client would miss the error.
        if len(body) <= MAX_LINE:
            body += piece
    if request.method != "POST":
        return {}
    return too_long(body) if len(body) > MAX_LINE else parse(body)


async def _pass_to_sdk(remote: RemoteConnection, request: Request, message: Message) -> Response:
    server, header = remote.http, request.headers.get
    connection, session = header(CONNECTION_ID_HEADER, ""), header(SESSION_ID_HEADER)
    if request.method == "POST":
        kind, message = header("content-type"), route_to_session(message, session)
        return await server.handle_post(message, content_type=kind, connection_id=connection, session_id=session)
    if request.method == "DELETE":
        return await server.handle_delete(connection_id=connection)
    if request.method != "GET" or not any(kind in header("accept", "") for kind in (CONTENT_TYPE_SSE, "*/*")):
        return error_response(406, f"Open a stream with GET and Accept: {CONTENT_TYPE_SSE}.")
    if session:
        remote.open_session_stream(session)
    return server.validate_stream(connection_id=connection, session_id=session) or StreamingResponse(
        remote.event_stream(connection, session),
        headers={"Cache-Control": "no-cache"},
        media_type=CONTENT_TYPE_SSE,
    )
