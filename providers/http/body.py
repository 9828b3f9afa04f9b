"""Encodes a request's body, without encoding the whole conversation again at each step."""

from typing import Any, cast

from ..messages import JsonObject
from . import encode


class Repeated(JsonObject):
    """An item of a list in a body that later requests repeat. It is encoded once, so never change it after a send."""

    __slots__ = ("_encoded",)

    def __init__(self, fields: JsonObject) -> None:
        super().__init__(fields)
        self._encoded = b""

    def encoded(self) -> bytes:
        self._encoded = self._encoded or encode(self)
        return self._encoded


def encode_body(body: JsonObject) -> bytes:
    """The same bytes as `encode` gives."""
    pieces = [b"{"]
    for number, (name, value) in enumerate(body.items()):
        pieces += b"," if number else b"", encode(name), b":"
        if isinstance(value, list) and Repeated in map(type, items := cast(list[Any], value)):
            for index, item in enumerate(items):
                pieces += b"," if index else b"[", item.encoded() if isinstance(item, Repeated) else encode(item)
            pieces.append(b"]")
        else:
            pieces.append(encode(cast(object, value)))
    return b"".join([*pieces, b"}"])
