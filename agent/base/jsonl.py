"""JSON, one value a line."""

import dataclasses
import json
from functools import cache
from typing import Any


def _fields(value: Any) -> dict[str, Any]:
    """A dataclass as an object, less the fields that are None by default and still are."""
    kind: Any = value.__class__
    return {name: item for name, kept in _names(kind) if (item := getattr(value, name)) is not None or kept}


@cache
def _names(kind: Any) -> list[tuple[str, bool]]:
    return [(field.name, field.default is not None) for field in dataclasses.fields(kind)]


to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_fields).encode


def to_line(text: str) -> bytes:
    # JSON and file names can both bring in half of a surrogate pair, which strict readers refuse.
    return text.encode(errors="replace") + b"\n"
