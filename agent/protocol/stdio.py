"""The SDK's transport seam, on two files. It uses threads, which work on pipes, terminals and plain files alike."""

import asyncio
import os
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from ..base import jsonl
from ..diagnostics import log_message
from .lines import Debts, Message, Refusal, read_messages

READ_AHEAD = 2  # messages
WRITE_AHEAD = 64 << 10  # bytes of notifications


class StdioTransport:
    def __init__(self, source: BinaryIO, sink: int) -> None:
        self.ended = asyncio.Event()  # no more will come, or nobody is listening
        self._loop = asyncio.get_running_loop()
        self._sink = sink
        self._writer = ThreadPoolExecutor(1)
        self._outbox = deque[bytes]()
        self._batch = self._writer.submit(self._write_waiting)  # the latest, which takes all that is in the outbox
        self._ahead = 0
        self._inbox = asyncio.Queue[Message | Refusal | None]()
        self._room = threading.Semaphore(READ_AHEAD)
        self._debts = Debts()
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    async def receive(self) -> Message | None:
        while (message := await self._inbox.get()) is not None:
            self._room.release()
            if not isinstance(message, Refusal):
                log_message("received", message)
                self._debts.received(message)
                return message
            await self._write(message.message)
        self.ended.set()
        # The SDK drops the replies that are still owed once it hears of the end, so it never does.
        return await self._loop.create_future()

    async def send(self, message: Message) -> None:
        await self._write(message)
        self._debts.sent(message)

    async def answered(self) -> None:
        """Wait until every request that came in has had its reply."""
        await self._debts.settled()

    async def close(self) -> None:
        self._writer.shutdown(wait=False)
        await self._written()

    async def _write(self, message: Message) -> None:
        """A notification is not waited for, so that those which follow it can share its write."""
        log_message("sent", message)
        self._outbox.append(line := jsonl.to_line(jsonl.to_text(message)))
        if self._batch.running() or self._batch.done():
            self._batch = self._writer.submit(self._write_waiting)
        self._ahead += len(line)
        if "id" in message or self._ahead > WRITE_AHEAD:
            await self._written()

    async def _written(self) -> None:
        self._ahead = 0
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
                self._room.acquire()
        finally:
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._inbox.put_nowait, None)
