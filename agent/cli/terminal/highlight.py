"""Colours the lines of a code block as they arrive."""

from typing import Any

from pygments.lexers import get_lexer_by_name  # pyright: ignore[reportUnknownVariableType]
from pygments.token import Comment, Generic, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from .rows import Span

MAX_CONTEXT = 1000  # Characters of earlier lines that are read again, so that a string of several lines stays one.
STYLES = {
    Comment: "dim",
    Keyword: "magenta",
    String: "green",
    Number: "cyan",
    Name.Builtin: "cyan",
    Name.Function: "bold",
    Name.Class: "bold",
    Name.Tag: "cyan",
    Generic.Inserted: "green",
    Generic.Deleted: "red",
    Generic.Subheading: "cyan",
    Generic.Heading: "bold",
}


class Highlighter:
    def __init__(self, language: str) -> None:
        self._earlier = ""
        try:
            self._lexer = get_lexer_by_name(language, stripnl=False)
        except ClassNotFound:
            self._lexer = None

    def add(self, line: str) -> tuple[Span, ...]:
        """The spans of the block's next line."""
        spans, is_plain_at_end = self._read(line)
        is_within_string = self._earlier and all(style == STYLES[String] for _, style in spans)
        if is_plain_at_end or len(self._earlier) > MAX_CONTEXT:  # The lexer can start afresh.
            self._earlier = ""
        elif not is_within_string:
            self._earlier += f"{line}\n"
        return spans

    def preview(self, line: str) -> tuple[Span, ...]:
        """The spans of a line that is not whole yet."""
        return self._read(line)[0]

    def _read(self, line: str) -> tuple[tuple[Span, ...], bool]:
        if self._lexer is None:
            return ((line, ""),), True
        spans: list[Span] = []
        position, style = -len(self._earlier), ""
        tokens: Any = self._lexer.get_tokens(f"{self._earlier}{line}\n")
        for token, text in tokens:
            style = next((style for kind, style in STYLES.items() if token in kind), "")
            if shown := text[max(-position, 0) :].removesuffix("\n"):
                spans.append((shown, style))
            position += len(text)
        if "".join(text for text, _ in spans) != line:  # Some lexers change the text.
            return ((line, ""),), True
        return tuple(spans), style != STYLES[String]
