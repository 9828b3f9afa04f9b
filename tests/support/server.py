"""A `galley serve` that one test starts with its own flags, and clients that can stall or vanish."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from .galley import GALLEY
from .processes import until
from .transports import WIRES, RemoteEditor

TOKEN = "a-token-for-these-tests"
HELLO = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": 1}}


class Server:
    def __init__(self, project, stack):
        self.project, self.stack = project, stack
        self.stderr = project.parent / "stderr.txt"
        self.drops = []  # The lines of stderr that the test has expected.

    async def start(self, *flags, trust=True, command=(GALLEY,), **env):
        with self.stderr.open("wb") as stderr:
            options = {"stdout": subprocess.PIPE, "stderr": stderr, "env": os.environ | {"GALLEY_TOKEN": TOKEN} | env}
            self.process = await asyncio.create_subprocess_exec(*command, "serve", "--port", "0", *flags, **options)
        self.stack.push_async_callback(self.stop)
        self.url = (await self.process.stdout.readline()).decode().strip()
        self.http_url = "http" + self.url.removeprefix("ws")
        self.bare_url = self.http_url.partition("?")[0]
        self.http = await self.stack.enter_async_context(httpx.AsyncClient(verify=trust, http2=True, trust_env=False))

    async def stop(self):
        with suppress(ProcessLookupError):
            self.process.terminate()
        assert await self.process.wait() == 0, self.stderr.read_text()
        output = (await self.process.stdout.read(), sorted(self.stderr.read_text().splitlines()))
        assert output == (b"", sorted(self.drops)), output

    async def until_it_drops(self, client_and_reason):
        self.drops.append(line := f"galley: Dropped {client_and_reason}")
        await until(lambda: line in self.stderr.read_text())

    async def socket(self, url=None, **options):
        websocket = await connect(url or self.url, proxy=None, max_size=None, compression=None, **options)
        self.stack.callback(websocket.transport.abort)
        return websocket

    async def editor(self, transport="websocket", **options):
        """When it vanishes, an editor on a WebSocket drops its connection, and one on HTTP sends a DELETE."""
        wire, is_http = WIRES[transport](), transport == "http"
        await wire.open(self.url, **({} if is_http else {"compression": None, **options}))
        editor = RemoteEditor(wire, self.project, wire.close if is_http else wire.drop)
        self.stack.push_async_callback(editor.vanish)
        await editor.initialize()
        return editor

    async def working(self, transport="websocket"):
        editor = await self.editor(transport)
        await editor.new_session()
        return editor

    async def hello(self, url=None, **headers):
        return await self.http.post(url or self.http_url, json=HELLO, headers=headers)

    async def statuses(self, url, **headers):
        """What a WebSocket handshake and a POST get."""
        try:
            await self.socket("ws" + url.removeprefix("http"), additional_headers=headers)
            status = 101
        except InvalidStatus as error:
            status = error.response.status_code
        return status, (await self.hello(url, **headers)).status_code

    async def until_there_is_room(self, wanted=1):
        async with asyncio.timeout(20):
            while wanted:
                with suppress(InvalidStatus):
                    await self.socket()
                    wanted -= 1
                await asyncio.sleep(0.05)


async def status_of(editor, session):
    return (await editor.request("session/status", sessionId=session))["status"]


async def until_saved(editor, session):
    async with asyncio.timeout(20):
        while await status_of(editor, session) != "saved":
            await asyncio.sleep(0.05)


def serve_until_it_would_bind(*flags):
    """The process exits with 99 just before it would look up or bind an address."""
    watched = (
        "import os, sys; from galley.agent.cli.main import main;"
        "sys.addaudithook(lambda event, _: event in ('socket.bind', 'socket.getaddrinfo') and os._exit(99));"
        "sys.exit(main())"
    )
    return subprocess.run([sys.executable, "-c", watched, "serve", *flags], capture_output=True, text=True)
