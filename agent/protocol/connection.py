"""One JSON-RPC connection, on any transport. It chooses the version of ACP, and routes each request to its handler.

The SDK's own router is not used. It spreads a request's `_meta` over the handler's arguments, where it can replace
them, and it cannot serve methods that older editors still call.
"""

import asyncio
from pkgutil import resolve_name
from typing import Any, Protocol, get_type_hints

from acp import RequestError
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from ...providers.errors import ModelError
from ..base.errors import GalleyError
from ..sessions.manager import SessionManager
from ..sessions.methods import Reply
from ..wiring import Wiring
from . import Message, extensions, v1
from .backlog import Backlog
from .client import Client
from .content import request_error
from .link import Drop
from .methods import Handlers

# The answer to one of these holds a whole session, so only a few are prepared at once, and only while there is room.
LARGE_ANSWERS = ("_galley/session/export", "session/load", "session/resume")
MAX_LARGE_ANSWERS = 4


class Transport(Protocol):
    backlog: Backlog
    is_remote: bool  # The client is on another machine, as far as can be told.

    async def send(self, message: Message) -> None: ...

    async def receive(self) -> Message | None: ...

    async def close(self) -> None: ...


class ClientConnection:
    def __init__(self, wiring: Wiring, manager: SessionManager, transport: Transport, drop: Drop) -> None:
        """`drop` disconnects a client that is too far behind a session. It is None if the client cannot reconnect."""
        self._wiring, self._manager = wiring, manager
        self._rpc = Connection(self._handle, transport, listening=False)
        self._drop = drop
        self._backlog, self._is_remote = transport.backlog, transport.is_remote
        self._large_answers = asyncio.Semaphore(MAX_LARGE_ANSWERS)
        self._client: Client | None = None
        self._handlers: Handlers = {}

    async def listen(self) -> None:
        """Serve requests until the input ends."""
        await self._rpc.main_loop()

    async def close(self) -> None:
        if self._client:
            if not self._drop:
                await self._client.flush_closed()
            self._client.disconnect()
        await self._rpc.close()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        if self._client is None:  # The first message decides which version is spoken.
            if method == "initialize" and _asks_for_v2(params):
                from . import v2 as version
            else:
                version = v1
            self._client = Client(self._wiring, self._manager, self._rpc, version.Forms, self._drop, self._is_remote)
            self._handlers = version.METHODS
        try:
            return await self._dispatch(self._client, method, {} if params is None else params)
        except RequestError:
            if is_notification:
                return None
            raise

    async def _dispatch(self, client: Client, method: str, params: Any) -> Message:
        if (handler := self._handlers.get(method) or extensions.handlers(self._wiring).get(method)) is None:
            raise RequestError(-32601, f"Galley has no method {method[:100]}.")
        function = resolve_name(handler) if isinstance(handler, str) else handler
        request = _validate(method, get_type_hints(function)["request"], params)
        try:
            if method not in LARGE_ANSWERS:
                return _as_json(await function(client, request))
            async with self._large_answers:
                await self._backlog.wait_for_room()
                return _as_json(await function(client, request))
        except ConnectionError:
            raise RequestError.request_cancelled() from None
        except (GalleyError, ModelError) as error:
            raise request_error(error) from error


def _as_json(result: Message | Reply) -> Message:
    return result.model_dump(mode="json") if isinstance(result, Reply) else result


def _asks_for_v2(params: object) -> bool:
    """Some clients of version 1 ask for a higher number, so this also looks for `info`, which only version 2 has."""
    match params:
        case {"protocolVersion": int(wanted), "info": dict()}:
            return wanted >= 2
        case _:
            return False


def _validate(method: str, model: type[BaseModel], params: Any) -> BaseModel:
    try:
        return model.model_validate(params)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, item['loc'])) or 'params'}: {item['msg']}" for item in error.errors()[:3])
        raise RequestError(-32602, f"Wrong parameters for {method}. {'; '.join(problems)[:1000]}") from None
