"""Writes for a terminal, on which text from a model or a command must stay text."""

from contextlib import suppress

from ..base.text import escape_controls


def answer(text: str) -> None:
    _write(1, f"{text}\n")


def tell(text: str, end: str = "\n") -> None:
    with suppress(OSError):  # Nobody is watching, but the work can go on.
        _write(2, text + end)


def _write(descriptor: int, text: str) -> None:
    with open(descriptor, "w", encoding="utf-8", closefd=False) as stream:
        stream.write(escape_controls(text.replace("\r\n", "\n")))
