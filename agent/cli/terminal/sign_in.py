"""The terminal's side of a browser sign-in."""

import asyncio
import threading
from contextlib import suppress
from typing import NoReturn

from ....tools.secrets import Secrets
from ...base.errors import UsageError
from ...config.sign_in.browser import open_browser
from ...config.sign_in.callback import Callback
from .console import is_terminal
from .streams import print_err

MAX_LINE = 1 << 16  # Bytes.
NOT_THE_ADDRESS = "That is not the address that this sign-in ended on."


class TerminalUser:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    async def visit(self, url: str, callback: Callback, code_url: str | None) -> NoReturn:
        print_err(f"If no browser opens, open this address:\n\n{url}\n")
        if code_url:
            print_err(f"With a browser on another computer, open this one, which shows a code:\n\n{code_url}\n")
            print_err("Waiting for the browser. Or paste the code here: ", end="")
        else:
            print_err("A browser on another computer ends on a page that does not load.")
            print_err("Waiting for the browser. Or paste that page's address here: ", end="")
        opening, lines = asyncio.create_task(open_browser(url, self._secrets)), _typed_lines()
        try:
            while True:
                if (line := await lines.get()) and not callback.paste(line):
                    if not is_terminal(0):
                        raise UsageError(f"{NOT_THE_ADDRESS} A key cannot take its place.")
                    print_err(f"{NOT_THE_ADDRESS} Paste all of it: ", end="")
        finally:
            opening.cancel()
            print_err("")


def _typed_lines() -> asyncio.Queue[str]:
    """The lines of stdin. A thread reads them unbuffered, so that a read that never ends does not delay the exit."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as stdin:
            while line := stdin.readline(MAX_LINE):
                loop.call_soon_threadsafe(lines.put_nowait, line.decode("utf-8-sig", "replace").strip())

    threading.Thread(target=read, daemon=True).start()
    return lines
