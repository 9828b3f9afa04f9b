"""The process's standard streams."""

import os
import threading
from contextlib import suppress
from functools import cache
from typing import BinaryIO

from ...base.errors import UsageError
from ...base.text import escape_controls


def answer(text: str) -> None:
    _write(1, f"{text}\n")


def tell(text: str, end: str = "\n") -> None:
    with suppress(OSError):  # Nobody is watching, but the work can go on.
        _write(2, text + end)


def _write(descriptor: int, text: str) -> None:
    with open(descriptor, "w", encoding="utf-8", closefd=False) as stream:
        stream.write(escape_controls(text.replace("\r\n", "\n")))


def open_closed_streams() -> None:
    """Or the next file that is opened, such as a session's log, would become one of them."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


@cache
def take_over_stdio() -> tuple[BinaryIO, int]:
    """Return private copies for the protocol. From here on, stdin is empty and stdout is stderr, for children too."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    os.dup2(2, 1)
    return source, sink


PATIENCE = 3  # seconds; CI runners and other programs often leave a pipe open that they never write to
MAX_BYTES = 32 << 20


def read_prompt(argument: str | None) -> str:
    given = "" if argument in (None, "-") else argument
    at_terminal = os.isatty(0)
    if argument in (None, "-"):
        if at_terminal:
            tell("Type the prompt, then press Ctrl-D.")
        piped = _read_stdin(None)
    else:
        piped = "" if at_terminal else _read_stdin(PATIENCE)
    if prompt := "\n\n".join(part for part in (given, piped) if part.strip()):
        return prompt
    raise UsageError('There is no prompt. Give one, as in: galley run "Fix the failing test"')


def _read_stdin(patience: float | None) -> str:
    data, begun = bytearray(), threading.Event()

    def read() -> None:
        try:
            while len(data) <= MAX_BYTES and (piece := os.read(0, 1 << 16)):
                data.extend(piece)
                begun.set()
        finally:
            begun.set()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    if not begun.wait(patience):
        tell(f"Nothing came on stdin in {patience} s, so it is skipped. Use the prompt - to wait for it.")
        return ""
    reader.join()
    if len(data) > MAX_BYTES:
        raise UsageError(f"stdin is over the limit of {MAX_BYTES >> 20} MiB. Save it to a file, and name that.")
    return data.decode("utf-8-sig", "replace")
