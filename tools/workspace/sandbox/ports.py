"""Lists the TCP ports on which something listens outside the sandbox."""

import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

LISTENING = "0A"  # a socket's state in /proc/net/tcp
NETSTAT = ("/usr/sbin/netstat", "-an", "-p", "tcp")
NETSTAT_ROW = r"^tcp\d+ +\d+ +\d+ +\S+\.(\d+) +\S+ +LISTEN\b"  # with an address such as 127.0.0.1.5432
LSOF = ("/usr/sbin/lsof", "-nPw", "-iTCP", "-sTCP:LISTEN", "-Fn")
LSOF_ROW = r"^n\S*:(\d+)$"  # such as n127.0.0.1:5432
TIMEOUT = 10  # seconds


def listening_ports() -> set[int]:
    """It blocks."""
    if sys.platform != "darwin":
        return _from_proc()
    # On macOS 27, netstat may be shown nothing. lsof is slower, and sees only the user's own processes.
    return _ports_in_output(NETSTAT, NETSTAT_ROW) or _ports_in_output(LSOF, LSOF_ROW)


def _from_proc() -> set[int]:
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows += map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
    return {int(address.rpartition(":")[2], 16) for _, address, _, state, *_ in rows if state == LISTENING}


def _ports_in_output(command: Sequence[str], row: str) -> set[int]:
    """The exit code is not looked at, since lsof ends with 1 if it finds nothing."""
    try:
        done = subprocess.run(command, input="", capture_output=True, errors="replace", env={}, timeout=TIMEOUT)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OSError(f"The sandbox could not list this machine's ports, to keep commands off them: {error}") from None
    return set(map(int, re.findall(row, done.stdout, re.MULTILINE)))
