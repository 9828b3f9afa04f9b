"""Reads the events of OpenAI's Chat Completions API, in all the forms in which compatible servers send them."""

import json
from typing import Any, cast

from ..base import ReasoningDelta, TextDelta
from ..messages import Finish, JsonObject
from . import without_empty
from .reader import Deltas, PartialBlock, Reader, ReportedError, filtered_categories
from .usage import openai_usage

FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "sensitive"), "refusal"),
}
FAILED_FINISHES = {"error", "network_error", "abort", "insufficient_system_resource", "function_call_filter"}


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._text, self._reasoning = PartialBlock("text"), PartialBlock("reasoning")
        self.blocks = {"reasoning": self._reasoning, "text": self._text}
        self._calls: dict[int | None, PartialBlock] = {}  # the latest call at each index; under None, the latest of all

    def read_usage(self, event: JsonObject) -> None:
        self._read_usage(event, first_choice(event))

    def read(self, event: JsonObject) -> Deltas:
        self._read_usage(event, choice := first_choice(event))
        if choice.get("finish_reason") or choice.get("error"):
            self._read_ending(choice)
        # Some servers send a whole `message`. It is read only if no delta came first, since it would repeat them.
        return self._read_delta(choice.get("delta") or (not self.begun and choice.get("message")) or {})

    def _read_usage(self, event: JsonObject, choice: JsonObject) -> None:
        for holder in (event.get("x_groq"), choice, event):
            if holder and (usage := holder.get("usage")):
                self.usage = openai_usage(usage, "prompt_tokens", "completion_tokens") or self.usage

    def _read_ending(self, choice: JsonObject) -> None:
        reason = (choice.get("finish_reason") or "").lower().partition(":")[0]
        if choice.get("error") or reason in FAILED_FINISHES:
            raise ReportedError(choice.get("error") or f"the reply ended with {choice['finish_reason']}")
        if reason and self.finish in (None, "stop"):
            self.finish = FINISHES.get(reason, "stop")
        if FINISHES.get(reason) == "refusal":
            self.refusal = _refusal_reason(choice) or self.refusal

    def _read_delta(self, delta: JsonObject) -> Deltas:
        if len(delta) == 1 and self._text.pieces and isinstance(delta.get("content"), str):  # the common case
            return self.extend(self._text, delta["content"])
        shown: list[TextDelta | ReasoningDelta] = []
        if name := next(filter(delta.get, ("reasoning_content", "reasoning")), None):
            self._reasoning.opaque["field"] = name  # A server that sends one of these fields expects it back.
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
        """Gemini sends its reasoning as flagged text in a `<thought>` tag, which the answer's first piece closes."""
        content = delta.get("content")
        match delta:
            case {"content": str(text), "extra_content": {"google": {"thought": True}}}:
                return self.extend(self._reasoning, text.removeprefix("<thought>").removesuffix("</thought>"))
            case {"content": str(text)} if self._reasoning.pieces and not self._text.pieces:
                return self.extend(self._text, text.removeprefix("</thought>"))
            case _:
                return self._read_content(self._text, content)

    def _read_content(self, block: PartialBlock, content: Any) -> Deltas:
        if not isinstance(content, list):
            return self.extend(block, content)
        shown: list[TextDelta | ReasoningDelta] = []
        for part in cast(list[JsonObject], content):
            if part.get("thinking"):
                self._reasoning.opaque["part"] = "thinking"
            shown += self._read_content(self._reasoning, part.get("thinking") or part.get("summary"))
            shown += self.extend(block, part.get("text"))
        return shown

    def _add_detail(self, piece: JsonObject) -> None:
        """Join the pieces of an entry of `reasoning_details`, which must be sent back whole. Its signature is last."""
        details: list[JsonObject] = self._reasoning.opaque.setdefault("details", [])
        last = details[-1] if details else {}
        continues = all(last.get(name) == piece.get(name) for name in ("type", "index")) and not last.get("signature")
        if last and continues and "data" not in piece:
            for name, value in without_empty(piece).items():
                last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value
        else:
            details.append(piece)

    def _add_to_call(self, piece: JsonObject) -> None:
        """Add a piece to its call. Indexes and ids may be absent or repeat, so a name or a `{` can start a call."""
        index, vendor_id = piece.get("index"), piece.get("id")
        function: JsonObject = piece.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        arguments = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        call = self._calls.get(index if vendor_id or name or index in self._calls else None)
        if call and vendor_id and call.vendor_id and vendor_id != call.vendor_id:
            continues = arguments and not name and not _is_complete(call)  # Some servers give each piece a new id.
            call = call if continues else self._unfinished_call(vendor_id)
        elif call and name and call.name and name != call.name and call.pieces:
            call = None
        elif call and arguments.lstrip().startswith("{") and _is_complete(call):
            if "".join(call.pieces) in (arguments, "" if name else "{}"):
                call.pieces.clear()  # The earlier arguments were the same ones, or an empty placeholder.
            else:
                call, name = None, name or call.name
        call = self._calls[index] = self._calls[None] = call or self.new_block("call")
        call.vendor_id = call.vendor_id or vendor_id
        call.name = name if name.startswith(call.name) else call.name + name
        call.opaque |= without_empty({"extra_content": piece.get("extra_content")})
        self.extend(call, arguments)

    def _unfinished_call(self, vendor_id: str) -> PartialBlock | None:
        calls = (call for call in self.blocks.values() if call.vendor_id == vendor_id)
        return next((call for call in calls if not _is_complete(call)), None)


def first_choice(event: JsonObject) -> JsonObject:
    return event["choices"][0] if event.get("choices") else {}


def _refusal_reason(choice: JsonObject) -> str:
    if categories := filtered_categories(choice.get("content_filter_results") or {}):
        return f"The content filter found: {categories}"
    native = choice.get("native_finish_reason")  # OpenRouter passes on the vendor's own word, such as RECITATION.
    return f"The vendor's reason is {native}" if native and native not in FINISHES else ""


def _is_complete(call: PartialBlock) -> bool:
    """Whether the arguments so far are a complete JSON object."""
    if not (call.pieces and call.pieces[-1].rstrip().endswith("}")):
        return False
    try:
        json.loads("".join(call.pieces))
    except ValueError:
        return False
    return True
