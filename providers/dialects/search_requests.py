"""The requests that make a vendor search the web, and the readers of their replies. Each extends a plain dialect."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..base import ModelRequest
from ..http import decode, well_formed
from ..messages import JsonObject
from . import anthropic_messages, openai_chat, openai_responses
from .chat_reader import ChatReader, first_choice
from .quirks import Quirks
from .reader import Deltas, Reader
from .search import SearchReply, Source
from .streaming import Dialect
from .usage import token_count

if TYPE_CHECKING:
    from anthropic.types import WebSearchTool20250305Param
    from openai.types.responses import ResponseIncludable, WebSearchToolParam

MAX_SEARCHES = 3  # in one request
MAX_RESULTS = 8


def _messages_body(request: ModelRequest, quirks: Quirks) -> JsonObject:
    # Later versions of the tool filter the results by running code, which not every model or cloud can do.
    tool: WebSearchTool20250305Param = {"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}
    body = anthropic_messages.body(replace(request, messages=request.messages[:1]), quirks)
    if paused := [block for it in request.messages if isinstance(it, SearchReply) for block in it.paused]:
        body["messages"].append({"role": "assistant", "content": paused})
    return body | {"tools": [tool]}


def _responses_body(request: ModelRequest, quirks: Quirks) -> JsonObject:
    tool: WebSearchToolParam = {"type": "web_search"}
    include: list[ResponseIncludable] = ["web_search_call.action.sources"]
    search = {"tools": [tool], "tool_choice": "required", "max_tool_calls": MAX_SEARCHES, "include": include}
    return openai_responses.body(request, quirks) | search


def _openrouter_body(request: ModelRequest, quirks: Quirks) -> JsonObject:
    limits = {"max_uses": MAX_SEARCHES, "max_total_results": MAX_RESULTS}
    return openai_chat.body(request, quirks) | {"tools": [{"type": "openrouter:web_search", "parameters": limits}]}


class _SearchReader(Reader):
    """Reads a reply as the next class in the order of bases does, and also collects what the searches have found."""

    def __init__(self) -> None:
        super().__init__()
        self.searches = 0
        self.errors: list[str] = []
        self.paused: tuple[JsonObject, ...] = ()
        self._cited: dict[str, Source] = {}  # by address, as are the others
        self._found: dict[str, Source] = {}
        self._kept = 0

    @property
    def size(self) -> int:
        return super().size + self._kept

    def keep(self, part: JsonObject) -> JsonObject:
        """Count a part that the plain reader ignores as progress, and against the limit on a reply's size."""
        self.additions += 1
        self._kept += len(str(part))
        return part

    def add_source(self, fields: JsonObject, *, is_cited: bool) -> None:
        def text(*names: str) -> str:
            return next((well_formed(it) for it in map(fields.get, names) if it and isinstance(it, str)), "")

        if url := text("url"):
            known = self._cited.get(url) or self._found.get(url) or Source(url)
            source = Source(url, known.title or text("title"), known.text or text("cited_text", "content", "snippet"))
            (self._cited if is_cited or url in self._cited else self._found)[url] = source

    def message(self, request: ModelRequest) -> SearchReply:
        reply = super().message(request)
        sources = (*self._cited.values(), *(it for it in self._found.values() if it.url not in self._cited))
        findings = sources, self.searches, tuple(self.errors), self.paused
        return SearchReply(reply.content, reply.model, reply.finish, reply.usage, *findings)


class _MessagesReader(_SearchReader, anthropic_messages.MessagesReader):
    def __init__(self) -> None:
        super().__init__()
        self._whole: dict[int, JsonObject] = {}  # each block, in the form in which a paused reply is sent back
        self._inputs: dict[int, str] = {}

    def read(self, event: JsonObject) -> Deltas:
        match event["type"]:
            case "content_block_start":
                block = self._whole[event["index"]] = dict(self.keep(event["content_block"]))
                if block["type"] == "web_search_tool_result":
                    self._read_result(block["content"])
            case "content_block_delta" if event["index"] in self._whole:
                self._add_delta(event["index"], self.keep(event["delta"]))
            case "content_block_stop" if arguments := self._inputs.pop(event["index"], ""):
                self._whole[event["index"]]["input"] = decode(arguments)
            case "message_delta":
                usage: JsonObject = event.get("usage") or {}
                if (count := token_count(usage.get("server_tool_use") or {}, "web_search_requests")) is not None:
                    self.searches = count
                if event["delta"].get("stop_reason") == "pause_turn":
                    self.paused = tuple(it for it in self._whole.values() if it.get("text") != "")
            case _:
                pass
        return super().read(event)

    def _read_result(self, content: JsonObject | list[JsonObject]) -> None:
        if isinstance(content, dict):
            self.errors.append(str(content.get("error_code")))
            return
        self.searches += 1
        for result in content:
            self.add_source(result, is_cited=False)

    def _add_delta(self, index: int, delta: JsonObject) -> None:
        block = self._whole[index]
        if citation := delta.get("citation"):
            block["citations"] = [*(block.get("citations") or ()), citation]
            self.add_source(citation, is_cited=True)
        if piece := delta.get("partial_json"):
            self._inputs[index] = self._inputs.get(index, "") + piece
        for name in delta.keys() & {"text", "thinking", "signature"}:
            block[name] = (block.get(name) or "") + delta[name]


class _ResponsesReader(_SearchReader, openai_responses.ResponsesReader):
    def __init__(self) -> None:
        super().__init__()
        self._calls_read: set[object] = set()

    def read(self, event: JsonObject) -> Deltas:
        match event:
            case {"type": "response.output_item.done"}:
                self._read_item(event["item"])
            case {"type": "response.completed" | "response.incomplete"}:  # It repeats the items, or first has them.
                for item in event["response"].get("output") or ():
                    self._read_item(item)
            case _:
                pass
        return super().read(event)

    def _read_item(self, item: JsonObject) -> None:
        if item["type"] == "message":
            parts: list[JsonObject] = self.keep(item).get("content") or []
            for annotation in (it for part in parts for it in part.get("annotations") or ()):
                self.add_source(annotation, is_cited=True)
        elif item["type"] == "web_search_call" and item.get("id") not in self._calls_read:
            self._calls_read.add(self.keep(item).get("id"))
            action: JsonObject = item.get("action") or {}
            if item.get("status") == "failed":
                self.errors.append("failed")
            elif action.get("type", "search") == "search":  # To open a page, or to look in one, is not charged for.
                self.searches += 1
            for source in (*(item.get("results") or ()), *(action.get("sources") or ())):
                self.add_source(source, is_cited=False)


class _OpenRouterReader(_SearchReader, ChatReader):
    def read(self, event: JsonObject) -> Deltas:
        usage: JsonObject = event.get("usage") or {}
        self.searches = token_count(usage.get("server_tool_use") or {}, "web_search_requests") or self.searches
        choice = first_choice(event)
        delta: JsonObject = choice.get("delta") or choice.get("message") or {}
        for annotation in delta.get("annotations") or ():
            self.add_source(self.keep(annotation).get("url_citation") or {}, is_cited=True)
        return super().read(event)


MESSAGES = Dialect(_messages_body, _MessagesReader)
RESPONSES = Dialect(_responses_body, _ResponsesReader)
OPENROUTER = Dialect(_openrouter_body, _OpenRouterReader)
