"""Follows the editor's open documents, and suggests the next edit near the cursor."""

from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from ....tools.base import JsonObject
from ...base.errors import GalleyError
from ...config.settings import Settings
from ...core.feature import Feature
from ...sessions.methods import Host

Encoding = Literal["utf-16", "utf-8", "utf-32"]

RECENT_EDITS = 5
NO_MODEL = 'Next-edit suggestions are off. To turn them on, set model = "PROVIDER/MODEL" in [suggestions].'


@dataclass
class Negotiated:
    encoding: Encoding = "utf-16"  # The unit in which a position counts the characters of its line.


def reason(settings: Settings) -> str | None:
    return None if settings.suggestions.model else NO_MODEL


def capabilities(host: Host, offered: JsonObject) -> JsonObject:
    try:
        if reason(host.backend.settings()):
            return {}
    except GalleyError:  # A mistake in the config file is reported when a session opens, where editors show it.
        return {}
    listed = offered.get("positionEncodings")
    known = [it for it in cast(list[Any], listed if isinstance(listed, list) else []) if it in get_args(Encoding)]
    encoding = host.state(Negotiated).encoding = known[0] if known else Negotiated.encoding
    events: JsonObject = {"didOpen": {}, "didChange": {"syncKind": "incremental"}, "didSave": {}}
    events |= {"didFocus": {}, "didClose": {}}
    context: JsonObject = {"editHistory": {"maxCount": RECENT_EDITS}, "diagnostics": {}}
    return {"nes": {"events": {"document": events}, "context": context}, "positionEncoding": encoding}


METHODS = {
    "nes/start": ".methods:start",
    "nes/suggest": ".methods:suggest",
    "nes/accept": ".methods:accept",
    "nes/reject": ".methods:reject",
    "nes/close": ".methods:close",
    "document/didOpen": ".methods:did_open",
    "document/didChange": ".methods:did_change",
    "document/didSave": ".methods:did_save",
    "document/didFocus": ".methods:did_focus",
    "document/didClose": ".methods:did_close",
}

FEATURE = Feature(unprefixed_methods=METHODS, unavailable=":reason", capabilities=":capabilities")
