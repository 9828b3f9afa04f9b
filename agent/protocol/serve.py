"""Serves ACP on a pair of files until the input ends or a signal comes."""

import asyncio
from typing import BinaryIO

from ..base.signals import on_stop_signal
from ..wiring import Wiring
from .peer import Peer, Service
from .stdio import StdioTransport


async def serve_stdio(wiring: Wiring, source: BinaryIO, sink: int) -> None:
    service, transport = Service(wiring), StdioTransport(source, sink)
    peer = Peer(service, transport)
    listening = asyncio.create_task(peer.listen())
    listening.add_done_callback(lambda _: transport.ended.set())
    try:
        with on_stop_signal(transport.ended.set):
            await transport.ended.wait()
            await asyncio.sleep(0)  # Lets the handlers of the last requests start, so that their turns end too.
            await service.manager.close()
            await transport.answered()
    finally:
        listening.cancel()
        await peer.close()
