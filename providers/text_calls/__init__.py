"""Recovers the tool calls that a model prints as text, when its server does not know the model's format."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from ..base import ModelEvent, ModelRequest, Provider, TextDelta
from ..dialects.schemas import wire_name
from ..messages import AssistantMessage, Text, ToolCall
from .markup import CLOSERS, CodeSpans, Schemas, may_become_call, read_call

MAX_OPENING = 200  # characters within which markup shows whether it is a call
MAX_QUOTED_CLOSERS = 20  # closing tags within one call's arguments


@dataclass(frozen=True, slots=True)
class TextCalls:
    provider: Provider

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        tools = {name: tool for tool in request.tools for name in (tool.name, wire_name(tool.name))}
        sieve = Sieve({name: tool.parameters for name, tool in tools.items()})
        async with aclosing(self.provider.stream(request)) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    if text := sieve.feed(event.text):
                        yield TextDelta(text)
                elif isinstance(event, AssistantMessage):
                    if text := sieve.end(whole=event.finish == "stop"):
                        yield TextDelta(text)
                    calls = [replace(call, name=tools[call.name].name) for call in sieve.calls]
                    yield _with_calls(event, "".join(sieve.shown), calls) if calls else event
                else:
                    yield event


def _with_calls(reply: AssistantMessage, text: str, calls: list[ToolCall]) -> AssistantMessage:
    thoughts = [block for block in reply.content if not isinstance(block, Text | ToolCall)]
    said = [Text(text)] if text.strip() else []
    # A server that reads calls may leave their markup in the text as well, and none may run twice.
    named = {call.name for call in reply.tool_calls}
    recovered = [call for call in calls if call.name not in named]
    return replace(reply, content=(*thoughts, *said, *recovered, *reply.tool_calls))


class Sieve:
    """Parts a reply's text, as it arrives, into calls and what the user should see."""

    def __init__(self, schemas: Schemas) -> None:
        self.calls: list[ToolCall] = []
        self.shown: list[str] = []
        self._schemas = schemas
        self._code = CodeSpans()
        self._held: list[str] = []  # from a `<` that may open a call
        self._opening = self._ending = ""  # of the held text, so that a long call is not joined for each piece
        self._closers = 0

    def feed(self, text: str) -> str:
        """Return what can be shown now."""
        start = len(self.shown)
        for piece in re.split(r"(?=<)|(?<=>)", text) if "<" in text or ">" in text else (text,):
            if self._held and piece.startswith("<") and not self._may_be_call(piece):
                self._release()
            if self._held or (piece.startswith("<") and not self._code.is_open()):
                self._hold(piece)
            else:
                self._show(piece)
        return "".join(self.shown[start:])

    def end(self, *, whole: bool) -> str:
        start = len(self.shown)
        if not (whole and self._take_call()):
            self._release()
        return "".join(self.shown[start:])

    def _may_be_call(self, piece: str) -> bool:
        opening = self._opening + piece
        stray = bool(self.calls) and "</tool_call>".startswith(opening)
        return stray or len(self._opening) >= MAX_OPENING or may_become_call(opening, self._schemas)

    def _hold(self, piece: str) -> None:
        possible = self._may_be_call(piece)
        self._held.append(piece)
        self._opening = (self._opening + piece)[:MAX_OPENING]
        self._ending = (self._ending + piece)[-MAX_OPENING:]
        if not possible:
            self._release()
        elif self._opening == "</tool_call>":  # Some models leave out the opening tag and keep this one.
            self._forget()
        elif any(self._opening.startswith(tag) and self._ending.endswith(end) for tag, end in CLOSERS.items()):
            self._closers += 1
            if not self._take_call() and not (self._within_argument() and self._closers <= MAX_QUOTED_CLOSERS):
                self._release()

    def _within_argument(self) -> bool:
        markup = "".join(self._held)
        if "<parameter=" in self._opening:
            return markup.rfind("<parameter=") > markup.rfind("</parameter>")
        return re.sub(r"\\.", "", markup).count('"') % 2 == 1

    def _take_call(self) -> bool:
        if call := read_call("".join(self._held), self._schemas):
            self.calls.append(call)
            self._forget()
        return call is not None

    def _release(self) -> None:
        self._show("".join(self._held))
        self._forget()

    def _forget(self) -> None:
        self._held, self._opening, self._ending, self._closers = [], "", "", 0

    def _show(self, text: str) -> None:
        self._code.read(text)
        self.shown.append(text)
