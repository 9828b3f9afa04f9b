"""Anthropic's Messages."""

import json
from itertools import takewhile

from pydantic_core import from_json

from ..base import ModelRequest
from ..catalog import PDF
from ..http import mark_for_cache, present
from ..messages import (
    AssistantMessage,
    Finish,
    JsonObject,
    Media,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolMessage,
    Usage,
)
from ..model import Model
from .history import Written
from .quirks import Quirks, anthropic_levels
from .schemas import tool_fields
from .streaming import Deltas, Dialect, Draft, Reader, cost, count

MAX_TOKENS = 32_000  # the request must name a limit, and every Claude since version 4 allows this one
FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}


def body(request: ModelRequest, quirks: Quirks) -> JsonObject:
    model = request.model
    written = Written.of(request, quirks, _messages)
    max_tokens = quirks.limit(_max_tokens(model)) or MAX_TOKENS
    thought = quirks.thought_fields(anthropic_levels(model.name, max_tokens), request.thought_level)
    mode = thought.get("thinking", {}).get("type")
    if mode == "enabled" and _began_without_thinking(written.history):
        thought = {}
    system, messages = [_block(Text(request.system))] if request.system.strip() else [], written.items.copy()
    if request.cache_key:
        mark_for_cache(system, messages)
    return present(
        model=model.name,
        stream=True,
        max_tokens=max_tokens,
        temperature=None if mode in ("enabled", "adaptive") else model.temperature,
        **thought,
        tools=[tool_fields(tool, quirks.plain_schemas, "input_schema") for tool in request.tools],
        system=system,
        messages=messages,
    )


def _max_tokens(model: Model) -> int:
    share_of_window = model.context_window // 4 if model.context_window else MAX_TOKENS
    return model.max_output_tokens or min(MAX_TOKENS, share_of_window)


def _began_without_thinking(history: list[Message]) -> bool:
    """Thinking with a budget cannot start in the middle of a run of tool calls."""
    replies = (message for message in reversed(history) if isinstance(message, AssistantMessage))
    run = list(takewhile(lambda reply: reply.tool_calls, replies))
    return bool(run) and not isinstance(run[-1].content[0], Reasoning)


def _messages(history: list[Message]) -> list[JsonObject]:
    messages: list[JsonObject] = []
    results: list[JsonObject] = []  # those of one reply share a message
    for message in history:
        content = [_block(block) for block in message.content]
        if isinstance(message, ToolMessage):
            if not results:
                messages.append({"role": "user", "content": results})
            result = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
            results.append(result | {"is_error": message.is_error})
        else:
            results = []
            messages.append(
                {"role": "assistant" if isinstance(message, AssistantMessage) else "user", "content": content}
            )
    return messages


def _block(block: Text | Media | Reasoning | ToolCall) -> JsonObject:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Media():
            source = {"type": "base64", "media_type": block.media_type, "data": block.data}
            return {"type": "document" if block.media_type == PDF else "image", "source": source}
        case ToolCall():
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": from_json(block.arguments)}
        case Reasoning():
            opaque = block.opaque.data if block.opaque else {}
            if "signature" in opaque:
                return {"type": "thinking", "thinking": block.text} | opaque
            return {"type": "redacted_thinking"} | opaque


class MessagesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._counts: JsonObject = {}
        self._inputs: dict[int, JsonObject] = {}  # calls' arguments that came whole, as some gateways send them

    def read(self, event: JsonObject) -> Deltas:
        match event["type"]:
            case "content_block_delta" if draft := self.drafts.get(event["index"]):
                if event["delta"].get("partial_json") and self._inputs.pop(event["index"], None):
                    draft.pieces.clear()
                return self._fill(draft, event["delta"])
            case "content_block_start":
                return self._open(event["index"], event["content_block"])
            case "message_start":
                self._count(event["message"].get("usage") or {})
            case "message_delta":
                self._count(event.get("usage") or {})
                if reason := event["delta"].get("stop_reason"):
                    self.finish = FINISHES.get(reason, "stop")
            case "message_stop":
                self.ended = True
            case _:
                pass
        return ()

    def _open(self, index: int, block: JsonObject) -> Deltas:
        match block["type"]:
            case "text":
                draft = Draft("text")
            case "thinking":
                draft = Draft("reasoning")
            case "redacted_thinking":
                draft = Draft("reasoning", opaque={"data": block["data"]})
            case "tool_use":
                self._inputs[index] = block.get("input") or {}
                whole = [json.dumps(block["input"])] if block.get("input") else []
                draft = Draft("call", str(block["name"]), block.get("id"), whole)
            case _:  # a tool that the vendor runs itself
                return ()
        self.drafts[index] = draft
        return self._fill(draft, block)

    def _fill(self, draft: Draft, delta: JsonObject) -> Deltas:
        if signature := delta.get("signature"):
            draft.opaque["signature"] = draft.opaque.get("signature", "") + signature
        return self.extend(draft, delta.get("text") or delta.get("thinking") or delta.get("partial_json"))

    def _count(self, usage: JsonObject) -> None:
        # Some gateways end with zeros for the counts that they gave at the start.
        counts = self._counts = present(**usage) | self._counts | {name: n for name, n in usage.items() if n}
        sent, written = count(counts, "input_tokens"), count(counts, "output_tokens")
        if sent is not None and written is not None:
            cached = count(counts, "cache_read_input_tokens"), count(counts, "cache_creation_input_tokens")
            self.usage = Usage(sent, written, *cached, cost(counts))


DIALECT = Dialect(body, MessagesReader)
