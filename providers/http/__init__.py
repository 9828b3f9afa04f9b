"""Text and JSON that every server accepts."""

import json
from collections.abc import Mapping
from typing import Any, cast

from pydantic_core import PydanticSerializationError, from_json, to_json

from ..messages import JsonObject, Media


def well_formed(text: str) -> str:
    """Join the halves of surrogate pairs and replace lone ones, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def encode(body: JsonObject) -> bytes:
    try:
        return to_json(body, inf_nan_mode="null")
    except PydanticSerializationError:
        return to_json(_mended(body), inf_nan_mode="null")


def decode(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:  # The quick parser refuses half of a surrogate pair, and servers do split them.
        return json.loads(text)


def _mended(value: Any) -> Any:
    if isinstance(value, dict):
        return {well_formed(name): _mended(item) for name, item in cast(JsonObject, value).items()}
    if isinstance(value, list):
        return [_mended(item) for item in cast(list[Any], value)]
    return well_formed(value) if isinstance(value, str) else value


def present(**fields: Any) -> JsonObject:
    """The fields that have something to say. Servers refuse nulls and empty lists that they would do without."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def overlaid(body: JsonObject, extra: Mapping[str, Any]) -> JsonObject:
    """Objects merge field by field, and any other value replaces the one beneath."""
    merged = dict(body)
    for name, value in extra.items():
        both = isinstance(value, dict) and isinstance(body.get(name), dict)
        merged[name] = overlaid(body[name], cast(JsonObject, value)) if both else value
    return merged


def mark_for_cache(system: list[JsonObject], messages: list[JsonObject]) -> None:
    """Set Anthropic's breakpoints. They go on blocks, since not every host of Claude takes one for the request.

    One is where the last request ended: from the newest, the server looks back only 20 blocks.
    """
    replies = [place for place, message in enumerate(messages) if message["role"] == "assistant" and place]
    system[:] = _marked(system)
    for end in (*replies[-1:], len(messages)) if messages else ():
        if (message := messages[end - 1])["role"] != "assistant":
            messages[end - 1] = message | {"content": _marked(message["content"])}  # The next request shares the old.


def _marked(blocks: list[JsonObject]) -> list[JsonObject]:
    return [*blocks[:-1], *(block | {"cache_control": {"type": "ephemeral"}} for block in blocks[-1:])]


def file_fields(media: Media) -> JsonObject:
    return {"filename": media.name or "document.pdf", "file_data": data_url(media)}


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.data}"
