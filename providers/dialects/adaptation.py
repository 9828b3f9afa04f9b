"""Learn from a refusal how to ask again. A lesson applies only while it changes the request, so none repeats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from ..base import ModelRequest
from ..catalog import accepts_media
from ..messages import JsonObject, Media
from .history import fingerprint
from .quirks import Quirks

Lesson = tuple[Quirks, str]  # how to ask from now on, and the change in words for the user

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
MIN_LIMIT = 512  # a smaller number in a refusal is something else, such as a status
THOUGHT_FIELDS = {"thinking", "reasoning", "reasoning_effort", "chat_template_kwargs", "extra_body"}
# The fields that a request can do without, and how a refusal names each.
OPTIONAL_FIELDS = {
    "stream_options": r"stream_options|include_usage",
    "tool_stream": r"tool_stream",
    "prompt_cache_key": r"prompt_cache_key",
    "cache_control": r"cache_control|prompt caching",
    "temperature": r"temperature",
    "include": r"""['"`]include['"`]|(parameter|field): include\b|encrypted.content.{0,20}not supported""",
    "summary": r"reasoning\.summary|reasoning summar",
    "display": r"\bdisplay\b",
    "reasoning_content": r"reasoning_content",
    "reasoning_details": r"reasoning_details",
}
# The rules that a history can break, by the quirk that keeps each.
RULES = {
    "short_ids": (r"tool.call.id.{0,120}(length of 9|length 9|9 char|nine)", "shorter call ids"),
    "alternates": (r"role .?user.? after role .?tool|roles must alternate", "alternating roles"),
    "wants_reasoning": (
        r"reasoning_content.{0,80}(missing|passed back|required)|missing.{0,9}reasoning_content",
        "reasoning on every reply",
    ),
    "wants_signatures": (r"missing.{0,9}thought.signature", "a signature on every call"),
    "plain_schemas": (r"function_declarations", "simpler tool schemas"),
}
SPOILED_REASONING = (
    r"signature|encrypted.content|thinking.{0,80}cannot be modified|\brs_\w+.{0,40}(not found|without)"
    r"|required .?reasoning.? item"
)
MEDIA_WORDS = {"image/": r"image|vision|multi.?modal", "audio/": r"audio", "application/": r"pdf|document|\bfile\b"}


@dataclass(frozen=True, slots=True)
class Refusal:
    words: str
    request: ModelRequest
    body: JsonObject
    quirks: Quirks

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words, re.IGNORECASE))

    def lesson(self) -> Lesson | None:
        return self._rule() or self._reasoning() or self._field() or self._limit() or self._media() or self._level()

    def _rule(self) -> Lesson | None:
        for name, (pattern, change) in RULES.items():
            if self.says(pattern) and not getattr(self.quirks, name):
                return replace(self.quirks, **dict[str, Any]({name: True})), f"with {change}"
        return None

    def _reasoning(self) -> Lesson | None:
        if not self.says(SPOILED_REASONING) or self.says(OPTIONAL_FIELDS["include"]):
            return None
        origin = self.request.model.origin
        sent = {
            fingerprint(place, block)
            for place, message in enumerate(self.request.messages)
            for block in message.content
            if not isinstance(block, Media) and block.opaque and block.opaque.origin == origin
        }
        return self._without(sent, "its earlier reasoning")

    def _media(self) -> Lesson | None:
        kinds = tuple(kind for kind, pattern in MEDIA_WORDS.items() if self.says(pattern))
        sent = {
            fingerprint(place, block)
            for place, message in enumerate(self.request.messages)
            for block in message.content
            if isinstance(block, Media)
            and block.media_type.startswith(kinds)
            and accepts_media(self.request.model, block.media_type)
        }
        return self._without(sent, "the attachments so far")

    def _without(self, blocks: set[int], what: str) -> Lesson | None:
        if blocks <= self.quirks.refused_blocks:
            return None
        return replace(self.quirks, refused_blocks=self.quirks.refused_blocks | blocks), f"without {what}"

    def _field(self) -> Lesson | None:
        if self.says(RULES["wants_reasoning"][0]):  # it asks for the field that it names
            return None
        sent = {name for holder in _holders(self.body) for name in holder}
        names = {name for name, pattern in OPTIONAL_FIELDS.items() if name in sent and self.says(pattern)}
        return self._dropping(names) if names else None

    def _dropping(self, names: set[str]) -> Lesson:
        quirks = replace(self.quirks, refused_fields=self.quirks.refused_fields | names)
        return quirks, f"without {' and '.join(sorted(names))}"

    def _limit(self) -> Lesson | None:
        name = next((name for name in LIMIT_FIELDS if name in self.body), None)
        if not name or not self.says(r"max.?(completion|output|new)?.?tokens|(output|completion) tokens"):
            return None
        numbers = [int(number.replace(",", "")) for number in re.findall(r"\b\d{1,9}(?:,\d{3}){0,2}\b", self.words)]
        lower = [number for number in numbers if MIN_LIMIT <= number < self.body[name]]
        if lower and not self.quirks.output_limit:
            limit = max(lower) - self.says("exclusive")
            return replace(self.quirks, output_limit=limit), f"with a limit of {limit} output tokens"
        api = self.request.model.endpoint.api
        if lower or api == "anthropic":  # which requires the field
            return None
        if name == "max_tokens" and self.says("max_completion_tokens"):
            return replace(self.quirks, limit_field="max_completion_tokens"), "with max_completion_tokens"
        if name == "max_completion_tokens" and self.says(name):
            refused = self.quirks.refused_fields | {name}  # so that the two names cannot take turns for ever
            return replace(self.quirks, limit_field="max_tokens", refused_fields=refused), "with max_tokens"
        return self._dropping({name})

    def _level(self) -> Lesson | None:
        level = self.quirks.level(self.request.thought_level)
        named = self.says(r"think|thought|reasoning|effort|output_config|chat_template_kwargs|extra_body")
        if not (level and named and THOUGHT_FIELDS & self.body.keys()):
            return None
        quirks = replace(self.quirks, refused_levels=self.quirks.refused_levels | {level})
        return quirks, f"at the thought level {quirks.level(level) or 'of its own choice'}"


def drop_fields(body: JsonObject, names: frozenset[str]) -> None:
    for holder in _holders(body) if names else ():
        for name in names:
            holder.pop(name, None)


def _holders(body: JsonObject) -> Iterator[JsonObject]:
    """The objects that may hold an optional field. A tool's schema or arguments may use the same names."""
    yield body
    yield from (body[name] for name in ("reasoning", "thinking") if name in body)
    messages: list[JsonObject] = body.get("messages", [])
    yield from messages
    for content in (body.get("system"), *(message["content"] for message in messages)):
        if isinstance(content, list):
            yield from cast(list[JsonObject], content)
