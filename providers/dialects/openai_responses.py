"""OpenAI's Responses. The vendor stores nothing, so reasoning travels with the history, encrypted."""

from collections.abc import Iterator
from typing import cast

from ..base import ModelRequest, ReasoningDelta, TextDelta
from ..catalog import PDF
from ..http import data_url, file_fields, present
from ..messages import AssistantMessage, JsonObject, Media, Message, Reasoning, Text, ToolCall, UserMessage
from .history import Written
from .quirks import Quirks, responses_levels
from .schemas import tool_fields
from .streaming import Deltas, Dialect, Draft, Kind, Reader, ReportedError, openai_usage

ITEM_KINDS: dict[str, Kind] = {"message": "text", "reasoning": "reasoning", "function_call": "call"}
DELTA_KINDS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "call",
}


def body(request: ModelRequest, quirks: Quirks) -> JsonObject:
    model = request.model
    return present(
        model=model.name,
        stream=True,
        store=False,
        include=["reasoning.encrypted_content"],
        prompt_cache_key=request.cache_key,
        max_output_tokens=quirks.limit(model.max_output_tokens),
        **quirks.thought_fields(responses_levels(model.name), request.thought_level),
        temperature=model.temperature,
        # Strict mode, the default here, would make every optional argument required.
        tools=[
            {"type": "function", **tool_fields(tool, quirks.plain_schemas), "strict": False} for tool in request.tools
        ],
        instructions=request.system,
        input=Written.of(request, quirks, _items).items.copy(),
    )


def _items(history: list[Message]) -> Iterator[JsonObject]:
    for message in history:
        if isinstance(message, UserMessage):
            yield {"role": "user", "content": list(map(_part, message.content))}
        elif isinstance(message, AssistantMessage):
            reasoned = any(isinstance(block, Reasoning) for block in message.content)
            for item in map(_output_item, message.content):
                # An id makes the server look for the reasoning that came with it.
                yield item if reasoned else {name: value for name, value in item.items() if name != "id"}
        else:
            first, *rest = message.content
            output = first.text if isinstance(first, Text) and not rest else list(map(_part, message.content))
            yield {"type": "function_call_output", "call_id": message.call_id, "output": output}


def _part(block: Text | Media) -> JsonObject:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    if block.media_type == PDF:
        return {"type": "input_file"} | file_fields(block)
    return {"type": "input_image", "image_url": data_url(block), "detail": "auto"}


def _output_item(block: Text | Reasoning | ToolCall) -> JsonObject:
    opaque = block.opaque.data if block.opaque else {}
    if isinstance(block, ToolCall):
        return {"type": "function_call", "call_id": block.id, "name": block.name, "arguments": block.arguments} | opaque
    if isinstance(block, Text):
        content: list[JsonObject] = [{"type": "output_text", "text": block.text, "annotations": []}]
        return {"type": "message", "role": "assistant", "status": "completed", "content": content} | opaque
    return opaque


class ResponsesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[object, Draft] = {}  # by kind and place, since some servers give every item the same place

    def read(self, event: JsonObject) -> Deltas:
        name = event["type"]
        if kind := DELTA_KINDS.get(name):
            if name == "response.refusal.delta":
                self.finish = "refusal"
            return self.extend(self._draft(event.get("output_index", event.get("item_id")), kind), event["delta"])
        match name:
            case "response.output_item.added":
                self._open(event["item"], event.get("output_index"))
            case "response.output_item.done":
                return self._close(event["item"], event.get("output_index"))
            case "response.completed" | "response.done" | "response.incomplete" | "response.failed":
                return self._end(name, event["response"])
            case _:
                pass
        return ()

    def _draft(self, place: object, kind: Kind, call_id: str | None = None) -> Draft:
        draft = self._items.get((kind, place))
        if not draft or (call_id and draft.vendor_id and call_id != draft.vendor_id):
            same_call = (other for other in self.drafts.values() if call_id and other.vendor_id == call_id)
            draft = (draft and next(same_call, None)) or self.drafts.setdefault(len(self.drafts), Draft(kind))
        self._items[kind, place] = draft
        return draft

    def _open(self, item: JsonObject, index: int | None) -> Draft | None:
        if item["type"] not in ITEM_KINDS:  # a tool that the vendor runs itself
            return None
        place = item.get("id") or item.get("call_id") if index is None else index
        draft = self._draft(place, ITEM_KINDS[item["type"]], item.get("call_id"))
        draft.name, draft.vendor_id = str(item.get("name") or draft.name), item.get("call_id") or draft.vendor_id
        return draft

    def _close(self, item: JsonObject, index: int | None) -> Deltas:
        if not (draft := self._open(item, index)):
            return ()
        if draft.kind != "reasoning":
            draft.opaque = present(id=item.get("id"), phase=item.get("phase"))
        elif item.get("encrypted_content") or item.get("content"):  # by its id alone, it would not be found
            draft.opaque = item
        if item.get("arguments"):
            draft.pieces.clear()
        if draft.pieces:
            return ()
        parts: list[JsonObject] = item.get("content") or item.get("summary") or []
        whole = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        return self.extend(draft, item.get("arguments") or whole)

    def _end(self, name: str, response: JsonObject) -> Deltas:
        outcome = {name.removeprefix("response."), response.get("status")}
        if "failed" in outcome:
            raise ReportedError(response.get("error") or "the response failed")
        if "incomplete" in outcome:
            details: JsonObject = response.get("incomplete_details") or {}
            self.finish = "refusal" if details.get("reason") == "content_filter" else "length"
        self.usage = openai_usage(response.get("usage") or {}, "input_tokens", "output_tokens")
        self.ended = True
        # Some servers give whole items, or the encrypted reasoning, only here.
        streamed = {draft.kind for draft in self.drafts.values()}
        shown: list[TextDelta | ReasoningDelta] = []
        for index, item in enumerate(cast(list[JsonObject], response.get("output") or [])):
            thought = self._items.get(("reasoning", index))
            if ITEM_KINDS.get(item["type"]) not in streamed or (
                item["type"] == "reasoning" and thought and not thought.opaque
            ):
                shown += self._close(item, index)
        return shown


DIALECT = Dialect(body, ResponsesReader)
