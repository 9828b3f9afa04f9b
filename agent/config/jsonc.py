"""Changes one value in JSON that has comments and trailing commas, and leaves every other character as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_UNCLOSED_COMMENT = r"/\*(?![\s\S]*?\*/)[\s\S]*"  # It is matched whole, so that its end is looked for only once.
_SPACE = " \t\r\n"
# In the next two patterns, group 1 matches text that must be kept, such as a string with "//" in it.
_COMMENT = re.compile(rf"({_STRING}|{_UNCLOSED_COMMENT})|\A\ufeff|//[^\r\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(rf"({_STRING}|[{{\[]\s*,)|,(?=\s*[}}\]])")
_SEPARATORS = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Member:
    name: str
    value: Any
    start: int  # The offset of the value, not of the name.
    end: int


def parse(text: str) -> Any:
    """Text without a value counts as an empty object. Invalid text raises a ValueError or a RecursionError."""
    return json.loads(strict) if (strict := _to_strict(text)).strip(_SPACE) else {}


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """The text with the value set at `path`. It must parse, and any parents that the value has must be objects."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _to_strict(text).strip(_SPACE):
        text += (newline if "//" in text.rpartition("\n")[2] else "") + "{}" + newline
    strict = _to_strict(text)
    indent = indented[1] if (indented := re.search(r'(?m)^([ \t]+)"', _to_strict(text, "_"))) else "  "
    brace = strict.index("{")
    for depth, name in enumerate(path, 1):
        members = {member.name: member for member in _members(strict, brace)}
        if not (found := members.get(name)):
            for inner in reversed(path[depth:]):
                value = {inner: value}
            member = f"{json.dumps(name)}: {json.dumps(value, indent=indent, ensure_ascii=False)}"
            lines = "".join(f"{newline}{indent * depth}{line}" for line in member.split("\n"))
            # The new member goes first in its object, so that no existing line needs a comma added.
            rest_of_line = re.compile(r"[ \t]*(//[^\r\n]*)?(?=\r?\n)").match(text, brace + 1)
            at = rest_of_line.end() if rest_of_line else brace + 1
            ending = "," if members else "" if rest_of_line else newline + indent * (depth - 1)
            return text[:at] + lines + ending + text[at:]
        if depth == len(path) and found.value != value:
            return text[: found.start] + json.dumps(value, ensure_ascii=False) + text[found.end :]
        brace = found.start
    return text


def _to_strict(text: str, filler: str = " ") -> str:
    """Overwrite comments and trailing commas with `filler`. The result is strict JSON with unchanged offsets."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", filler, found[0]), text)
    return text


def _members(strict: str, brace: int) -> Iterator[_Member]:
    def skip_separators(position: int) -> int:
        return found.end() if (found := _SEPARATORS.match(strict, position)) else position

    end = brace + 1
    while strict[start := skip_separators(end)] != "}":
        name, end = _decode(strict, start)
        value, end = _decode(strict, start := skip_separators(end))
        yield _Member(name, value, start, end)
