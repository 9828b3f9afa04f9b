"""Works out from a server's rejection how to change the request. No change is made twice, so the retries end."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from ..base import ModelRequest
from ..catalog import accepts_media
from ..errors import ContextOverflowError, ModelError, PassingError, RejectedError
from ..http import HEADERS_FIELD, failures
from ..messages import JsonObject, Media
from .history import Block, can_read, fingerprint
from .output_limit import MIN_LIMIT, make_room
from .quirks import Quirks, effort_in

Adjustment = tuple[Quirks, str]  # the quirks to use from now on, and a description of the change for the user

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
THOUGHT_FIELDS = {
    "thinking",
    "reasoning",
    "reasoning_effort",
    "chat_template_kwargs",
    "enable_thinking",
    "extra_body",
    "thinkingConfig",
}
REPLY_REASONING = "the reasoning of earlier replies"  # in `rejected_fields`, where "reasoning" would be the level's
# The fields that a request can do without, each with a pattern for the errors that reject it.
OPTIONAL_FIELDS = {
    "stream_options": r"stream_options|include_usage",
    "tool_stream": r"tool_stream",
    "prompt_cache_key": r"prompt_cache_key",
    "session_id": r"session_id",
    "tool_choice": r"tool.choice",
    "eager_input_streaming": r"eager_input_streaming",
    "anthropic_beta": r"anthropic.beta|beta flag",
    "x-anthropic-beta": r"anthropic.beta|beta flag",
    "providerOptions": r"providerOptions",
    "ttl": r"\bttl\b",
    "cache_control": r"cache_control|prompt caching",
    "temperature": r"temperature",
    "include": r"""['"`]include['"`]|(parameter|field): include\b|encrypted.content.{0,20}not supported""",
    "summary": r"reasoning\.summary|reasoning summar",
    "display": r"\bdisplay\b",
    "reasoning_content": r"reasoning_content",
    "reasoning_details": r"reasoning_details",
}
# The quirks that an error can turn on, each with a pattern for that error and a description of the change.
QUIRK_ERRORS = {
    "short_ids": (r"tool.call.id.{0,120}(length of 9|length 9|9 char|nine)", "shorter call ids"),
    "alternating_roles": (
        r"role .?user.? after role .?tool|roles must alternate|requests alternate",
        "alternating roles",
    ),
    "needs_reasoning": (
        r"reasoning_content.{0,80}(missing|passed back|required)|missing.{0,9}reasoning_content",
        "reasoning on every reply",
    ),
    "needs_signatures": (r"missing.{0,9}thought.signature", "a signature on every call"),
    "plain_schemas": (r"function_declarations|ref loops|\$ref\b|undefined schema", "simpler tool schemas"),
}
INVALID_REASONING = (
    r"signature|encrypted.content|thinking.{0,80}cannot be modified|\brs_\w+.{0,40}(not found|without)"
    r"|required .?reasoning.? item|could not decode the compaction blob"
)
MEDIA_WORDS = {"image/": r"image|vision|multi.?modal", "audio/": r"audio", "application/": r"pdf|document|\bfile\b"}


def adapt(error: ModelError, request: ModelRequest, body: JsonObject, quirks: Quirks) -> tuple[Quirks, str] | None:
    """The quirks for another try, and what to tell the user. None if no change to the request would help."""
    model = request.model
    if isinstance(error, PassingError):
        return None
    body = body.get("generationConfig", body)  # All the fields that Gemini can do without are in there.
    sent = next((body[name] for name in LIMIT_FIELDS if name in body), None)
    if lowered := make_room(str(error), sent, model, quirks):
        quirks, reason, limit = lowered
        change = f"with a limit of {limit} output tokens"
    elif not isinstance(error, RejectedError) or isinstance(error, ContextOverflowError):
        return None
    elif adjustment := Rejection(error.words, request, body, quirks).adjustment():
        (quirks, change), reason = adjustment, failures.quote(model.endpoint, error.words)
    else:
        return None
    return quirks, f"{model.id} refused the request: {reason} It will be asked again {change}."


@dataclass(frozen=True, slots=True)
class Rejection:
    """A request that a server has rejected, with the reason that it gave."""

    reason: str
    request: ModelRequest
    body: JsonObject
    quirks: Quirks

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.reason, re.IGNORECASE))

    def adjustment(self) -> Adjustment | None:
        """The first change that the reason calls for and that has not been made yet, or None."""
        found = self._enable_quirk() or self._drop_reasoning() or self._drop_field() or self._drop_reply_reasoning()
        return found or self._change_limit() or self._drop_media() or self._change_level()

    def _enable_quirk(self) -> Adjustment | None:
        for name, (pattern, change) in QUIRK_ERRORS.items():
            if self.mentions(pattern) and not getattr(self.quirks, name):
                return replace(self.quirks, **dict[str, Any]({name: True})), f"with {change}"
        return None

    def _drop_reasoning(self) -> Adjustment | None:
        if not self.mentions(INVALID_REASONING) or self.mentions(OPTIONAL_FIELDS["include"]):
            return None
        model = self.request.model
        return self._without_blocks(
            "its earlier reasoning", lambda it: not isinstance(it, Media) and it.opaque and can_read(model, it.opaque)
        )

    def _drop_media(self) -> Adjustment | None:
        model, kinds = self.request.model, tuple(kind for kind, words in MEDIA_WORDS.items() if self.mentions(words))
        return self._without_blocks(
            "the attachments so far",
            lambda it: (
                isinstance(it, Media) and it.media_type.startswith(kinds) and accepts_media(model, it.media_type)
            ),
        )

    def _without_blocks(self, what: str, is_rejected: Callable[[Block], object]) -> Adjustment | None:
        messages = enumerate(self.request.messages)
        blocks = {fingerprint(at, block) for at, message in messages for block in message.content if is_rejected(block)}
        if blocks <= self.quirks.rejected_blocks:
            return None
        return replace(self.quirks, rejected_blocks=self.quirks.rejected_blocks | blocks), f"without {what}"

    def _drop_field(self) -> Adjustment | None:
        if self.mentions(QUIRK_ERRORS["needs_reasoning"][0]):  # This error names a field because it is missing.
            return None
        sent = {name for fields in _objects_in(self.body) for name in fields}
        names = {name for name, pattern in OPTIONAL_FIELDS.items() if name in sent and self.mentions(pattern)}
        if "ttl" in names:  # Its path names `cache_control`, which the server may well accept without it.
            names.discard("cache_control")
        return self._without_fields(names) if names else None

    def _drop_reply_reasoning(self) -> Adjustment | None:
        is_sent = any("reasoning" in message for message in self.body.get("messages", ()))
        names_the_level = self.mentions(r"reasoning.(effort|value)")  # Ollama calls an effort a "reasoning value".
        is_the_level = names_the_level or ("reasoning" in self.body and not self.mentions("message"))
        if is_sent and self.mentions(r"\breasoning\b") and not is_the_level:
            return self._without_fields({REPLY_REASONING})
        return None

    def _without_fields(self, names: set[str]) -> Adjustment:
        quirks = replace(self.quirks, rejected_fields=self.quirks.rejected_fields | names)
        return quirks, f"without {' and '.join(sorted(names))}"

    def _change_limit(self) -> Adjustment | None:
        name = next((name for name in LIMIT_FIELDS if name in self.body), None)
        if not name or not self.mentions(r"max.?(completion|output|new)?.?tokens|(output|completion) tokens"):
            return None
        numbers = [int(number.replace(",", "")) for number in re.findall(r"\b\d{1,9}(?:,\d{3}){0,2}\b", self.reason)]
        lower = [number for number in numbers if MIN_LIMIT <= number < self.body[name]]
        if lower and not self.quirks.output_limit:
            limit = max(lower) - (1 if self.mentions("exclusive") else 0)
            return replace(self.quirks, output_limit=limit), f"with a limit of {limit} output tokens"
        if lower or self.request.model.endpoint.api == "anthropic":
            return None  # The limit was already lowered once, or the API requires the field.
        if name == "max_tokens" and self.mentions("max_completion_tokens"):
            return replace(self.quirks, limit_field="max_completion_tokens"), "with max_completion_tokens"
        if name == "max_completion_tokens" and self.mentions(name):
            rejected = self.quirks.rejected_fields | {name}  # This stops the two names from alternating for ever.
            return replace(self.quirks, limit_field="max_tokens", rejected_fields=rejected), "with max_tokens"
        return self._without_fields({name})

    def _change_level(self) -> Adjustment | None:
        level = self.quirks.level(self.request.thought_level)
        named = self.mentions(r"think|thought|reasoning|effort|output_config|chat_template_kwargs|extra_body")
        if not (level and named and THOUGHT_FIELDS & self.body.keys()):
            return None
        if effort_in(self.body) == "max" and "thinking" not in self.body:
            return replace(self.quirks, max_is_xhigh=True), "with the effort xhigh"
        quirks = replace(self.quirks, rejected_levels=self.quirks.rejected_levels | {level})
        fallback = quirks.level(level)
        return quirks, f"at the thought level {fallback}" if fallback else "without a thought level"


def drop_fields(body: JsonObject, names: frozenset[str]) -> None:
    """This also changes items of the encoded history, but before their first send, since new quirks renew it."""
    for fields in _objects_in(body) if names else ():
        for name in names:
            fields.pop(name, None)


def _objects_in(body: JsonObject) -> Iterator[JsonObject]:
    """The objects that may hold an optional field. Tool schemas and arguments are skipped, as they use any names."""
    yield body
    yield from (body[name] for name in ("reasoning", "thinking", "generationConfig", HEADERS_FIELD) if name in body)
    yield from body.get("tools", ())
    messages: list[JsonObject] = body.get("messages", [])
    yield from messages
    for content in (body.get("system"), *(message["content"] for message in messages)):
        if isinstance(content, list):
            for block in cast(list[JsonObject], content):
                yield from filter(None, (block, block.get("cache_control")))
