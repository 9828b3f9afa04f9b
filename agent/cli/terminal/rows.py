"""A row of styled text, which is what all drawing is made of. It imports nothing slow, so plain output can use it too.

Styles are those of rich. They use only the terminal's own six colours and no background, so they suit any theme.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ...base.text import escape_controls

Span = tuple[str, str]  # A text and its style.


@dataclass(frozen=True, slots=True)
class Row:
    """Its texts may come from anywhere. Whatever prints a row escapes the control characters in it."""

    spans: tuple[Span, ...] = ()
    mark: Span = ("", "")  # It comes first. The further lines of a row that is wrapped are indented by its width.
    wraps: bool = True  # False for code, which the terminal wraps, so that it can be copied whole.

    @property
    def plain(self) -> str:
        return escape_controls("".join(text for text, _ in (self.mark, *self.spans)))


BLANK = Row()
INDENT: Span = ("  ", "")


def rows_of(text: str, style: str = "", mark: Span = ("", ""), wraps: bool = True) -> list[Row]:
    """One row for each line of the text. Only the first shows the mark."""
    indent = (" " * len(mark[0]), "")
    lines = enumerate(text.replace("\r\n", "\n").split("\n"))
    return [Row(((line, style),), indent if number else mark, wraps) for number, line in lines]


def joined(parts: Iterable[object]) -> str:
    """The parts that are not empty, with a dot between them."""
    return " · ".join(str(part) for part in parts if part)
