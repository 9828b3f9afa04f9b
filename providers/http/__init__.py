"""The HTTP layer under all dialects. This file has the parts that need no HTTP client, and imports none."""

import json
import os
from typing import Any, cast

from pydantic_core import PydanticSerializationError, from_json, to_json

from ..messages import JsonObject

HEADERS_FIELD = ":headers"  # Under this key, a body may hold headers for its request. The transport takes them out.


def name_socks_versions() -> None:
    """Rewrite `socks://` in this process's proxy variables. GNOME sets that scheme, and httpx refuses to start with it.

    The variables are changed, and not one client, because libraries make clients of their own.
    """
    for name, value in list(os.environ.items()):
        if name.lower() in ("all_proxy", "http_proxy", "https_proxy") and value.lower().startswith("socks://"):
            os.environ[name] = f"socks5h://{value.partition('://')[2]}"


def well_formed(text: str) -> str:
    """Make the text encodable as UTF-8: join the halves of each surrogate pair, and replace any half that is alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def encode(value: object) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:
        return to_json(_well_formed_json(value), inf_nan_mode="null")


def decode(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:  # The fast parser rejects half a surrogate pair, and servers do split pairs across events.
        return json.loads(text)


def _well_formed_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {well_formed(name): _well_formed_json(item) for name, item in cast(JsonObject, value).items()}
    if isinstance(value, list):
        return [_well_formed_json(item) for item in cast(list[Any], value)]
    return well_formed(value) if isinstance(value, str) else value
