"""Finds the characters of a recipe that a model or a terminal acts on, but that a reader does not see."""

import re
from collections.abc import Iterator
from typing import Literal, cast

from pydantic import Field

from ...sessions.methods import Reply
from .format import members
from .template import Templates

Kind = Literal["tag", "bidi", "zero_width", "control"]

_RUNS: dict[Kind, str] = {
    "tag": "[\U000e0000-\U000e007f]+",
    "bidi": "[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]+",
    # One U+FE0E or U+FE0F is part of many an emoji. Runs of variation selectors can carry data.
    "zero_width": (
        "(?:[\xad\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200d\u2060-\u2065\u206a-\u206f\u3164\ufe00-\ufe0d"
        "\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0080-\U000e0fff]|[\ufe0e\ufe0f]{2,})+"
    ),
    "control": "(?:[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]|\r(?!\n))+",
}
HIDDEN = re.compile("|".join(f"(?P<{kind}>{run})" for kind, run in _RUNS.items()))
_LINE_BREAKS = "\r\x85\u2028\u2029"  # YAML ends a line, and so a comment, at these too.
MAX_SHOWN = 200  # Characters of one run.


class Hidden(Reply):
    """A run of hidden characters. Lines and columns count from 1, and a column is a code point."""

    kind: Kind
    file: str | None = Field(description="A sub-recipe's path, or null for the recipe itself.")
    field: str | None = Field(description="Set if they are written as escapes. The place is then within its value.")
    line: int
    column: int | None = Field(description="Null for an escape in a template's expression.")
    count: int
    characters: str = Field(description="The first 200, as escapes.")
    spells: str | None = Field(description="The ASCII text that Unicode tags stand for.")


def escape_hidden(text: str) -> str:
    """Write each hidden character as an escape that YAML and Python both read."""
    return HIDDEN.sub(lambda run: _escaped(run[0]), text)


def without_hidden(text: str) -> str:
    """The text with a visible character for each hidden one, and with the same structure as YAML."""
    return HIDDEN.sub(lambda run: "".join(it if it in _LINE_BREAKS else "\ufffd" for it in run[0]), text)


def hidden_in_text(text: str, file: str | None, field: str | None = None) -> Iterator[Hidden]:
    # YAML and Jinja leave an escaped surrogate pair as two halves, which a request to the model would join.
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    for run in HIDDEN.finditer(text):
        kind = cast(Kind, run.lastgroup)
        yield Hidden(
            kind=kind,
            file=file,
            field=field,
            line=text.count("\n", 0, run.start()) + 1,
            column=run.start() - text.rfind("\n", 0, run.start()),
            count=len(run[0]),
            characters=_escaped(run[0][:MAX_SHOWN]),
            spells=escape_hidden("".join(chr(ord(it) & 0x7F) for it in run[0])) if kind == "tag" else None,
        )


def hidden_in_fields(value: object, file: str | None, field: str = "") -> Iterator[Hidden]:
    """Looks in the keys and the values, and in the strings of templates, which have escapes of their own."""
    if isinstance(value, str):
        yield from hidden_in_text(value, file, field)
        for line, string in Templates({}).strings(without_hidden(value)) if "\\" in value and "{" in value else ():
            for found in hidden_in_text(string, file, field):
                yield found.model_copy(update={"line": line, "column": None})
    for key, item in members(value):
        inner = f"{field}.{escape_hidden(str(key)[:100])}".removeprefix(".")
        yield from hidden_in_fields(key, file, inner)
        yield from hidden_in_fields(item, file, inner)


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode()
