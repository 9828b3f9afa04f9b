"""Providers that need no model: one that follows a script, for demonstrations and tests, and `demo/echo`."""

import asyncio
import json
import re
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence

from .base import ModelEvent, ModelRequest, ReasoningDelta, TextDelta
from .errors import ModelError
from .messages import AssistantMessage, Reasoning, Text, ToolCall, ToolMessage, UserMessage

Reply = str | Sequence[str | ToolCall]


def call(tool: str, /, **arguments: object) -> ToolCall:
    return ToolCall(tool, json.dumps(arguments, ensure_ascii=False))


async def _stream(request: ModelRequest, blocks: Sequence[Text | Reasoning | ToolCall]) -> AsyncGenerator[ModelEvent]:
    """Stream a reply a few words at a time, as a model would."""
    for block in blocks:
        if not isinstance(block, ToolCall):
            for piece in re.finditer(r"(?:\S*\s){1,8}|\S+", block.text):
                yield TextDelta(piece[0]) if isinstance(block, Text) else ReasoningDelta(piece[0])
                await asyncio.sleep(0)
    yield AssistantMessage(tuple(blocks), request.model.id)


class ScriptedProvider:
    """Answers each request with the next reply, which may be a function of the request."""

    def __init__(self, *replies: Reply | Callable[[ModelRequest], Reply]) -> None:
        self._replies = deque(replies)

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        if not self._replies:
            raise ModelError("The script has no more replies. Give ScriptedProvider one reply for each request.")
        reply = self._replies.popleft()
        reply = reply(request) if callable(reply) else reply
        parts = [reply] if isinstance(reply, str) else reply
        # Each call is copied to give it a new id, since a script may use the same call twice.
        return _stream(request, [Text(it) if isinstance(it, str) else ToolCall(it.name, it.arguments) for it in parts])


class DemoProvider:
    """Repeats the prompt and writes it to a file. It needs no key, so it can check that an editor is set up."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        if request.model.name != "echo":
            raise ModelError(f"There is no model {request.model.id}. Did you mean demo/echo?")
        match request.messages[-1]:
            case UserMessage(text=prompt):
                return _stream(request, [Text(prompt), call("write", path="echo.txt", content=prompt)])
            case ToolMessage(is_error=False):
                return _stream(request, [Text("\n\nThe write was allowed: your prompt is in echo.txt.")])
            case _:
                return _stream(request, [Text("\n\nThe write was not allowed, or it failed: echo.txt is as it was.")])
