"""Reads an answer from the terminal, for `galley run`. Words that were typed before the question never answer it."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from .streams import print_err

DEVICE = Path("CON" if sys.platform == "win32" else "/dev/tty")  # Answers come from here, since stdin may be a pipe.


@cache
def has_terminal() -> bool:
    with suppress(OSError), DEVICE.open("rb"):
        return os.isatty(2)
    return False


class Keyboard:
    def __init__(self) -> None:
        self.kept: list[str] = []  # The lines that were typed, and were no answer.

    async def ask(self, prompt: str) -> str:
        *lines, unfinished = _typed_ahead().split("\n")
        if unfinished.strip():
            print_err("You were typing. Your words are kept, and answer nothing. End them with Enter.")
            unfinished += await _read_line(unfinished)
        self.kept += filter(str.strip, [*lines, unfinished])
        return (await _read_line(prompt)).strip()

    def print_kept(self) -> None:
        if self.kept:
            print_err("\n  ".join(["You typed this during the run, and it was sent nowhere:", *self.kept]))


def _typed_ahead() -> str:
    """Take all that is waiting to be read, with any line that has not been ended yet."""
    if sys.platform == "win32":
        import msvcrt

        return "".join(iter(lambda: msvcrt.getwch() if msvcrt.kbhit() else "", "")).replace("\r", "\n")
    import termios
    import tty

    with suppress(OSError, termios.error), DEVICE.open("rb", buffering=0) as device:
        by_line, at_once = termios.tcgetattr(device), termios.tcgetattr(device)
        at_once[tty.LFLAG] &= ~termios.ICANON
        at_once[tty.CC][termios.VMIN] = at_once[tty.CC][termios.VTIME] = 0
        termios.tcsetattr(device, termios.TCSANOW, at_once)
        try:
            return device.readall().decode(errors="replace")
        finally:
            termios.tcsetattr(device, termios.TCSANOW, by_line)
    return ""


async def _read_line(prompt: str) -> str:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        line = b""
        with suppress(OSError), DEVICE.open("rb", buffering=0) as device:
            line = device.readline()
        loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace").rstrip("\r\n"))

    print_err(prompt, end="")
    threading.Thread(target=read, daemon=True).start()  # A thread of asyncio's pool would block the exit.
    return await lines.get()
