"""Runs a child process so that nothing it does can hang Galley or outlive its context."""

import asyncio
import errno
import os
import signal
import subprocess
import sys
import time
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from .base import Process

BACKLOG = 4  # pieces of output that may wait for a reader, before the child has to wait
LINGER = 0.2  # seconds for which output is read after the exit, if something that was left behind holds the pipe

Result = TypeVar("Result")


@asynccontextmanager
async def spawn(
    program: Sequence[str] | str,
    cwd: Path,
    environment: Mapping[str, str],
    *,
    stderr: int = subprocess.STDOUT,
    descriptors: Sequence[int] = (),
) -> AsyncGenerator[Process]:
    """Start a list of arguments, or a line for the platform's shell, with no terminal and no input."""
    child = _Child()
    # A start that is cancelled half way would lose track of a process that already runs.
    starting = asyncio.create_task(child.start(program, cwd=cwd, env=environment, stderr=stderr, pass_fds=descriptors))
    try:
        await asyncio.shield(starting)
        yield child
    finally:
        await wait_despite_cancel(asyncio.create_task(child.end(starting)))


async def wait_despite_cancel(task: asyncio.Task[Result]) -> Result:
    """Wait for a task to finish, and only then pass on a cancel that came meanwhile."""
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise


class _Child(asyncio.SubprocessProtocol):
    """asyncio's own Process will not do: its `wait` lasts for as long as any grandchild holds the pipe."""

    def __init__(self) -> None:
        self._pieces = asyncio.Queue[bytes]()
        self._exited = asyncio.Event()
        self._family: ProcessGroup | None = None

    async def start(self, program: Sequence[str] | str, **options: Any) -> None:
        loop = asyncio.get_running_loop()
        options |= {"stdin": subprocess.DEVNULL, "start_new_session": True}
        try:
            if isinstance(program, str):
                await loop.subprocess_shell(lambda: self, program, **options)
            else:
                await loop.subprocess_exec(lambda: self, *program, **options)
        except ValueError as error:
            raise OSError(f"A command cannot hold this character ({error}). Write it as an escape.") from error
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise OSError("The command is too long for the system. Write it to a file, and run that.") from error
            raise
        try:
            self._family = ProcessGroup(self._transport.get_pid())
        except OSError:
            self._transport.close()
            raise

    async def read(self) -> bytes:
        self._pipe.resume_reading()
        piece = await self._pieces.get()
        if not piece:
            self._pieces.put_nowait(piece)  # for the next read
        return piece

    async def wait(self) -> int:
        await self._exited.wait()
        code = cast(int, self._transport.get_returncode())
        return code if code >= 0 else 128 - code

    async def end(self, starting: asyncio.Task[None]) -> None:
        await asyncio.wait([starting])
        if starting.exception() or not self._family:
            return
        try:
            await self._family.end()
            await asyncio.wait([asyncio.create_task(self.wait())], timeout=GRACE)
        finally:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._pipe = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._pieces.put_nowait(data)
        if self._pieces.qsize() >= BACKLOG:
            self._pipe.pause_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._pieces.put_nowait(b"")

    def process_exited(self) -> None:
        self._exited.set()
        self._pipe.resume_reading()  # One read empties a pipe, so even a slow reader gets all that the child wrote.
        asyncio.get_running_loop().call_later(LINGER, self._pipe.close)


GRACE = 0.3  # seconds between TERM and KILL
POLL = 0.001


@contextmanager
def watcher(script: str, *arguments: str) -> Generator[None]:
    """Run a shell script if Galley dies within this context."""
    # Editors end Galley with SIGKILL. That closes the watcher's input, which only Galley holds.
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read _; {script}", "sh", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    ) as child:
        try:
            yield
        finally:
            child.kill()


if sys.platform == "win32":

    class ProcessGroup:
        def __init__(self, leader: int) -> None:
            self._leader = leader

        async def end(self) -> None:
            command = ["taskkill", "/F", "/T", "/PID", str(self._leader)]
            await asyncio.to_thread(subprocess.run, command, stdin=subprocess.DEVNULL, capture_output=True)

else:

    class ProcessGroup:
        def __init__(self, leader: int) -> None:
            self._leader = leader
            self._watching = ExitStack()
            self._watching.enter_context(watcher(f"kill -s KILL -- -{leader}; pkill -KILL -s {leader}"))

        async def end(self) -> None:
            """Ask them to end, then force them. A cancel only shortens the time in between."""
            with self._watching:
                try:
                    if self._signal(signal.SIGTERM) and self._signal(signal.SIGCONT):
                        await self._gone()
                finally:
                    forced = self._signal(signal.SIGKILL)
                if forced:
                    await self._gone()

        async def _gone(self) -> None:
            deadline = time.monotonic() + GRACE
            while self._signal(0) and time.monotonic() < deadline:
                await asyncio.sleep(POLL)

        def _signal(self, number: int) -> bool:
            """Whether anyone was there to get the signal."""
            delivered = False
            for group in self._groups():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)
                    delivered = True
            return delivered

        def _groups(self) -> set[int]:
            """Linux also shows the groups that `timeout` or `set -m` make, and which ones hold only zombies."""
            if sys.platform != "linux" or not Path("/proc/self/stat").exists():
                return {self._leader}
            groups: set[int] = set()
            for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (a Path for each is too slow)
                with suppress(OSError):
                    if os.getsid(int(name)) == self._leader:
                        status = Path("/proc", name, "stat").read_bytes()
                        state, _, group, session, *_ = status.rpartition(b")")[2].split()
                        # One that has been reaped meanwhile shows -1 as its session and its group.
                        if state != b"Z" and int(session) == self._leader:
                            groups.add(int(group))
            return groups
