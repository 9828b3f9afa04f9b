"""Reads a stream in batches of what has arrived, and ends one that is silent or that makes no progress."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar, cast

import httpx2

from ..http import failures
from ..model import Endpoint
from .quirks import Quirks

T = TypeVar("T")

# Pings alone keep a stream alive for this many times the limit on silence, since a model may reason without a word.
PING_FACTOR = 10
MAX_SILENCE_FACTOR = 8
DEFAULTS = Endpoint("", "")


class ArrivingReply(Protocol):
    """How far a reply has come."""

    begun: bool
    additions: int


@dataclass(frozen=True, slots=True)
class Timeouts:
    """The seconds for which a server may be silent, before the model's first word and after it."""

    first_token: float
    idle: float

    @classmethod
    def of(cls, endpoint: Endpoint, quirks: Quirks) -> "Timeouts":
        """A server that holds a call back is silent while the model writes it, so it gets longer than the defaults."""
        first_token, idle = endpoint.first_token_timeout, endpoint.idle_timeout
        if quirks.holds_calls and idle == DEFAULTS.idle_timeout:
            idle = max(idle, first_token) * quirks.silence_factor
        if quirks.holds_calls and first_token == DEFAULTS.first_token_timeout:
            first_token *= quirks.silence_factor
        return cls(first_token, idle)

    def limit(self, reply: ArrivingReply) -> tuple[str, float]:
        """The name of the setting that now applies, and its seconds."""
        return ("idle_timeout", self.idle) if reply.begun else ("first_token_timeout", self.first_token)


def after_silence(quirks: Quirks, reply: ArrivingReply) -> Quirks:
    """The silence may have been a long call, which the model would write again, so the next try waits longer."""
    if quirks.holds_calls:
        return replace(quirks, silence_factor=min(2 * quirks.silence_factor, MAX_SILENCE_FACTOR))
    return replace(quirks, holds_calls=reply.begun)


class TimedBody(httpx2.AsyncByteStream):
    """A response's body. It raises TimeoutError if the server is silent, and ModelError if it sends only pings."""

    def __init__(self, response: httpx2.Response, endpoint: Endpoint, timeouts: Timeouts, reply: ArrivingReply) -> None:
        self._body = cast(httpx2.AsyncByteStream, response.stream)
        self._batches = batched(self._body)
        self._endpoint = endpoint
        self._timeouts = timeouts
        self._reply = reply
        # Some servers omit the blank line that ends the last event, so one is added, unless the body is compressed.
        self._ending = b"" if "content-encoding" in response.headers else b"\n\n"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        additions, last_added = 0, time.monotonic()
        while True:
            setting, silence = self._timeouts.limit(self._reply)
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
