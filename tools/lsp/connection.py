"""JSON-RPC with a server's process, through pygls, with limits on what the server can make Galley read and hold."""

import asyncio
import functools
import logging
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from lsprotocol.converters import get_converter
from pygls.client import JsonRPCClient
from pygls.io_ import run_async
from pygls.protocol import JsonRPCProtocol

from ..base import JsonObject, ToolError
from ..workspace.base import Pipes, Process
from ..workspace.process_group import EXIT_TIMEOUT

MAX_BYTES = 32 << 20  # in one message, in all of the output between two checks, and waiting in the server's input
MAX_LINES = 100_000  # of headers between two checks; a message has two or three
MAX_STDERR = 2000  # bytes that are kept, from the end
_NOT_LSP = "It sent something that is not a message of the Language Server Protocol."
_TOO_MUCH = "It floods Galley with output."

# pygls logs whole files and whatever a server sends. Galley would show its warnings to the user.
logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)

converter = functools.cache(get_converter)
converter()  # This takes a while, and the module is imported in a thread.


class _Protocol(JsonRPCProtocol):
    def structure_message(self, data: JsonObject) -> Any:
        """pygls takes a message with no parameters for a broken one."""
        has_method = "jsonrpc" in data and "method" in data
        return super().structure_message({"params": None} | data if has_method else data)


class Connection:
    """Start the server with `pipes`, and then call `listen`."""

    def __init__(self) -> None:
        self.pipes = Pipes(self._on_stderr)
        self._protocol = JsonRPCClient(_Protocol, converter).protocol
        self._protocol.set_writer(self)
        self._output = asyncio.StreamReader()
        self._stderr = b""
        self._bytes = self._lines = 0
        self._failure: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def on(self, method: str, handler: Callable[[Any], object]) -> None:
        self._protocol.fm.add_builtin_feature(method, handler)  # pyright: ignore[reportUnknownMemberType]

    def notify(self, method: str, params: JsonObject) -> None:
        self._protocol.notify(method, params)

    async def request(self, method: str, params: JsonObject) -> Any:
        return await self._protocol.send_request_async(method, params)

    def expect_output(self) -> None:
        """Begin a new count towards the limits."""
        self._bytes = self._lines = 0

    async def listen(self, process: Process) -> NoReturn:
        """Handle the server's messages. Raises a ToolError once it has ended or broken a limit."""
        tasks = [asyncio.create_task(self._receive(process)), asyncio.create_task(self._handle(process))]
        try:
            raise ToolError(await asyncio.shield(self._failure))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    # pygls reads and writes through the next four methods.

    async def readline(self) -> bytes:
        await asyncio.sleep(0)  # Otherwise a full buffer would keep the event loop to itself.
        self._lines += 1
        if self._lines > MAX_LINES:
            self._fail(_TOO_MUCH)
        return await self._output.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_BYTES:
            self._fail(f"It sent a message of over {MAX_BYTES >> 20} MiB.")
        return await self._output.readexactly(n)

    def write(self, data: bytes) -> None:
        if (stdin := self.pipes.stdin) and not stdin.is_closing():
            stdin.write(data)
            if stdin.get_write_buffer_size() > MAX_BYTES:
                self._fail("It does not read its input.")

    def close(self) -> None:
        """The pipes are closed with the process."""

    async def _receive(self, process: Process) -> None:
        while data := await process.read():
            self._count(data)
            self._output.feed_data(data)
        self._output.feed_eof()

    async def _handle(self, process: Process) -> None:
        try:
            await run_async(
                threading.Event(), self, self._protocol, error_handler=lambda _error, _kind: self._fail(_NOT_LSP)
            )
        except ValueError:
            self._fail(_NOT_LSP)
        except asyncio.IncompleteReadError:
            pass
        try:
            ending = f"It exited with code {await asyncio.wait_for(process.wait(), EXIT_TIMEOUT)}."
        except TimeoutError:
            ending = "It closed its output."
        self._fail(ending)

    @property
    def last_error_line(self) -> str:
        return self._stderr.decode(errors="replace").strip().rpartition("\n")[2]

    def _on_stderr(self, data: bytes) -> None:
        self._count(data)
        self._stderr = (self._stderr + data)[-MAX_STDERR:]

    def _count(self, data: bytes) -> None:
        self._bytes += len(data)
        if self._bytes > MAX_BYTES:
            self._fail(_TOO_MUCH)

    def _fail(self, reason: str) -> None:
        if not self._failure.done():
            self._failure.set_result(reason)
