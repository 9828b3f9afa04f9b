"""Receives the relay's calls for one command. The command can send anything, so nothing here is trusted."""

import asyncio
import json
import logging
import os
import secrets
import socket
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ....tools.workspace.sandbox import SandboxedCommand
from ....tools.workspace.sandbox.layout import PathAccess
from .programs import Programs

MAX_CALLS = 16  # At once, for one command.
MAX_REQUEST_BYTES = 8 * 2**20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    arguments: list[str]
    cwd: Path
    variables: dict[str, str]  # The caller's GIT_ variables.
    streams: list[int]  # Its stdin, stdout and stderr.
    back: int  # A socket on which it takes the programs that git wants to start.


@dataclass(frozen=True)
class Exit:
    code: int
    error: str = ""


Handler = Callable[[Request], Coroutine[None, None, Exit | None]]  # With None, the caller becomes plain git.


@asynccontextmanager
async def serving(command: SandboxedCommand, programs: Programs, handle: Handler) -> AsyncGenerator[None]:
    """The relay uses a socket that it inherits. If a parent has closed that, it tries a socket file."""
    server, path = _Server(handle), command.sandbox.scratch.temp / f"git-{secrets.token_hex(4)}"
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.socket(socket.AF_UNIX) as listener:
        server.start(server.take_channels(ours))
        with suppress(OSError):  # The path may be too long for a socket.
            listener.bind(str(path))
            listener.listen()
            server.start(server.accept_channels(listener))
        command.layout[programs.folder] = PathAccess.READ
        command.descriptors.append(shared := theirs.fileno())
        command.environment["PATH"] = f"{programs.folder / 'bin'}{os.pathsep}{command.environment.get('PATH', '')}"
        command.environment["GALLEY_GIT_RELAY"] = f"{shared} {os.fstat(shared).st_ino} {server.token} {path}"
        try:
            yield
        finally:
            await server.stop()
            with suppress(OSError):
                path.unlink()


class _Server:
    def __init__(self, handle: Handler) -> None:
        self.token = secrets.token_hex(16)  # The session's other commands can reach the socket file too.
        self._handle = handle
        self._tasks: set[asyncio.Task[None]] = set()
        self._calls = 0

    def start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.remove)
        return task

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def take_channels(self, shared: socket.socket) -> None:
        while (descriptors := await _receive_descriptors(shared, 1)) is not None:
            for descriptor in descriptors:
                try:
                    channel = socket.socket(fileno=descriptor)
                except OSError:
                    os.close(descriptor)
                    continue
                channel.setblocking(False)
                with suppress(OSError):
                    channel.send(b".")  # The receipt.
                self._begin(channel)

    async def accept_channels(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        while True:
            self._begin((await asyncio.get_running_loop().sock_accept(listener))[0])

    def _begin(self, channel: socket.socket) -> None:
        def end(_: object) -> None:
            self._calls -= 1
            channel.close()

        if self._calls >= MAX_CALLS:
            channel.close()
        else:
            self._calls += 1
            self.start(self._serve(channel)).add_done_callback(end)

    async def _serve(self, channel: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with ExitStack() as held, suppress(OSError, ValueError, RecursionError):
            descriptors = await _receive_descriptors(channel, 4) or []
            for descriptor in descriptors:
                held.callback(os.close, descriptor)
            request = self._parse(await _receive_line(channel), descriptors)
            call, hang_up = asyncio.create_task(self._handle(request)), asyncio.create_task(loop.sock_recv(channel, 1))
            try:
                await asyncio.wait([call, hang_up], return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in (call, hang_up):
                    task.cancel()
                await asyncio.gather(call, hang_up, return_exceptions=True)
            if not call.cancelled():
                await loop.sock_sendall(channel, json.dumps(_answer(call)).encode() + b"\n")

    def _parse(self, line: bytes, descriptors: list[int]) -> Request:
        fields = json.loads(line)
        match fields, descriptors:
            case {"token": self.token, "arguments": list(), "cwd": str(cwd), "variables": dict()}, [_, _, _, back]:
                variables = {str(name): str(value) for name, value in fields["variables"].items()}
                return Request([*map(str, fields["arguments"])], Path("/", cwd), variables, descriptors[:3], back)
            case _:
                raise ValueError("This is not a request of this command's relay.")


def _answer(call: asyncio.Task[Exit | None]) -> object:
    if not (error := call.exception()):
        return vars(result) if (result := call.result()) else "plain"
    if not isinstance(error, OSError | ValueError):
        logger.error("A relayed git call failed", exc_info=error)
    return vars(Exit(128, f"Galley could not run git: {error}"))


async def _receive_descriptors(channel: socket.socket, most: int) -> list[int] | None:
    """Those that come with the next byte. None at the end of the input."""
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    channel.setblocking(False)
    loop.add_reader(channel, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(channel)
    data, descriptors, *_ = socket.recv_fds(channel, 1, most, socket.MSG_DONTWAIT)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors if data else None


async def _receive_line(channel: socket.socket) -> bytes:
    line = bytearray()
    while not line.endswith(b"\n"):
        if len(line) > MAX_REQUEST_BYTES or not (piece := await asyncio.get_running_loop().sock_recv(channel, 2**16)):
            raise ValueError("The request is too long, or was cut short.")
        line += piece
    return bytes(line)
