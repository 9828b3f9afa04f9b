"""Draws Markdown as it streams. Each line is drawn once it is whole, so the work does not grow with the text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from markdown_it.token import Token
from rich import box
from rich.table import Table

from ...base.literal_markdown import LiteralMarkdown, is_literal_emphasis
from ...base.text import escape_controls
from .highlight import Highlighter
from .paint import Block, text_of
from .rows import BLANK, Row, Span

MAX_LINE = 2000  # Characters. A longer line is broken.
MAX_TABLE_LINES, MAX_COLUMNS = 100, 20  # A longer table is drawn in parts, and a wider one as it is written.
MAX_INDENT = 12  # Columns.
INLINE_STYLES = {"em": "italic", "strong": "bold", "s": "strike", "a": "underline"}

_parser = LiteralMarkdown().disable(["code", "lheading"])  # Both depend on the lines around.


@dataclass(frozen=True)
class _Fence:
    markup: str
    indent: int
    highlighter: Highlighter

    def is_closed_by(self, line: str) -> bool:
        return bool(re.fullmatch(rf" {{0,{self.indent + 3}}}{self.markup}{self.markup[0]}*\s*", line))

    def code_in(self, line: str) -> str:
        """Code is not indented or framed, so that it can be copied as it is."""
        return re.sub(rf"^ {{0,{self.indent}}}", "", line)


class MarkdownStream:
    def __init__(self, style: str = "") -> None:
        self._style = style
        self._pieces: list[str] = []  # The text that has not been drawn.
        self._fence: _Fence | None = None
        self._table: list[str] = []
        self._has_begun = self._owes_blank = False

    def feed(self, text: str) -> None:
        self._pieces.append(text)

    def take(self) -> list[Block]:
        """Draw the lines that have become whole."""
        *lines, rest = _broken("".join(self._pieces))
        self._pieces = [rest]
        return [block for line in lines for block in self._draw(_visible(line))]

    def preview(self) -> list[Block]:
        """How the text that `take` has left would look."""
        rest = _visible("".join(self._pieces))
        if self._fence:
            return [self._code(self._fence.highlighter.preview(self._fence.code_in(rest)))] if rest.strip("`~ ") else []
        rows = [Row(((line, "dim"),), wraps=False) for line in self._table]
        rows += [self._prose(rest, _parser.parse(rest))] if rest.strip() else []
        return [BLANK, *rows] if rows and self._owes_blank else [*rows]

    def close(self) -> list[Block]:
        blocks = self.take()
        if rest := self._pieces.pop():
            blocks += self._draw(_visible(rest))
        return [*blocks, *self._end_table()]

    def _draw(self, line: str) -> Iterator[Block]:
        if self._fence and self._fence.is_closed_by(line):
            self._fence, self._owes_blank = None, True
        elif self._fence:
            yield from self._spaced(self._code(self._fence.highlighter.add(self._fence.code_in(line))))
        elif line.lstrip().startswith("|") and line.count("|") <= MAX_COLUMNS + 1:
            self._table.append(line)
            if len(self._table) >= MAX_TABLE_LINES:
                heading = self._table[:2]
                yield from self._end_table()
                self._table = heading if _table_cells(heading) else []
        else:
            yield from self._end_table()
            tokens = _parser.parse(line)
            if not tokens or tokens[0].type == "fence":
                self._owes_blank = True
            else:
                yield from self._spaced(self._prose(line, tokens))
            self._fence = _fence_opened_by(line, tokens)

    def _spaced(self, block: Block) -> Iterator[Block]:
        """Blank lines are merged, and those at the start and the end are dropped."""
        if self._owes_blank and self._has_begun:
            yield BLANK
        self._has_begun, self._owes_blank = True, False
        yield block

    def _code(self, spans: Sequence[Span]) -> Row:
        return Row(self._styled(spans), wraps=False)

    def _prose(self, line: str, tokens: Sequence[Token]) -> Row:
        mark, style, spans = " " * min(len(line) - len(line.lstrip()), MAX_INDENT), "", list[Span]()
        for token in tokens:
            match token.type:
                case "list_item_open":
                    mark += f"{token.info}{token.markup} " if token.info else "• "
                case "blockquote_open":
                    mark += "│ "
                case "heading_open":
                    style = "bold underline" if token.tag == "h1" else "bold"
                case "hr":
                    spans.append(("─" * 20, "dim"))
                case "fence":  # It is inside a list item or a quote on the same line.
                    spans.append((token.markup + token.info, "dim"))
                case "inline":
                    spans += _inline(token, style)
                case _:
                    pass
        is_whole = len(mark) <= 3 * MAX_INDENT  # The parser drops the text of a line that is nested very deeply.
        return Row(self._styled(spans), (mark, "dim")) if is_whole else Row(self._styled([(line, "")]))

    def _end_table(self) -> Iterator[Block]:
        lines, self._table = self._table, []
        if not (cells := _table_cells(lines)):
            yield from (block for line in lines for block in self._spaced(Row(self._styled([(line, "")]))))
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
        heading, *body = ([text_of(self._styled(_inline(cell, ""))) for cell in row] for row in cells)
        for title in heading:
            table.add_column(title, overflow="fold")
        for row in body:
            table.add_row(*row)
        yield from self._spaced(table)

    def _styled(self, spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple((text, f"{self._style} {style}".strip()) for text, style in spans)


def markdown_blocks(text: str, style: str = "") -> list[Block]:
    stream = MarkdownStream(style)
    stream.feed(text)
    return stream.close()


def _fence_opened_by(line: str, tokens: Sequence[Token]) -> _Fence | None:
    """In a quote, each line has its own mark, so code there is drawn as prose."""
    first = next((token for token in tokens if token.type in ("fence", "blockquote_open")), None)
    if not first or first.type != "fence":
        return None
    return _Fence(first.markup, line.index(first.markup), Highlighter(first.info.strip().partition(" ")[0]))


def _visible(line: str) -> str:
    """The parser would take a carriage return for a line break, and could drop the text after it."""
    return escape_controls(line.removesuffix("\r"))


def _broken(text: str) -> Iterator[str]:
    """The text's lines. A very long one is broken, at a space if there is one."""
    for line in text.split("\n"):
        start = 0
        while len(line) - start > MAX_LINE:
            end = line.rfind(" ", start + MAX_LINE // 2, start + MAX_LINE) + 1 or start + MAX_LINE
            yield line[start:end]
            start = end
        yield line[start:]


def _table_cells(lines: Sequence[str]) -> list[list[Token]]:
    """Empty unless the lines are a table that loses no cell. The parser would drop those beyond the heading's."""
    rows: list[list[Token]] = []
    for token in _parser.parse("\n".join(lines)):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows:
            rows[-1].append(token)
    widths = (len(re.findall(r"(?<!\\)\|", line.rstrip().removesuffix("|"))) for line in lines)
    return rows if len(rows) == len(lines) - 1 and rows and max(widths) <= len(rows[0]) else []


def _inline(parent: Token, style: str) -> Iterator[Span]:
    tokens, styles = parent.children or [], [style]
    endings: list[Span] = []  # For each token that is open, what its end adds.
    for position, token in enumerate(tokens):
        if token.nesting > 0:
            is_literal = token.tag in ("em", "strong") and is_literal_emphasis(tokens, position)
            if is_literal:
                yield token.markup, " ".join(styles)
            # The address follows a link's text, so that the text cannot disguise it.
            address = f" ({token.attrs['href']})" if token.tag == "a" and token.markup != "autolink" else ""
            endings.append((token.markup, " ".join(styles)) if is_literal else (address, "dim"))
            styles.append("" if is_literal else INLINE_STYLES.get(token.tag, ""))
        elif token.nesting < 0:
            styles.pop()
            yield endings.pop()
        else:
            yield token.content, " ".join([*styles, "cyan" if token.type == "code_inline" else ""])
