"""Reads the PATH of the user's login shell, which Galley does not inherit from an editor started on the desktop."""

import asyncio
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from . import process

TIMEOUT = 5  # seconds
MAX_KEPT = 200_000  # bytes from the end of the shell's output, among which PATH is looked for
# The shell starts as it would at a login. Galley's own PATH may lead into a project, which the model can write to.
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
PASSED_ON = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "ZDOTDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
# sh does the printing, because fish keeps PATH as a list. The NULs set it apart from whatever the profile prints.
PRINT_PATH = r"""/bin/sh -c 'printf "\000PATH=%s\000" "$PATH"'"""
PRINTED_PATH = re.compile(rb"\0PATH=([^\0]*)\0")


class LoginPath:
    """Runs the login shell when the first command needs its PATH, and keeps the answer for all sessions."""

    def __init__(self) -> None:
        self._folders: list[str] | None = None
        self._lock = asyncio.Lock()

    async def folders(self, environment: Mapping[str, str], note: Callable[[str], None]) -> list[str]:
        """There are none if the shell gives no answer. `note` is told if it ran out of time."""
        async with self._lock:
            if self._folders is None:
                try:
                    self._folders = await _ask_login_shell(environment)
                except TimeoutError:
                    self._folders = []
                    note(f"The login shell took over {TIMEOUT} s to start, so PATH lacks what its profile adds.")
                except OSError:
                    self._folders = []
            return self._folders


def merge_paths(own: Sequence[str], login: Sequence[str]) -> list[str]:
    """Add the folders that only `login` has. `own` keeps its order, so an activated environment stays first.

    A folder that the profile puts ahead of the system's goes ahead of them here too, and any other goes last.
    """
    new = [folder for folder in dict.fromkeys(login) if folder not in own and Path(folder).is_absolute()]
    early, own_early = _before(login, ("/usr/bin", "/bin")), _before(own, SYSTEM_PATH)
    ahead, behind = [it for it in new if it in early], [it for it in new if it not in early]
    return [*own_early, *ahead, *own[len(own_early) :], *behind]


def _before(folders: Sequence[str], system: Sequence[str]) -> list[str]:
    return list(takewhile(lambda folder: folder not in system, folders))


async def _ask_login_shell(environment: Mapping[str, str]) -> list[str]:
    shell = environment.get("SHELL", "")
    if sys.platform == "win32" or not Path(shell).is_absolute():
        return []
    at_login = {name: environment[name] for name in PASSED_ON if name in environment}
    at_login |= {"PATH": os.pathsep.join(SYSTEM_PATH), "TERM": "dumb"}
    output = b""
    async with process.spawn([shell, "-l", "-c", PRINT_PATH], Path.home(), at_login) as child, asyncio.timeout(TIMEOUT):
        while data := await child.read():
            output = output[-MAX_KEPT:] + data
            if printed := PRINTED_PATH.search(output):
                return os.fsdecode(printed[1]).split(os.pathsep)
    return []
