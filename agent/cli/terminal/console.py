"""Where a console of Windows differs from a terminal. Every command imports this, so it must import nothing slow."""

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

ESCAPE_CODES = 0x0001 | 0x0004  # ENABLE_PROCESSED_OUTPUT and ENABLE_VIRTUAL_TERMINAL_PROCESSING.


def is_terminal(descriptor: int) -> bool:
    """Use this in place of `os.isatty`, which on Windows is also true of NUL."""
    return os.isatty(descriptor) and (sys.platform != "win32" or _mode(descriptor) is not None)


@contextmanager
def escape_codes_on() -> Generator[None]:
    """A console of Windows shows escape codes as text, unless the program asks it to obey them."""
    with ExitStack() as afterwards:
        for descriptor in (1, 2):
            if (mode := _mode(descriptor)) is not None:
                _set_mode(descriptor, mode | ESCAPE_CODES)
                afterwards.callback(_set_mode, descriptor, mode)
        yield


def whole_characters(typed: str) -> str:
    """A console of Windows gives an emoji as two keys, one for each half of its UTF-16 code. This joins them."""
    return typed.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def _mode(descriptor: int) -> int | None:
    """None for anything but a console of Windows."""
    if sys.platform != "win32" or not os.isatty(descriptor):
        return None
    import msvcrt
    from ctypes import byref, windll, wintypes

    handle, mode = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor)), wintypes.DWORD()
    return mode.value if windll.kernel32.GetConsoleMode(handle, byref(mode)) else None


def _set_mode(descriptor: int, mode: int) -> None:
    if sys.platform == "win32":
        import msvcrt
        from ctypes import windll, wintypes

        windll.kernel32.SetConsoleMode(wintypes.HANDLE(msvcrt.get_osfhandle(descriptor)), mode)
