"""MCP Apps, the extension of MCP with which a tool names a web page that shows its result."""

import json
import math
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any, cast

from ..base import JsonObject, ToolError
from ..secrets import Secrets
from .base import as_dict

EXTENSION = "io.modelcontextprotocol/ui"
MIME_TYPE = "text/html;profile=mcp-app"
SCHEME = "ui://"
MAX_DEPTH = 100  # The reader of a log takes 200 levels, and a record needs some for itself.


def ui_of(sent: JsonObject) -> JsonObject:
    """What a tool, a resource or its content says for this extension."""
    return as_dict(as_dict(sent.get("_meta")).get("ui"))


def app_uri(tool: JsonObject) -> str | None:
    uri = ui_of(tool).get("resourceUri") or as_dict(tool.get("_meta")).get("ui/resourceUri")  # The older form.
    return uri if isinstance(uri, str) and uri.startswith(SCHEME) else None


def is_visible(tool: JsonObject, caller: str) -> bool:
    """`caller` is "model" or "app". A tool that says nothing is for both."""
    callers = ui_of(tool).get("visibility")
    return callers is None or caller in (callers if isinstance(callers, list) else [callers])


def for_client(sent: JsonObject, secrets: Secrets, max_bytes: int) -> JsonObject:
    """A server's JSON with keys hidden, and with null for numbers that JSON lacks. Raises a ToolError past a limit."""
    cleaned = _cleaned(sent, secrets, MAX_DEPTH)
    if len(json.dumps(cleaned, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")) > max_bytes:
        raise ToolError(f"The server's answer is over the limit of {max_bytes >> 20} MiB.")
    return cleaned


def _cleaned(value: Any, secrets: Secrets, depth: int) -> Any:
    if depth < 0:
        raise ToolError(f"The server's answer is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, dict):
        fields = {secrets.hide(name): _cleaned(it, secrets, depth - 1) for name, it in cast(JsonObject, value).items()}
        if isinstance(blob := fields.get("blob"), str):
            fields["blob"] = _hidden_in_base64(blob, secrets)
        return fields
    if isinstance(value, list):
        return [_cleaned(item, secrets, depth - 1) for item in cast(list[Any], value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return secrets.hide(value) if isinstance(value, str) else value


def _hidden_in_base64(blob: str, secrets: Secrets) -> str:
    with suppress(ValueError):
        text = b64decode(blob).decode(errors="surrogateescape")
        if (hidden := secrets.hide(text)) != text:
            return b64encode(hidden.encode(errors="surrogateescape")).decode()
    return blob
