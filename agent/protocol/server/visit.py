"""One client's stay, over WebSocket or HTTP."""

import asyncio
import json
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any

from acp.experimental.negotiation import AgentProtocolRouter
from starlette.websockets import WebSocketDisconnect

from ...base import jsonl
from ...diagnostics import log_message
from ..lines import Debts, Message
from ..peer import Peer, Service, Transport
from .sockets import Wire
from .streams import undisguised

MAX_UNANSWERED = 4096  # requests; only a client that does not read its replies has so many
FAREWELL = 1  # seconds in which a client can read what is left


class Visit(AgentProtocolRouter):
    """To the SDK it is the router of one connection, and to the peer it is the transport."""

    def __init__(self, service: Service, on_end: Callable[[], object]) -> None:
        self.peer = Peer(service, self, may_drop=True)
        self.debts = Debts()
        self._on_end = on_end
        self.transport: Transport | None = None
        self._listening: asyncio.Task[None] | None = None
        self._is_over = False
        self._last_request = time.monotonic()
        self._requests: list[tuple[Wire | None, bool]] = []

    def connect(self, input_stream: Any, output_stream: Any = None, **options: Any) -> Any:
        self.transport = input_stream
        if options.get("listening", True):
            self._listening = asyncio.create_task(self.peer.listen())
        return self.peer

    @contextmanager
    def request(self, wire: Wire | None, *, is_pinged: bool = False) -> Generator[None]:
        """An open request is a sign of life, unless its client is pinged and so has to give better ones."""
        self._requests.append((wire, is_pinged))
        try:
            yield
        finally:
            self._requests.remove((wire, is_pinged))
            self._last_request = time.monotonic()

    @property
    def silence(self) -> float:
        now = time.monotonic()
        signs = [wire.last_heard if wire and is_pinged else now for wire, is_pinged in self._requests]
        return now - max([self._last_request, *signs])

    async def receive(self) -> Message | None:
        while self.transport and (message := await self.transport.receive()) is not None:
            if self.debts.count >= MAX_UNANSWERED:
                await self.peer.close()
            if not self._is_over:
                message = undisguised(message)
                log_message("received", message)
                self.debts.received(message)
                return message
        return None

    async def send(self, message: Message) -> None:
        await self.write(message)
        self.debts.sent(message)

    async def write(self, message: Message) -> None:
        if self.transport and not self._is_over:
            with suppress(ConnectionError, WebSocketDisconnect):  # `receive` hears of the end too, and acts on it.
                await self.transport.send(json.loads(outgoing(message)))

    async def close(self) -> None:
        self._is_over = True
        self._on_end()
        asyncio.get_running_loop().call_later(FAREWELL, self._hang_up)
        if self.transport:
            with suppress(TimeoutError, WebSocketDisconnect):
                async with asyncio.timeout(FAREWELL):
                    await self.transport.close()

    def _hang_up(self) -> None:
        for wire, _ in self._requests:
            if wire:
                wire.cut()


def outgoing(message: Message) -> str:
    """Log a message, and give the text that stdio would carry."""
    log_message("sent", message)
    return jsonl.to_line(jsonl.to_text(message)).decode().rstrip()
