"""Parses JSON-RPC so that a bad message fails alone. The relay uses it too, so it must import nothing slow."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, cast

from .. import Message

MAX_LINE = 64 << 20
TOO_LONG = f"This message is over the limit of {MAX_LINE >> 20} MiB. Send less."
_PIECE = 1 << 16  # A line that is too long is skipped in pieces of this size. Only the first is parsed.


@dataclass(frozen=True)
class ErrorReply:
    """The reply to a line that is not a valid message. The transport sends it without involving the SDK."""

    message: Message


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
        return ErrorReply(error_reply(None, -32700, f"This line is not JSON: {error}. Send one message on each line."))
    message = cast(Message, value) if isinstance(value, dict) else {}
    is_request = isinstance(message.get("method"), str)
    is_response = "method" not in message and ("result" in message or "error" in message)
    if is_response and "result" not in message and not isinstance(message["error"], dict):
        message["error"] = {"code": -32603, "message": str(message["error"])}  # Else the SDK stops reading.
    if (is_request or is_response) and _id(message) == message.get("id"):
        return message
    advice = "Send an object with a method, and an id that is a string or an integer. Batches are not supported."
    return ErrorReply(error_reply(_id(message), -32600, f"This is not a JSON-RPC request. {advice}"))


def too_long(line: bytes | bytearray) -> Message | ErrorReply:
    """An error for the request that an oversized line makes or answers, so that its sender does not wait for ever."""
    from pydantic_core import from_json

    start: Message = {}
    with suppress(ValueError, TypeError):
        start = dict(from_json(line[:_PIECE], allow_partial=True))
    failure = error_reply(_id(start), -32600, TOO_LONG)
    return failure if "result" in start else ErrorReply(failure)


def _id(message: Message) -> int | str | None:
    return message["id"] if type(message.get("id")) in (int, str) else None


def error_reply(request_id: int | str | None, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text, "data": None}}
