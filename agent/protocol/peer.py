"""One connection, on any transport."""

import asyncio
from typing import Any, Protocol

from acp.connection import Connection

from ..config.load import load_settings
from ..config.models import Models
from ..wiring import Wiring
from .dispatch import Dispatcher
from .extensions import Extensions
from .lines import Message
from .v1.agent import Agent
from .v1.auth import Auth
from .v1.client import Client
from .v1.feature import Feature
from .v1.providers import Providers


class Transport(Protocol):
    async def send(self, message: Message) -> None: ...

    async def receive(self) -> Message | None: ...

    async def close(self) -> None: ...


class Service:
    """What all the connections of a process share."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.manager = wiring.manager()

    def models(self) -> Models:
        """As the user has them outside any project."""
        wiring = self.wiring
        return Models(wiring.settings or load_settings(wiring.flags), wiring.secrets, wiring.keys)

    def features(self, client: Client) -> list[Feature]:
        keys = self.wiring.keys
        return [Auth(self.models, keys), Providers(self.models, keys), Extensions(self.wiring, self.models, client)]


class Peer:
    def __init__(self, service: Service, transport: Transport, *, may_drop: bool = False) -> None:
        """`may_drop` is for a client that can come back, and so need not be waited for."""
        self._service = service
        self._connection = Connection(self._handle, transport, listening=False)
        self._drop = self._close_soon if may_drop else None
        self._closing: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._dispatcher = Dispatcher()

    async def listen(self) -> None:
        """Until the input ends."""
        await self._connection.main_loop()

    async def close(self) -> None:
        if self._client:
            if not self._drop:
                await self._client.hear_out()
            self._client.leave()
        await self._connection.close()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        self._client = self._client or self._greet(params if method == "initialize" else None)
        return await self._dispatcher(method, params, is_notification)

    def _greet(self, hello: object) -> Client:
        """The first message decides which version is spoken."""
        new_client, new_agent = _version_for(hello)
        client = new_client(self._service.manager, self._connection, self._drop)
        new_agent(client, self._service.features(client)).serve(self._dispatcher)
        return client

    def _close_soon(self) -> None:
        self._closing = self._closing or asyncio.create_task(self.close())


def _version_for(hello: object) -> tuple[type[Client], type[Agent]]:
    """The shape counts as well as the number, since some clients of version 1 ask for a higher one."""
    match hello:
        case {"protocolVersion": int(wanted), "info": dict()} if wanted >= 2:
            from .v2 import agent, link

            return link.Client, agent.Agent
        case _:
            return Client, Agent
