"""Serves ACP on stdin and stdout."""

import asyncio
import os
import select
import stat
import sys
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

from ...base import jsonl
from ...base.signals import on_stop_signal
from ...diagnostics import log_message
from ...wiring import Wiring
from .. import Message
from ..backlog import Backlog
from ..connection import ClientConnection
from .lines import ErrorReply, read_messages
from .pending import PendingRequests

READ_AHEAD = 2  # Messages that may be read before the SDK has taken them.
WRITE_AHEAD = 64 << 10  # Bytes of notifications that may be queued before their sender has to wait.


async def serve_stdio(wiring: Wiring, source: BinaryIO, sink: int) -> None:
    """Serve until the input ends or a stop signal comes. Then end every turn, and answer every open request."""
    manager, transport = wiring.manager(), StdioTransport(source, sink)
    connection = ClientConnection(wiring, manager, transport, drop=None)
    listening = asyncio.create_task(connection.listen())
    listening.add_done_callback(lambda _: transport.ended.set())
    try:
        with on_stop_signal(transport.ended.set):
            await transport.ended.wait()
            await asyncio.sleep(0)  # Lets the handlers of the last requests start, so that their turns end too.
            await manager.close()
            await transport.pending.wait_until_answered()
    finally:
        listening.cancel()
        await connection.close()


class StdioTransport:
    """Reads and writes in threads, which unlike asyncio's streams work on pipes, terminals and plain files alike."""

    def __init__(self, source: BinaryIO, sink: int) -> None:
        self.ended = asyncio.Event()  # Set when the input has ended, or the output can no longer be written.
        self.pending = PendingRequests()
        self.backlog, self.is_remote = Backlog(), False
        self._loop = asyncio.get_running_loop()
        self._sink, self._is_pipe = sink, _is_pipe(sink)
        self._writer = ThreadPoolExecutor(1)
        self._outbox = deque[bytes]()
        self._batch = self._writer.submit(self._write_waiting)  # The latest write, which will empty the outbox.
        self._queued_bytes = 0
        self._inbox = asyncio.Queue[Message | ErrorReply | None]()
        self._inbox_slots = threading.Semaphore(READ_AHEAD)
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    async def receive(self) -> Message | None:
        while (message := await self._inbox.get()) is not None:
            await self.backlog.wait_for_room()
            self._inbox_slots.release()
            if not isinstance(message, ErrorReply):
                log_message("received", message)
                self.pending.received(message)
                return message
            await self._write(message.message)
        self.ended.set()
        # Never return. Told that the input has ended, the SDK would drop the replies that it has yet to send.
        return await self._loop.create_future()

    async def send(self, message: Message) -> None:
        await self._write(message)
        self.pending.sent(message)

    async def close(self) -> None:
        self._writer.shutdown(wait=False)
        await self._flush()

    async def _write(self, message: Message) -> None:
        """Does not wait for a notification to be written, so that several in a row can share one system call."""
        log_message("sent", message)
        line = jsonl.to_line(jsonl.to_text(message))
        if rest := _write_what_fits(self._sink, line) if self._is_pipe and self._batch.done() else line:
            self._outbox.append(rest)
            if self._batch.running() or self._batch.done():
                self._batch = self._writer.submit(self._write_waiting)
        self._queued_bytes += len(line)
        if "id" in message or self._queued_bytes > WRITE_AHEAD:
            with self.backlog.holding(len(line)):
                await self._flush()

    async def _flush(self) -> None:
        self._queued_bytes = 0
        await asyncio.shield(asyncio.wrap_future(self._batch))

    def _write_waiting(self) -> None:
        rest = memoryview(b"".join([self._outbox.popleft() for _ in range(len(self._outbox))]))
        try:
            while rest:
                rest = rest[os.write(self._sink, rest) :]
        except OSError:
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self.ended.set)

    def _read(self, source: BinaryIO) -> None:
        try:
            for message in read_messages(source):
                self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)
                self._inbox_slots.acquire()
        finally:
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._inbox.put_nowait, None)


def _is_pipe(sink: int) -> bool:
    """A socket counts too, since that is what Node gives a child. Windows cannot tell whether a pipe has room."""
    return sys.platform != "win32" and stat.S_IFMT(os.fstat(sink).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)


def _write_what_fits(pipe: int, line: bytes) -> bytes:
    """Write as much as needs no waiting, which is cheaper than waking the thread, and return the rest."""
    written = 0
    with suppress(OSError, ValueError):  # The thread then gets the rest, and reports a lasting failure.
        # A pipe that is ready takes PIPE_BUF bytes at once.
        while written < min(len(line), WRITE_AHEAD) and select.select([], [pipe], [], 0)[1]:
            written += os.write(pipe, line[written : written + select.PIPE_BUF])
    return line[written:]
