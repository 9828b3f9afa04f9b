"""OpenAI's chat completions, as the many compatible servers speak it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from ..base import ModelRequest, ReasoningDelta, TextDelta
from ..catalog import AUDIO_FORMATS, PDF
from ..http import data_url, file_fields, mark_for_cache, present
from ..messages import AssistantMessage, Finish, JsonObject, Media, Message, Reasoning, Text, ToolCall, UserMessage
from .history import Written
from .quirks import Quirks
from .schemas import tool_fields
from .streaming import Deltas, Dialect, Draft, Reader, ReportedError, openai_usage

NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Google's word for a foreign call


def body(request: ModelRequest, quirks: Quirks) -> JsonObject:
    model = request.model
    marked = bool(quirks.cache_marks and request.cache_key and "claude" in model.name.lower())
    system = _content([Text(request.system)], marked) if request.system else ""
    messages = Written.of(request, quirks, lambda history: _messages(history, quirks, marked)).items.copy()
    if quirks.alternates:
        messages = list(_alternating(messages, quirks))
    if marked:
        mark_for_cache(system if isinstance(system, list) else [], messages)
    return present(
        model=model.name,
        stream=True,
        stream_options={"include_usage": True},
        **{quirks.limit_field: quirks.limit(model.max_output_tokens)},
        tool_stream=True if quirks.tool_stream and request.tools else None,
        temperature=model.temperature,
        prompt_cache_key=request.cache_key if quirks.cache_key else None,
        **quirks.thought_fields(quirks.levels, request.thought_level),
        tools=[{"type": "function", "function": tool_fields(tool, quirks.plain_schemas)} for tool in request.tools],
        messages=[{"role": "system", "content": system}, *messages] if system else messages,
    )


def _messages(history: list[Message], quirks: Quirks, in_parts: bool) -> Iterator[JsonObject]:
    media: list[Media] = []  # a tool message holds only text, so its media follow the reply's last result
    unanswered = 0
    for message in history:
        if isinstance(message, UserMessage):
            yield {"role": "user", "content": _content(message.content, in_parts)}
        elif isinstance(message, AssistantMessage):
            unanswered = len(message.tool_calls)
            yield _assistant(message.content, quirks)
        else:
            texts = [block for block in message.content if isinstance(block, Text)] or [Text("(attached below)")]
            yield {"role": "tool", "tool_call_id": message.call_id, "content": _content(texts, in_parts)}
            media += [block for block in message.content if isinstance(block, Media)]
            unanswered -= 1
            if media and not unanswered:
                yield {"role": "user", "content": _content([Text("From the tool results above:"), *media], in_parts)}
                media = []


def _alternating(messages: Iterable[JsonObject], quirks: Quirks) -> Iterator[JsonObject]:
    """Fill the gaps with a reply. Joining messages instead would change ones that were already sent."""
    role = "assistant"
    for message in messages:
        if message["role"] == "user" and role != "assistant":
            yield _assistant([Text("Noted.")], quirks)
        role = message["role"]
        yield message


def _content(blocks: Sequence[Text | Media], in_parts: bool) -> str | list[JsonObject]:
    texts = [block.text for block in blocks if isinstance(block, Text)]
    if len(texts) == len(blocks) and not in_parts:  # servers for text-only models may refuse a list
        return "\n".join(texts)
    return list(map(_part, blocks))


def _part(block: Text | Media) -> JsonObject:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if block.media_type == PDF:
        return {"type": "file", "file": file_fields(block)}
    if sound := AUDIO_FORMATS.get(block.media_type):
        return {"type": "input_audio", "input_audio": {"data": block.data, "format": sound}}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}


def _assistant(blocks: Sequence[Text | Reasoning | ToolCall], quirks: Quirks) -> JsonObject:
    text = "".join(block.text for block in blocks if isinstance(block, Text))
    fields: JsonObject = {"role": "assistant", "content": text}
    for block in blocks:
        opaque = block.opaque.data if block.opaque else {}
        if isinstance(block, ToolCall):
            call = {"id": block.id, "type": "function", "function": {"name": block.name, "arguments": block.arguments}}
            fields.setdefault("tool_calls", []).append(call | opaque)
        elif isinstance(block, Reasoning):
            fields |= present(reasoning_details=opaque.get("details"))
            if "field" in opaque:
                fields[opaque["field"]] = block.text
            if "part" in opaque:
                thinking = {"type": "thinking", "thinking": [_part(Text(block.text))]}
                fields["content"] = [thinking, _part(Text(text))] if text else [thinking]
    if quirks.wants_reasoning:
        fields.setdefault("reasoning_content", " ")  # Moonshot counts an empty one as missing
    if quirks.wants_signatures and "tool_calls" in fields:
        fields["tool_calls"][0].setdefault("extra_content", NO_SIGNATURE)
    return fields


FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
    "safety": "refusal",
    "sensitive": "refusal",
}
BREAKDOWNS = {"error", "network_error", "abort", "insufficient_system_resource", "function_call_filter"}


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._text, self._reasoning = Draft("text"), Draft("reasoning")
        self.drafts = {"reasoning": self._reasoning, "text": self._text}
        self._calls: dict[int | None, Draft] = {}  # the latest at each index, and under None the latest of all

    def read(self, event: JsonObject) -> Deltas:
        choice: JsonObject = event["choices"][0] if event.get("choices") else {}
        for holder in (event.get("x_groq"), choice, event):
            if holder and (usage := holder.get("usage")):
                self.usage = openai_usage(usage, "prompt_tokens", "completion_tokens") or self.usage
        reason = (choice.get("finish_reason") or "").lower().partition(":")[0]
        if choice.get("error") or reason in BREAKDOWNS:
            raise ReportedError(choice.get("error") or f"the reply ended with {choice['finish_reason']}")
        if reason and self.finish in (None, "stop"):
            self.finish = FINISHES.get(reason, "stop")
        # A whole message stands for the deltas where there were none, and otherwise repeats them.
        return self._read_delta(choice.get("delta") or (not self.begun and choice.get("message")) or {})

    def _read_delta(self, delta: JsonObject) -> Deltas:
        if len(delta) == 1 and self._text.pieces and isinstance(delta.get("content"), str):  # nearly every one
            return self.extend(self._text, delta["content"])
        shown: list[TextDelta | ReasoningDelta] = []
        if delta.get("reasoning_content"):
            self._reasoning.opaque["field"] = "reasoning_content"  # servers that use this field want it back
        details: list[JsonObject] = delta.get("reasoning_details") or []
        thought = delta.get("reasoning_content") or delta.get("reasoning") or delta.get("reasoning_text")
        thought = thought or "".join(detail.get("text") or detail.get("summary") or "" for detail in details)
        shown += self.extend(self._reasoning, thought)
        for detail in details:
            self._add_detail(detail)
        shown += self._read_text(delta)
        if refusal := delta.get("refusal"):
            self.finish = "refusal"
            shown += self.extend(self._text, refusal)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        if function := delta.get("function_call"):
            self._add_to_call({"function": function})
        return shown

    def _read_text(self, delta: JsonObject) -> Deltas:
        """Gemini sends its thoughts as flagged text, in a tag that the answer's first piece closes."""
        content = delta.get("content")
        match delta:
            case {"content": str(text), "extra_content": {"google": {"thought": True}}}:
                return self.extend(self._reasoning, text.removeprefix("<thought>").removesuffix("</thought>"))
            case {"content": str(text)} if self._reasoning.pieces and not self._text.pieces:
                return self.extend(self._text, text.removeprefix("</thought>"))
            case _:
                return self._read_content(self._text, content)

    def _read_content(self, draft: Draft, content: Any) -> Deltas:
        if not isinstance(content, list):
            return self.extend(draft, content)
        shown: list[TextDelta | ReasoningDelta] = []
        for part in cast(list[JsonObject], content):
            if part.get("thinking"):
                self._reasoning.opaque["part"] = "thinking"
            shown += self._read_content(self._reasoning, part.get("thinking") or part.get("summary"))
            shown += self.extend(draft, part.get("text"))
        return shown

    def _add_detail(self, piece: JsonObject) -> None:
        """A detail's text comes in pieces and its signature last, but it has to go back whole."""
        details: list[JsonObject] = self._reasoning.opaque.setdefault("details", [])
        last = details[-1] if details else {}
        continues = all(last.get(name) == piece.get(name) for name in ("type", "index")) and not last.get("signature")
        if last and continues and "data" not in piece:
            for name, value in present(**piece).items():
                last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value
        else:
            details.append(piece)

    def _add_to_call(self, piece: JsonObject) -> None:
        """Indexes and ids may be absent or repeat, so names and the arguments' own ends also tell calls apart."""
        index, vendor_id = piece.get("index"), piece.get("id")
        function: JsonObject = piece.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        arguments = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        call = self._calls.get(index if vendor_id or name or index in self._calls else None)
        if call and vendor_id and call.vendor_id and vendor_id != call.vendor_id:
            continues = arguments and not name and not _is_whole(call)  # some servers give each piece an id
            call = call if continues else self._call_with(vendor_id)
        elif call and name and call.name and name != call.name and call.pieces:
            call = None
        elif call and arguments.lstrip().startswith("{") and _is_whole(call):
            if "".join(call.pieces) in (arguments, "" if name else "{}"):  # a repeat, or a placeholder
                call.pieces.clear()
            else:
                call, name = None, name or call.name
        call = self._calls[index] = self._calls[None] = call or self.drafts.setdefault(len(self.drafts), Draft("call"))
        call.vendor_id = call.vendor_id or vendor_id
        call.name = name if name.startswith(call.name) else call.name + name
        call.opaque |= present(extra_content=piece.get("extra_content"))
        self.extend(call, arguments)

    def _call_with(self, vendor_id: str) -> Draft | None:
        """An unfinished call that another one's pieces have interrupted."""
        return next(
            (call for call in self.drafts.values() if call.vendor_id == vendor_id and not _is_whole(call)), None
        )


def _is_whole(call: Draft) -> bool:
    if not (call.pieces and call.pieces[-1].rstrip().endswith("}")):
        return False
    try:
        json.loads("".join(call.pieces))
    except ValueError:
        return False
    return True


DIALECT = Dialect(body, ChatReader)
