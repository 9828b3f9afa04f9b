"""Runs a child process so that it cannot hang Galley, and ends it together with the processes that it started."""

import asyncio
import errno
import subprocess
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from .base import Pipes, Process
from .process_group import EXIT_TIMEOUT, LEADER_OPTIONS, ProcessGroup

MAX_QUEUED_CHUNKS = 4  # If this much output is unread, reading pauses, and the child blocks once its pipe is full.
DRAIN_TIMEOUT = 0.2  # seconds to keep reading after the child exits, if a descendant still holds the pipe open
TOO_LONG = "The command is too long for the system. Write it to a file, and run that."

Result = TypeVar("Result")


@asynccontextmanager
async def spawn(
    program: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    *,
    stderr: int = subprocess.STDOUT,
    descriptors: Sequence[int] = (),
    on_leftovers: Callable[[], None] | None = None,
    pipes: Pipes | None = None,
) -> AsyncGenerator[Process]:
    """Start a program with no terminal, and with no input unless it has `pipes`.

    `on_leftovers` is called if the program has exited by itself, and processes that it started have to be ended.
    """
    child = _Child(pipes)
    # The start is shielded, because cancelling it half way would lose track of a process that already runs.
    starting = asyncio.create_task(child.start(program, cwd=cwd, env=environment, stderr=stderr, pass_fds=descriptors))
    try:
        await asyncio.shield(starting)
        yield child
    finally:
        await uninterrupted(child.end(starting, on_leftovers))


async def wait_despite_cancel(task: asyncio.Task[Result]) -> Result:
    """Wait for a task to finish. If the caller is cancelled meanwhile, the cancel is raised only after that."""
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise


async def uninterrupted(work: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine to its end. If the caller is cancelled meanwhile, the cancel is raised only after that."""
    return await wait_despite_cancel(asyncio.create_task(work))


@asynccontextmanager
async def in_background(work: Coroutine[Any, Any, None]) -> AsyncGenerator[None]:
    """Run a coroutine while the context lasts. Leaving it cancels the coroutine, and waits for its end."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class _Child(asyncio.SubprocessProtocol):
    """Used in place of asyncio's Process, whose `wait` does not return while any descendant holds the pipe open."""

    def __init__(self, pipes: Pipes | None) -> None:
        self._pipes = pipes
        self._chunks = asyncio.Queue[bytes]()
        self._exited = asyncio.Event()
        self._group: ProcessGroup | None = None

    async def start(self, program: Sequence[str], **options: Any) -> None:
        loop = asyncio.get_running_loop()
        options |= LEADER_OPTIONS | {"stdin": subprocess.DEVNULL}
        if self._pipes:
            options |= {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        try:
            await loop.subprocess_exec(lambda: self, *program, **options)
        except ValueError as error:
            raise OSError(f"A command cannot hold this character ({error}). Write it as an escape.") from error
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise OSError(TOO_LONG) from error
            raise
        try:
            self._group = ProcessGroup(self._transport.get_pid())
        except OSError:
            self._transport.close()
            raise

    async def read(self) -> bytes:
        self._pipe.resume_reading()
        chunk = await self._chunks.get()
        if not chunk:
            self._chunks.put_nowait(chunk)  # Every later read must see the end of the output too.
        return chunk

    async def wait(self) -> int:
        await self._exited.wait()
        code = cast(int, self._transport.get_returncode())
        return code if code >= 0 else 128 - code

    async def end(self, starting: asyncio.Task[None], on_leftovers: Callable[[], None] | None) -> None:
        await asyncio.wait([starting])
        if starting.exception() or not self._group:
            return
        try:
            if on_leftovers and self._exited.is_set() and await self._group.has_leftovers():
                on_leftovers()
            await self._group.end()
            await asyncio.wait([asyncio.create_task(self.wait())], timeout=EXIT_TIMEOUT)
        finally:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._pipe = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))
        if self._pipes:
            self._pipes.stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self._pipes and fd == 2:
            self._pipes.on_stderr(data)
            return
        self._chunks.put_nowait(data)
        if self._chunks.qsize() >= MAX_QUEUED_CHUNKS:
            self._pipe.pause_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 or not self._pipes:
            self._chunks.put_nowait(b"")

    def process_exited(self) -> None:
        self._exited.set()
        # asyncio empties the pipe in one read, so even a slow reader gets all that the child wrote before it closes.
        self._pipe.resume_reading()
        asyncio.get_running_loop().call_later(DRAIN_TIMEOUT, self._pipe.close)
