"""Model replies that never end. `ModelServer` sends one until the caller hangs up."""

from dataclasses import dataclass

from . import replies
from .replies import raw_call, text, thought

PING = b": still here\n\nevent: ping\ndata: {}\n\n"


@dataclass(frozen=True)
class Endless:
    """A body that begins with `start`, and goes on with `repeated` after each `pause`."""

    start: bytes
    repeated: bytes
    pause: float = 0
    status: int = 200
    headers: tuple = (("Content-Type", "text/event-stream"),)


def _events(api, reply):
    dialect = {"openai-chat": replies.chat, "openai-responses": replies.responses, "anthropic": replies.messages}[api]
    return list(map(replies.sse, dialect(reply, 1)[0]))


def endless(api, kind, piece, pause=0):
    """Repeats the event that adds `piece` to a block of this kind: "text", "thought" or "call"."""
    block = {"text": text, "thought": thought, "call": lambda arguments: raw_call("read", arguments)}[kind]
    events = _events(api, block("PIECE"))
    first = next(index for index, event in enumerate(events) if b"PIECE" in event)
    return Endless(b"".join(events[: first + 1]), events[first].replace(b"PIECE", piece.encode()), pause)


def pings_after(api, reply):
    return Endless(b"".join(_events(api, reply)), PING, pause=0.005)
