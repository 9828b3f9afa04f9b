"""The words of a shell command, and how much of each is known before it runs."""

import re
from dataclasses import dataclass
from typing import Literal

# Stands in for a substitution. No command line can hold this character.
SUBSTITUTION = "\0"
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)

_VARIABLE = r"\$(?:\w+|[@*#?$!-]|\{\w+(?::?-[\w./-]*)?\})|\0"
_UNQUOTED = re.compile(
    rf"""(?P<variable>{_VARIABLE})|'(?P<quoted>[^'\0]*)'|"(?P<string>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>[^\n\0])"""
    r"""|(?P<bare>[^ \t\n|&;()<>'"\\`$]|\$(?![({\['"\\]))""",
    re.ASCII | re.DOTALL,
)
_IN_STRING = re.compile(
    rf"""(?P<variable>{_VARIABLE})|\\(?P<escaped>[$`"\\])|(?P<quoted>[^`$\\]|\\(?![\n\0])|\$(?![({{\[\\]))""", re.ASCII
)


@dataclass(frozen=True)
class Word:
    text: str  # without its quotes
    kind: Literal["literal", "glob", "hidden"] = "literal"  # a glob becomes paths; a hidden word, anything
    start: str = ""  # what comes before the first expansion


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[Word, ...]
    has_assignments: bool = False


UNKNOWN = Word("", "hidden")


def pieces(source: str, syntax: re.Pattern[str] = _UNQUOTED) -> list[tuple[str, str]]:
    """Takes quotes off one word, as pairs of a kind and a text. Raises ValueError for any other syntax."""
    found: list[tuple[str, str]] = []
    position = 0
    while position < len(source):
        if not (piece := syntax.match(source, position)) or not (kind := piece.lastgroup):
            raise ValueError(source[position:])
        found += pieces(piece[kind], _IN_STRING) if kind == "string" else [(kind, piece[kind])]
        position = piece.end()
    return found


def read_word(source: str) -> Word:
    """Raises ValueError unless bash would surely take the source as one word."""
    parts = pieces(source)
    text = "".join(part for _, part in parts).replace(SUBSTITUTION, "$()")
    # The text as the expansions see it: a variable is a NUL, and what is quoted means nothing to them.
    active = "".join(
        part if kind == "bare" else ("\0" if kind == "variable" else "_") * len(part) for kind, part in parts
    )
    braces = active.partition("{")[2].rpartition("}")[0]
    has_braces = "," in braces or ".." in braces
    first = re.search(r"[\0*?[]|(?<![^=:])~" + (r"|\{" if has_braces else ""), active)
    if not first or source == "[":
        return Word(text)
    return Word(text, "hidden" if has_braces or "\0" in active else "glob", text[: first.start()])
