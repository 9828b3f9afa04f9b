"""The provider of every dialect that answers with server-sent events: one reader, one clock, one way to fail."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, TypeVar, cast

import httpx2

from ..base import ModelEvent, ModelRequest, ReasoningDelta, TextDelta
from ..errors import ContextOverflowError, PassingError, RejectedError
from ..http import decode, failures, overlaid, well_formed
from ..http.transport import Transport
from ..messages import AssistantMessage, Finish, JsonObject, Opaque, Reasoning, Text, ToolCall, Usage
from ..model import Endpoint
from .adaptation import Refusal, drop_fields
from .quirks import Quirks, quirks_of
from .schemas import wire_name

Deltas = Sequence[TextDelta | ReasoningDelta]
Kind = Literal["text", "reasoning", "call"]

MAX_FIGURE = 10**12  # of tokens or dollars. What is past it, or NaN, would spoil a session's sums for good.


class ReportedError(Exception):
    """The stream holds an error. The argument is the vendor's account of it."""


@dataclass(slots=True)
class Draft:
    """A block that is still arriving."""

    kind: Kind
    name: str = ""
    vendor_id: str | None = None
    pieces: list[str] = field(default_factory=list[str])
    opaque: JsonObject = field(default_factory=JsonObject)

    def block(self, origin: str, names: Mapping[str, str]) -> Text | Reasoning | ToolCall:
        text = well_formed("".join(self.pieces))
        opaque = Opaque(origin, self.opaque) if self.opaque else None
        if self.kind == "call":
            vendor_id = str(self.vendor_id) if self.vendor_id else None
            return ToolCall(names.get(self.name) or well_formed(self.name), text, vendor_id=vendor_id, opaque=opaque)
        return Text(text, opaque) if self.kind == "text" else Reasoning(text, opaque)


class Reader(ABC):
    """Reads the events of one reply."""

    def __init__(self) -> None:
        self.drafts: dict[object, Draft] = {}
        self.finish: Finish | None = None  # set once the vendor has said why the reply ends
        self.usage: Usage | None = None
        self.begun = False  # the model has written something
        self.ended = False  # no more events will come

    @abstractmethod
    def read(self, event: JsonObject) -> Deltas:
        """Take in one event, and return what it adds for the user to see."""

    def extend(self, draft: Draft, piece: str | None) -> Deltas:
        if not piece:
            return ()
        self.begun = True
        draft.pieces.append(piece)
        shown = well_formed(piece)
        if draft.kind == "call":
            return ()
        return (TextDelta(shown) if draft.kind == "text" else ReasoningDelta(shown),)

    def message(self, request: ModelRequest) -> AssistantMessage:
        model, names = request.model, {wire_name(tool.name): tool.name for tool in request.tools}
        drafts = [draft for draft in self.drafts.values() if draft.pieces or draft.opaque or draft.kind == "call"]
        content = tuple(draft.block(model.origin, names) for draft in drafts)
        return AssistantMessage(content, model.id, self.finish or "stop", self.usage)


def count(usage: JsonObject, *names: str) -> int | None:
    figures = (float(usage[name]) for name in names if usage.get(name) is not None)
    return next((max(0, int(figure)) for figure in figures if abs(figure) < MAX_FIGURE), None)


def cost(usage: JsonObject) -> float | None:
    """The vendor's own figure. xAI counts in ticks, and OpenRouter leaves out what the user's own key was charged."""
    match usage:
        case {"is_byok": True, "cost": int(fee) | float(fee), "cost_details": {"upstream_inference_cost": float(rest)}}:
            dollars = fee + rest
        case {"cost": int(dollars) | float(dollars)}:
            pass
        case {"cost_in_usd_ticks": int(ticks)}:
            dollars = ticks / 1e10
        case _:
            return None
    return dollars if 0 <= dollars < MAX_FIGURE else None


def openai_usage(usage: JsonObject, input_name: str, output_name: str) -> Usage | None:
    """Usage from OpenAI's two dialects, where the input includes the cached tokens."""
    sent, written = count(usage, input_name), count(usage, output_name)
    if sent is None or written is None:
        return None
    details: JsonObject = usage.get(f"{input_name}_details") or {}
    counts = usage | details  # gateways to Claude keep its names
    cache_read = count(
        counts, "cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens", "num_cached_tokens"
    )
    cache_write = count(counts, "cache_write_tokens", "cache_creation_input_tokens")
    # Some vendors count reasoning in the total but not in the output.
    written = max(written, (count(usage, "total_tokens") or 0) - sent)
    return Usage(max(0, sent - (cache_read or 0) - (cache_write or 0)), written, cache_read, cache_write, cost(usage))


MAX_EVENT_BYTES = 32 * 1024 * 1024  # the last event of some dialects repeats the whole reply
MAX_ERROR_BYTES = 64 * 1024
LINGER_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Dialect:
    """A wire format, apart from how it is sent."""

    body: Callable[[ModelRequest, Quirks], JsonObject]
    reader: Callable[[], Reader]


@dataclass(frozen=True, slots=True)
class StreamingProvider:
    dialect: Dialect
    transport: Transport
    _learned: dict[str, Quirks] = field(default_factory=dict[str, Quirks], init=False, compare=False)  # by model

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        model = request.model
        quirks = self._learned.get(model.id) or quirks_of(model)
        body = self.dialect.body(request, quirks)
        drop_fields(body, quirks.refused_fields)
        try:
            async with aclosing(bunched(self._exchange(request, overlaid(body, model.endpoint.body)))) as bunches:
                async for bunch in bunches:
                    for event in merged(bunch):
                        yield event
        except RejectedError as error:
            if isinstance(error, ContextOverflowError) or not (
                lesson := Refusal(error.words, request, body, quirks).lesson()
            ):
                raise
            self._learned[model.id], change = lesson
            raise failures.from_lesson(model, error, change) from None

    async def _exchange(self, request: ModelRequest, body: JsonObject) -> AsyncGenerator[ModelEvent]:
        endpoint, reader = request.model.endpoint, self.dialect.reader()
        try:
            async with asyncio.timeout(endpoint.first_token_timeout):
                response = await self.transport.send(body)
            response.stream = TimedBody(response, endpoint, reader)
            async with aclosing(response), aclosing(await _events(response, endpoint)) as events:
                async for event in events:
                    for delta in _read(reader, event, endpoint):
                        yield delta
                    if reader.ended:
                        await self._drain(events)
                        break
        except TimeoutError:
            raise failures.from_silence(endpoint, "idle_timeout" if reader.begun else "first_token_timeout") from None
        except self.transport.errors as error:
            raise failures.from_network(endpoint, error) from None
        if not (reader.ended or reader.finish):
            raise PassingError(f"{endpoint.name} closed the stream before the reply was complete.")
        yield reader.message(request)

    async def _drain(self, events: AsyncIterator[httpx2.ServerSentEvent]) -> None:
        """Only a connection that was read to its end can be used again. Some servers never end it."""
        with suppress(TimeoutError, *self.transport.errors):
            async with asyncio.timeout(LINGER_SECONDS):
                async for _ in events:
                    pass


class TimedBody(httpx2.AsyncByteStream):
    """A response's body that raises TimeoutError when the server is silent for too long."""

    def __init__(self, response: httpx2.Response, endpoint: Endpoint, reader: Reader) -> None:
        self._body = cast(httpx2.AsyncByteStream, response.stream)
        self._bunches = bunched(self._body)
        self._endpoint = endpoint
        self._reader = reader
        # Some servers end without the blank line that completes the last event.
        self._ending = b"" if "content-encoding" in response.headers else b"\n\n"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        endpoint = self._endpoint
        while True:
            async with asyncio.timeout(endpoint.idle_timeout if self._reader.begun else endpoint.first_token_timeout):
                chunks = await anext(self._bunches, None)
            if chunks is None:
                yield self._ending
                return
            yield b"".join(chunks)

    async def aclose(self) -> None:
        await self._bunches.aclose()
        await self._body.aclose()


async def _events(response: httpx2.Response, endpoint: Endpoint) -> AsyncGenerator[httpx2.ServerSentEvent]:
    if response.is_success and response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        return cast(AsyncGenerator[httpx2.ServerSentEvent], aiter(httpx2.EventSource(response, MAX_EVENT_BYTES)))
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_ERROR_BYTES:
            break
    raise failures.from_response(endpoint, response, body[:MAX_ERROR_BYTES].decode(errors="replace"))


def _read(reader: Reader, event: httpx2.ServerSentEvent, endpoint: Endpoint) -> Deltas:
    if (data := event.data.strip()) == "[DONE]":
        reader.ended = True
    if reader.ended or not data or event.event in ("ping", "keepalive"):
        return ()
    try:
        fields = decode(data)
        if event.event == "error" or fields.get("error") or "error" in (fields.get("type"), fields.get("object")):
            raise ReportedError(fields)
        return reader.read(fields)
    except ReportedError as error:
        raise failures.classify(endpoint, error.args[0]) from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise failures.from_malformed(endpoint, event.data) from None


T = TypeVar("T")


async def bunched(source: AsyncIterable[T]) -> AsyncGenerator[list[T]]:
    """The source is read by a task of its own, which runs until the source has to wait."""
    waiting: list[T] = []
    news = asyncio.Event()

    async def read() -> None:
        async for item in source:
            waiting.append(item)
            news.set()

    reading = asyncio.create_task(read())
    reading.add_done_callback(lambda _: news.set())
    try:
        while waiting or not reading.done():
            await news.wait()
            news.clear()
            if bunch := waiting.copy():
                waiting.clear()
                yield bunch
        reading.result()
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)


def merged(events: list[ModelEvent]) -> Iterator[ModelEvent]:
    for kind, run in groupby(events, type):
        if kind is TextDelta or kind is ReasoningDelta:
            yield kind("".join([event.text for event in run]))
        else:
            yield from run
