"""Opens an address in the user's browser."""

import asyncio
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from ....tools.secrets import Secrets
from ...base.errors import GalleyError
from .callback import Callback

OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
POLL_INTERVAL = 0.1  # Seconds.


class BrowserUser:
    """A user who has no terminal to read an address from or to paste into, so the browser has to open."""

    def __init__(self, secrets: Secrets, provider: str) -> None:
        self._secrets, self._provider = secrets, provider

    async def visit(self, url: str, callback: Callback, code_url: str | None) -> NoReturn:
        if await open_browser(url, self._secrets):
            await asyncio.Event().wait()
        raise GalleyError(f"No browser opens on this computer. Run `galley login {self._provider}` in a terminal.")


async def open_browser(url: str, secrets: Secrets) -> bool:
    """Returns whether there was a browser, perhaps only when it exits. A cancel leaves the browser running.

    `webbrowser` runs in a process of its own, because it passes on its environment and its streams.
    """
    environment = secrets.environment()
    environment.pop("TERM", None)  # With it, `webbrowser` may choose a text browser, which would have no terminal.
    process = subprocess.Popen(  # asyncio would kill its own subprocess at the end.
        [sys.executable, "-I", "-c", OPEN, url],
        env=environment,
        cwd=Path(sys.executable).parent,  # Windows would look for a browser in the project's folder first.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    while process.poll() is None:
        await asyncio.sleep(POLL_INTERVAL)
    return process.returncode == 0
