"""Writes values, dataclasses included, as JSON Lines."""

import dataclasses
import json
from functools import cache
from typing import Any


def _as_object(value: Any) -> dict[str, Any]:
    """Converts a dataclass. A field that is None is left out if None is also its default."""
    kind: Any = value.__class__
    return {name: item for name, always in _fields(kind) if (item := getattr(value, name)) is not None or always}


@cache
def _fields(kind: Any) -> list[tuple[str, bool]]:
    return [(field.name, field.default is not None) for field in dataclasses.fields(kind)]


to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_object).encode


def to_line(text: str) -> bytes:
    # Parsed JSON and file names can contain half of a surrogate pair, which is not valid UTF-8.
    return text.encode(errors="replace") + b"\n"
