"""What the transports share: parsing JSON-RPC so that a bad message fails alone, and counting open requests."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, cast

from acp import RequestError
from pydantic_core import from_json

from ..content import Message

MAX_LINE = 64 << 20
_PIECE = 1 << 16  # A line that is too long is skipped in pieces of this size. Only the first is parsed.


@dataclass(frozen=True)
class ErrorReply:
    """The reply to a line that is not a valid message. The transport sends it without involving the SDK."""

    message: Message


class PendingRequests:
    """Counts the requests that have come in and have had no reply yet."""

    def __init__(self) -> None:
        self.count = 0
        self._replied = asyncio.Event()

    def received(self, message: Message) -> None:
        self.count += "method" in message and "id" in message

    def sent(self, message: Message) -> None:
        if "method" not in message:
            self.count -= 1
            self._replied.set()

    async def wait_until_answered(self) -> None:
        while self.count:
            self._replied.clear()
            await self._replied.wait()


def read_messages(file: BinaryIO) -> Iterator[Message | ErrorReply]:
    while line := file.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE and not line.endswith(b"\n"):
            head = line[:_PIECE]
            while line and not line.endswith(b"\n"):
                line = file.readline(_PIECE)
            yield too_long(head)
        elif not line.isspace():
            yield parse(line)


def parse(line: bytes | bytearray | str) -> Message | ErrorReply:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        return ErrorReply(_failure(None, -32700, f"This line is not JSON: {error}. Send one message on each line."))
    message = cast(Message, value) if isinstance(value, dict) else {}
    is_request = isinstance(message.get("method"), str)
    is_response = "method" not in message and ("result" in message or "error" in message)
    if is_response and "result" not in message and not isinstance(message["error"], dict):
        message["error"] = {"code": -32603, "message": str(message["error"])}  # Else the SDK stops reading.
    if (is_request or is_response) and _id(message) == message.get("id"):
        return message
    advice = "Send an object with a method, and an id that is a string or an integer. Batches are not supported."
    return ErrorReply(_failure(_id(message), -32600, f"This is not a JSON-RPC request. {advice}"))


def too_long(line: bytes | bytearray) -> Message | ErrorReply:
    """An error for the request that an oversized line makes or answers, so that its sender does not wait for ever."""
    start: Message = {}
    with suppress(ValueError, TypeError):
        start = dict(from_json(line[:_PIECE], allow_partial=True))
    failure = _failure(_id(start), -32600, f"This message is over the limit of {MAX_LINE >> 20} MiB. Send less.")
    return failure if "result" in start else ErrorReply(failure)


def _id(message: Message) -> int | str | None:
    return message["id"] if type(message.get("id")) in (int, str) else None


def _failure(request_id: int | str | None, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": RequestError(code, text).to_error_obj()}
