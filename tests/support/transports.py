"""The real `galley serve`, and the ways to reach it."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager, suppress
from tempfile import TemporaryFile

import httpx2
from acp.http.client import create_http_stream
from websockets import ConnectionClosed
from websockets.asyncio.client import connect

from .editor import PATIENCE, Editor
from .galley import GALLEY, KEY, LINE_LIMIT


@contextmanager
def served(home, *flags):
    """Gives the address that the server prints. It has to stop cleanly, and with no traceback on the way."""
    command = [GALLEY, "serve", "--port", "0", *flags]
    # A server that several tests share starts before the fixture that hides the user's settings.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GALLEY_")}
    env |= {"GALLEY_HOME": str(home), "MOCK_KEY": KEY, "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
    with TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log, text=True)
        try:
            address = process.stdout.readline().strip()
            assert address, "The server did not start."
            yield address
            process.terminate()
            process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
            process.communicate()
            log.seek(0)
            print(stderr := log.read(), end="", file=sys.stderr)
    assert process.returncode == 0
    assert "traceback" not in stderr.lower()


class WebSocket:
    async def open(self, address, **options):
        self._socket = await connect(address, proxy=None, max_size=None, open_timeout=PATIENCE, **options)

    async def send(self, message):
        await self.send_text(json.dumps(message))

    async def send_text(self, text):
        await self._socket.send(text)

    async def receive(self):
        with suppress(ConnectionClosed):
            return json.loads(await self._socket.recv())

    def pause_reading(self):
        self._socket.transport.pause_reading()

    def resume_reading(self):
        self._socket.transport.resume_reading()

    async def close(self):
        await self._socket.close()

    async def drop(self):
        """With no closing handshake, as when a network fails."""
        self._socket.transport.abort()


class StreamableHttp:
    """The Python SDK's client, with the token as a bearer header."""

    async def open(self, address):
        url, _, token = address.replace("ws", "http", 1).partition("?token=")
        self._client = httpx2.AsyncClient(timeout=None, trust_env=False, verify=False)  # Certificates load slowly.
        self._stream = create_http_stream(url, client=self._client, headers={"Authorization": f"Bearer {token}"})
        self.send, self.receive = self._stream.send, self._stream.receive

    async def send_text(self, text):
        await self.send(json.loads(text))

    async def close(self):
        await self._stream.close()
        await self._client.aclose()

    async def drop(self):
        """With no DELETE, which a closed client cannot send."""
        await self._client.aclose()
        await self._stream.close()


WIRES = {"websocket": WebSocket, "http": StreamableHttp}


class RemoteEditor(Editor):
    """An editor on an open wire. `leave` is the wire's `drop` or its `close`."""

    def __init__(self, wire, project, leave):
        self.wire, self._leave = wire, leave
        self._incoming, self._outgoing = asyncio.StreamReader(LINE_LIMIT), asyncio.Queue()
        super().__init__(self._incoming, None, project)
        self._pumps = [asyncio.create_task(self._receive_all()), asyncio.create_task(self._send_all())]

    def write(self, line):
        self._outgoing.put_nowait(line)

    async def vanish(self, *turns):
        """Cancel these tasks, and leave. Any other open request fails with an EOFError."""
        for task in (*turns, *self._pumps):
            task.cancel()
        await self._leave()
        self._incoming.feed_eof()
        await asyncio.wait_for(self._reading, PATIENCE)

    async def _receive_all(self):
        while message := await self.wire.receive():
            self._incoming.feed_data(json.dumps(message).encode() + b"\n")
        self._incoming.feed_eof()

    async def _send_all(self):
        try:
            while True:
                await self.wire.send_text(await self._outgoing.get())
        except Exception as error:
            self._incoming.set_exception(error)


@asynccontextmanager
async def connected(transport, address, project):
    """An editor on one of the `WIRES`. It leaves by dropping its connection."""
    await (wire := WIRES[transport]()).open(address)
    editor = RemoteEditor(wire, project, wire.drop)
    try:
        yield editor
    finally:
        await editor.vanish()
