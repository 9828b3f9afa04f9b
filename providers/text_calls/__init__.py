"""Recovers the tool calls that a model prints as text, when its server does not parse the model's format for them."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from ..base import ModelEvent, ModelRequest, Provider, TextDelta
from ..dialects.schemas import wire_name
from ..messages import AssistantMessage, Text, ToolCall
from .markup import CLOSING_TAGS, CodeSpans, Schemas, may_become_call, read_call

MAX_OPENING = 200  # characters at the start of some markup that are checked to decide whether it may be a call
MAX_CLOSING_TAGS = 20  # closing tags that one call's arguments may contain before the call is taken for text


@dataclass(frozen=True, slots=True)
class TextCalls:
    """Wraps a provider, and turns the call markup in its replies' text into real tool calls."""

    provider: Provider

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        tools = {name: tool for tool in request.tools for name in (tool.name, wire_name(tool.name))}
        extractor = CallExtractor({name: tool.parameters for name, tool in tools.items()})
        async with aclosing(self.provider.stream(request)) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    if text := extractor.feed(event.text):
                        yield TextDelta(text)
                elif isinstance(event, AssistantMessage):
                    if text := extractor.end(complete=event.finish == "stop"):
                        yield TextDelta(text)
                    calls = [replace(call, name=tools[call.name].name) for call in extractor.calls]
                    yield _with_calls(event, "".join(extractor.shown), calls) if calls else event
                else:
                    yield event


def _with_calls(reply: AssistantMessage, text: str, calls: list[ToolCall]) -> AssistantMessage:
    reasoning = [block for block in reply.content if not isinstance(block, Text | ToolCall)]
    texts = [Text(text)] if text.strip() else []
    # A server that does parse calls may also leave their markup in the text. Those calls must not run twice.
    parsed = {call.name for call in reply.tool_calls}
    recovered = [call for call in calls if call.name not in parsed]
    return replace(reply, content=(*reasoning, *texts, *recovered, *reply.tool_calls))


class CallExtractor:
    """Splits a reply's text, as it arrives, into tool calls and the text that the user should see."""

    def __init__(self, schemas: Schemas) -> None:
        self.calls: list[ToolCall] = []
        self.shown: list[str] = []
        self._schemas = schemas
        self._code = CodeSpans()
        self._held: list[str] = []  # text that is held back, since it starts with a `<` that may open a call
        self._opening = self._ending = ""  # the two ends of the held text, kept to avoid joining it for each piece
        self._closing_tags = 0

    def feed(self, text: str) -> str:
        """Take the next piece of the reply, and return the text that can be shown now."""
        start = len(self.shown)
        for piece in re.split(r"(?=<)|(?<=>)", text) if "<" in text or ">" in text else (text,):
            if self._held and piece.startswith("<") and not self._may_be_call(piece):
                self._show_held()
            if self._held or (piece.startswith("<") and not self._code.is_open()):
                self._hold(piece)
            else:
                self._show(piece)
        return "".join(self.shown[start:])

    def end(self, *, complete: bool) -> str:
        """Return the rest of the text. If the reply was cut off, held markup is shown as text and is never run."""
        start = len(self.shown)
        if self._held and not (complete and self._take_call()):
            self._show_held()
        return "".join(self.shown[start:])

    def _may_be_call(self, piece: str) -> bool:
        opening = self._opening + piece
        is_stray_closing_tag = bool(self.calls) and "</tool_call>".startswith(opening)
        return is_stray_closing_tag or len(self._opening) >= MAX_OPENING or may_become_call(opening, self._schemas)

    def _hold(self, piece: str) -> None:
        possible = self._may_be_call(piece)
        self._held.append(piece)
        self._opening = (self._opening + piece)[:MAX_OPENING]
        self._ending = (self._ending + piece)[-MAX_OPENING:]
        if not possible:
            self._show_held()
        elif self._opening == "</tool_call>":  # Some models write this closing tag without its opening tag.
            self._clear_held()
        elif any(self._opening.startswith(tag) and self._ending.endswith(end) for tag, end in CLOSING_TAGS.items()):
            self._closing_tags += 1
            if not self._take_call() and not (self._within_argument() and self._closing_tags <= MAX_CLOSING_TAGS):
                self._show_held()

    def _within_argument(self) -> bool:
        """Whether the held text ends inside an argument's value, where a closing tag does not end the call."""
        markup = "".join(self._held)
        if "<parameter=" in self._opening:
            return markup.rfind("<parameter=") > markup.rfind("</parameter>")
        return re.sub(r"\\.", "", markup).count('"') % 2 == 1

    def _take_call(self) -> bool:
        if call := read_call("".join(self._held), self._schemas):
            self.calls.append(call)
            self._clear_held()
        return call is not None

    def _show_held(self) -> None:
        self._show("".join(self._held))
        self._clear_held()

    def _clear_held(self) -> None:
        self._held, self._opening, self._ending, self._closing_tags = [], "", "", 0

    def _show(self, text: str) -> None:
        self._code.read(text)
        self.shown.append(text)
