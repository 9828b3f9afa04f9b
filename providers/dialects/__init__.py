"""The wire formats of model APIs. This file holds the helpers that their request bodies share.

Each dialect types its body with its SDK's TypedDicts, so that pyright checks it, and then adds what the SDK lacks.
"""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from ..messages import JsonObject, Media

Fields = TypeVar("Fields", bound=Mapping[str, Any])


def without_empty(fields: Fields) -> Fields:
    """Leave out nulls, empty strings and empty lists. Some servers reject them, even in an optional field."""
    return cast(Fields, {name: value for name, value in fields.items() if value not in (None, "", [])})


def with_extra(fields: Fields, extra: JsonObject) -> Fields:
    """A copy with fields that pyright cannot check: a vendor's extensions, or opaque data from an earlier reply."""
    return cast(Fields, {**fields, **extra})


def finish_body(standard: Mapping[str, object], extra_before: Mapping[str, JsonObject]) -> JsonObject:
    """Insert each group of extra fields before the standard field that is its key, and leave out empty fields."""
    body: JsonObject = {}
    for name, value in standard.items():
        body |= extra_before.get(name, {}) | {name: value}
    return without_empty(body)


def add_cache_breakpoints(messages: list[Fields]) -> None:
    """Mark the end of this request and of the previous one, since Claude looks back only 20 blocks from a breakpoint.

    The marks go on blocks, since not every host of Claude accepts one on the request itself.
    """
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant" and index]
    for end in (*replies[-1:], len(messages)) if messages else ():
        if (message := messages[end - 1])["role"] != "assistant":  # It is copied, since later requests reuse it.
            messages[end - 1] = with_extra(message, {"content": with_cache_breakpoint(message["content"])})


def with_cache_breakpoint(blocks: list[Fields]) -> list[Fields]:
    return [*blocks[:-1], *(with_extra(block, {"cache_control": {"type": "ephemeral"}}) for block in blocks[-1:])]


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.data}"
