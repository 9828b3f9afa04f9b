"""Makes one character of the two keys by which a console of Windows gives an emoji."""

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from ..terminal.console import whole_characters


def join_halves(buffer: Buffer) -> None:
    """Call this after text is inserted."""
    if (text := whole_characters(buffer.text)) != buffer.text:
        buffer.document = Document(text, len(whole_characters(buffer.document.text_before_cursor)))
