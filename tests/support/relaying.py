"""A network between `galley acp --connect` and its server, which a test can break and mend."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit


class Network:
    def __init__(self, server):
        self._server = server
        self._writers = []
        self.is_up = True
        self.losing = set()  # "up" is from the relay to the server, and "down" is the other way.
        self.lost = b""

    async def open(self):
        self._listener = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.url = f"ws://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}/acp"

    def close(self):
        self.cut()
        self._listener.close()

    def cut(self):
        self.is_up = False
        while self._writers:
            self._writers.pop().transport.abort()

    def mend(self):
        self.is_up, self.losing = True, set()

    async def _join(self, from_relay, to_relay):
        with suppress(OSError):
            if self.is_up:
                from_server, to_server = await asyncio.open_connection("127.0.0.1", urlsplit(self._server.url).port)
                self._writers += to_relay, to_server
                await asyncio.gather(self._copy("up", from_relay, to_server), self._copy("down", from_server, to_relay))
        to_relay.transport.abort()

    async def _copy(self, way, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if way in self.losing:
                    self.lost += data
                else:
                    writer.write(data)
        writer.close()
