"""Turns rows into lines for a terminal. All styled text passes through here, and has its control characters escaped."""

import os
from collections.abc import Iterable, Iterator
from io import StringIO

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

from ...base.text import escape_controls
from .rows import Row, Span

Block = Row | Table
Line = list[Segment]

MIN_WIDTH = 8  # Columns that are left for the text of a row, however wide its mark is.
_console = Console(file=StringIO(), legacy_windows=False)  # It only lays text out.


def text_of(spans: Iterable[Span]) -> Text:
    return Text.assemble(*((_escaped(text), style) for text, style in spans), end="")


def lines_of(blocks: Iterable[Block], width: int, crop: bool = False) -> list[Line]:
    """With `crop`, a row that does not wrap is cut at the width. Otherwise it is left to the terminal."""
    return [line for block in blocks for line in _lines(block, width, crop)]


def to_ansi(lines: Iterable[Line]) -> str:
    has_colour = not os.environ.get("NO_COLOR")

    def styled(segment: Segment) -> str:
        style = segment.style or Style()
        return (style if has_colour else style.without_color).render(segment.text, color_system=ColorSystem.STANDARD)

    return "".join("".join(map(styled, line)) + "\n" for line in lines)


def _lines(block: Block, width: int, crop: bool) -> Iterator[Line]:
    if isinstance(block, Table):
        yield from _console.render_lines(block, _console.options.update_width(width), pad=False)
        return
    mark, text = Segment(_escaped(block.mark[0]), Style.parse(block.mark[1])), text_of(block.spans)
    room = max(width - mark.cell_length, MIN_WIDTH)
    if block.wraps:
        indent = mark if "│" in mark.text else Segment(" " * cell_len(mark.text))
        for number, line in enumerate(text.wrap(_console, room)):
            line.rstrip()
            yield [indent if number else mark, *line.render(_console)]
        return
    if crop:
        text.expand_tabs(8)
        text.truncate(room, overflow="ellipsis")
    yield [mark, *text.render(_console)]


def _escaped(text: str) -> str:
    return escape_controls(text).replace("\n", "\\n")
