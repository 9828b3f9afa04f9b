"""Reads a stream in batches of what has arrived, and ends one that is silent or that makes no progress."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from typing import Protocol, TypeVar, cast

import httpx2

from ..http import failures
from ..model import Endpoint

T = TypeVar("T")

# Pings alone keep a stream alive for this many times the limit on silence, since a model may reason without a word.
PING_FACTOR = 10


class Progress(Protocol):
    """How far a reply has come."""

    begun: bool
    additions: int


def silence_setting(reply: Progress) -> str:
    """The name of the setting that says how long the server may now be silent."""
    return "idle_timeout" if reply.begun else "first_token_timeout"


class TimedBody(httpx2.AsyncByteStream):
    """A response's body. It raises TimeoutError if the server is silent, and ModelError if it sends only pings."""

    def __init__(self, response: httpx2.Response, endpoint: Endpoint, reply: Progress) -> None:
        self._body = cast(httpx2.AsyncByteStream, response.stream)
        self._batches = batched(self._body)
        self._endpoint = endpoint
        self._reply = reply
        # Some servers omit the blank line that ends the last event, so one is added, unless the body is compressed.
        self._ending = b"" if "content-encoding" in response.headers else b"\n\n"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        additions, last_added = 0, time.monotonic()
        while True:
            setting = silence_setting(self._reply)
            silence: float = getattr(self._endpoint, setting)
            if self._reply.additions > additions:
                additions, last_added = self._reply.additions, time.monotonic()
            elif time.monotonic() - last_added > PING_FACTOR * silence:
                raise failures.from_stall(self._endpoint, setting, PING_FACTOR * silence)
            async with asyncio.timeout(silence):
                chunks = await anext(self._batches, None)
            if chunks is None:
                yield self._ending
                return
            yield b"".join(chunks)

    async def aclose(self) -> None:
        await self._batches.aclose()
        await self._body.aclose()


async def batched(source: AsyncIterable[T]) -> AsyncGenerator[list[T]]:
    """Yield all items that have already arrived as one list, which is far cheaper than yielding them one by one."""
    waiting: list[T] = []
    wake_up = asyncio.Event()

    async def read() -> None:
        async for item in source:
            waiting.append(item)
            wake_up.set()

    reading = asyncio.create_task(read())
    reading.add_done_callback(lambda _: wake_up.set())
    try:
        while waiting or not reading.done():
            await wake_up.wait()
            wake_up.clear()
            if batch := waiting.copy():
                waiting.clear()
                yield batch
        reading.result()
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
