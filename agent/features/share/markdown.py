"""Turns a model's Markdown into HTML that loads nothing, runs nothing, and shows every word."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from html import escape, unescape
from typing import Any

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name  # pyright: ignore[reportUnknownVariableType]
from pygments.token import Comment, Generic, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from ...base.literal_markdown import LiteralMarkdown, is_literal_emphasis
from ...base.text import escape_controls

# Both libraries can take very long over odd input. So a longer message is plain text, and longer code has no colours.
MAX_MARKDOWN = 100_000  # Characters.
MAX_COLOURED = 10_000
MAX_CELLS = 100_000  # The parser fills up a table's short rows, so a small text could give millions of cells.
# The class in page.css for each kind of token.
_COLOURS = {
    Comment: "comment",
    Keyword: "keyword",
    String: "string",
    Number: "number",
    Name.Function: "name",
    Name.Class: "name",
    Name.Tag: "name",
    Generic.Inserted: "added",
    Generic.Deleted: "removed",
}


def visible(text: str) -> str:
    """Escapes the control characters, which a browser would drop, or obey and so reorder the text."""
    return escape_controls(text.replace("\r\n", "\n"))


def to_html(markdown: str) -> str:
    """Markdown drops some text, such as a table's surplus cells. A message that would lose any is shown as it is."""
    text = visible(markdown)
    lines = text.split("\n")
    if len(text) <= MAX_MARKDOWN and len(lines) * max(line.count("|") for line in lines) <= MAX_CELLS:
        html = LiteralMarkdown(_Renderer).render(text)
        shown = unescape(re.sub(r'<li value="(\d+)">|<[^>]*>', r"\1", html))
        if _content(text) <= _content(shown):
            return html
    return f'<div class="plain">{escape(text)}</div>'


def _content(text: str) -> Counter[str]:
    """The characters that cannot be Markdown's own syntax."""
    return Counter(char for char in "".join(text.split()) if char not in string.punctuation)


class _Renderer(RendererHTML):
    """Each method renders the tokens of its name."""

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        env["link"] = tokens[idx]
        return f'<a href="{escape(str(tokens[idx].attrs["href"]))}" rel="noreferrer nofollow">'

    def link_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """The address follows the link's text, so that the text cannot disguise it."""
        link: Token = env["link"]
        address = " ".join(map(str, link.attrs.values()))  # The link may have a title too.
        return "</a>" if link.markup == "autolink" else f'</a> <span class="address">({escape(address)})</span>'

    def em_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token, is_text = tokens[idx], is_literal_emphasis(tokens, idx)
        env.setdefault("endings", []).append(token.markup if is_text else f"</{token.tag}>")
        return token.markup if is_text else f"<{token.tag}>"

    def em_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return env["endings"].pop()

    strong_open, strong_close = em_open, em_close

    def list_item_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """An item keeps the number that the model gave it, since other text may refer to that."""
        return f'<li value="{escape(number)}">' if (number := tokens[idx].info) else "<li>"

    def th_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """The alignment becomes a class, since the page's content security policy forbids the attribute `style`."""
        alignment = str(tokens[idx].attrs.get("style", "left")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{escape(alignment)}">'

    td_open = th_open

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        label, code = tokens[idx].info.strip(), tokens[idx].content
        caption = f"<figcaption>{escape(label)}</figcaption>" if label else ""
        return f"<figure>{caption}<pre><code>{_coloured(code, label.partition(' ')[0])}</code></pre></figure>\n"


def _coloured(code: str, language: str) -> str:
    lexer = _lexer(language) if len(code) <= MAX_COLOURED else None
    tokens: list[tuple[Any, str]] = list(lexer.get_tokens(code)) if lexer else []
    if "".join(text for _, text in tokens) != code:  # Some lexers change the text.
        return escape(code)
    colours = (next((name for kind, name in _COLOURS.items() if token in kind), None) for token, _ in tokens)
    pieces = zip(colours, (escape(text) for _, text in tokens), strict=True)
    return "".join(f'<span class="{colour}">{text}</span>' if colour else text for colour, text in pieces)


@lru_cache(maxsize=100)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
