"""Parses a model's Markdown so that what it means literally, such as `Vec<T>` or `__init__.py`, stays as written."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token


class LiteralMarkdown(MarkdownIt):
    """HTML, images, entities, backslashes and link definitions stay as written. Only a web address becomes a link."""

    def __init__(self, renderer: type[RendererHTML] = RendererHTML) -> None:
        super().__init__("commonmark", {"html": False, "breaks": True}, renderer_cls=renderer)
        self.enable(["table", "strikethrough"]).disable(["image", "entity", "escape", "reference"])

    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://"))

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def is_literal_emphasis(tokens: Sequence[Token], position: int) -> bool:
    """Underscores, and stars inside a word or a path, are text: `__init__.py`, `2*3*4`, `a/*/b_*.py`."""
    before = tokens[position - 1].content[-1:] if position else ""
    return "_" in tokens[position].markup or bool(re.match(r"[\w/\\*.]", before, re.ASCII))
