"""Stdin, stdout and stderr. Every command imports this module, so it must import nothing slow."""

import errno
import os
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import cache
from typing import BinaryIO

from ...base.errors import UsageError
from ...base.text import escape_controls
from .console import is_terminal

STDIN_TIMEOUT = 3  # Seconds. CI runners and other programs often leave a pipe open that they never write to.
MAX_STDIN_BYTES = 32 << 20
END_OF_INPUT = "Enter, Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"

_diversions: list[Callable[[str], None]] = []


def printable(text: str) -> str:
    """Escape control characters, so that text from a model or a command cannot control the terminal."""
    return escape_controls(text.replace("\r\n", "\n"))


def print_out(text: str) -> None:
    _write(1, f"{text}\n")


def print_err(text: str, end: str = "\n") -> None:
    if _diversions:
        _diversions[-1](text + end)
        return
    with suppress(OSError):  # A closed or full stderr is no reason to stop the work.
        _write(2, text + end)


@contextmanager
def diverted_errors(show: Callable[[str], None]) -> Generator[None]:
    """Give `show` what would be printed to stderr, such as a logged warning, which would disturb a drawing."""
    _diversions.append(show)
    try:
        yield
    finally:
        _diversions.pop()


def can_converse() -> bool:
    return is_terminal(0) and is_terminal(1) and os.environ.get("TERM") != "dumb"


def _write(descriptor: int, text: str) -> None:
    try:
        with open(descriptor, "w", encoding="utf-8", newline="", closefd=False) as stream:
            stream.write(printable(text))
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # This is how Windows reports a closed pipe.
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def open_closed_streams() -> None:
    """Point any closed standard stream at the null device. Otherwise the next file opened would take its place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


@cache
def take_over_stdio() -> tuple[BinaryIO, int]:
    """Returns copies of stdin and stdout that only the protocol uses.

    Afterwards stdin is empty and stdout goes to stderr, so that no library or child process can disturb the protocol.
    """
    source, sink = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    os.dup2(2, 1)
    return source, sink


def read_file(name: str, limit: int) -> bytes:
    """The file, or with `-` stdin. It reads one byte more than the limit at most, so that the caller can refuse it."""
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as stream:
            return stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {'stdin' if name == '-' else name}: {error.strerror}.") from None


def read_prompt(argument: str | None) -> str:
    """The argument followed by any piped input. If the argument is None or `-`, stdin alone is the prompt."""
    if argument in (None, "-"):
        if is_terminal(0):
            print_err(f"Type the prompt, then press {END_OF_INPUT}.")
        parts = [_read_stdin(None)]
    else:
        parts = [argument, "" if is_terminal(0) else _read_stdin(STDIN_TIMEOUT)]
    if prompt := "\n\n".join(part for part in parts if part.strip()):
        return prompt
    raise UsageError('There is no prompt. Give one, as in: galley run "Fix the failing test"')


def _read_stdin(timeout: float | None) -> str:
    """Read stdin to its end. The timeout applies only to the first byte."""
    data, begun = bytearray(), threading.Event()

    def read() -> None:
        try:
            # From a console of Windows, `open` gives UTF-8, where `os.read` would give the console's code page.
            with open(0, "rb", buffering=0, closefd=False) as stream:
                while len(data) <= MAX_STDIN_BYTES and (piece := stream.read(1 << 16)):
                    data.extend(piece)
                    begun.set()
        finally:
            begun.set()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    if not begun.wait(timeout):
        print_err(f"Nothing came on stdin in {timeout} s, so it is skipped. To wait for it, give - as the prompt.")
        return ""
    reader.join()
    if len(data) > MAX_STDIN_BYTES:
        raise UsageError(f"stdin is over the limit of {MAX_STDIN_BYTES >> 20} MiB. Put it in a file, and name that.")
    return data.decode("utf-8-sig", "replace")
