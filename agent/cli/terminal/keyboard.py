"""Reads an answer from the terminal, for `galley run`. Words that were typed before the question never answer it."""

import asyncio
import select
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from .console import is_terminal, whole_characters
from .streams import print_err

DEVICE = Path("CON" if sys.platform == "win32" else "/dev/tty")  # Answers come from here, since stdin may be a pipe.
PAUSE_SECONDS = 0.7  # Someone who has pressed no key for this long has stopped typing.
POLL_SECONDS = 0.03


@cache
def has_terminal() -> bool:
    with suppress(OSError), DEVICE.open("rb"):
        return is_terminal(2)
    return False


class Keyboard:
    def __init__(self) -> None:
        self.kept: list[str] = []  # The lines that were typed, and were no answer.

    async def ask(self, prompt: str) -> str:
        """The prompt comes once the user has ended the line that they were typing, and has paused."""
        while typed := _typed_ahead():
            *lines, unfinished = typed.replace("\0", "").split("\n")  # Linux stores a Ctrl-D as a NUL.
            self.kept += filter(str.strip, lines)
            if unfinished.strip():
                self.kept.append(unfinished)
                print_err("You were typing. Press Enter first.")
                self.kept[-1] += await _read_line(unfinished)
            await asyncio.sleep(PAUSE_SECONDS)
        return (await _read_line(prompt)).strip()

    def print_kept(self) -> None:
        if self.kept:
            print_err("\n  ".join(["You typed this, and it was not sent:", *self.kept]))


def _typed_ahead() -> str:
    """Take all that is waiting to be read, with any line that has not been ended yet."""
    if sys.platform == "win32":
        import msvcrt

        keys = iter(lambda: msvcrt.getwch() if msvcrt.kbhit() else "", "")
        return whole_characters("".join(keys)).replace("\r", "\n")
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
    """It reads only once there is input, so a question that is withdrawn leaves no reader to take the next answer."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        line = b""
        with suppress(OSError), DEVICE.open("rb", buffering=0) as device:
            line = device.readline()
        loop.call_soon_threadsafe(lines.put_nowait, line)

    print_err(prompt, end="")
    line = b""
    try:
        while not _has_input():  # asyncio cannot watch this device on macOS or Windows.
            await asyncio.sleep(POLL_SECONDS)
        threading.Thread(target=read, daemon=True).start()  # A thread of asyncio's pool would block the exit.
        line = await lines.get()
    finally:
        if not line.endswith(b"\n"):  # After Ctrl-C or Ctrl-D, the cursor is still behind the prompt.
            print_err("")
    return line.decode(errors="replace").rstrip("\r\n")


def _has_input() -> bool:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.kbhit()
    with suppress(OSError), DEVICE.open("rb", buffering=0) as device:
        return bool(select.select([device], [], [], 0)[0])
    return True  # The terminal has gone, so a read ends at once.
