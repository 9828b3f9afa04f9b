"""Finds in a command's output what the sandbox has refused it. The system tells only the command, and not Galley."""

import re
import sys

from ..text import clip
from ..workspace.base import Command

MAX_QUOTED = 300  # characters of the line that reports a refusal

# The system's own words for each error, which nearly all programs pass on.
WRITE = "read-only file ?system|device or resource busy|resource busy or locked"
# macOS has the same words for a write, a read and a connection.
ANYTHING_ON_MACOS = r"operation not permitted|\bEPERM\b"
LOOKUP_ON_MACOS = "nodename nor servname provided|getaddrinfo enotfound"
SOCKET = r"\.sock\b.{0,80}(permission denied|not permitted)|\[errno 1\] operation not permitted"
CONNECTION = "network is unreachable|enetunreach|eai_again|temporary failure in name resolution|could not resolve host"

DIRECT = "a direct connection"
USE_THE_PROXY = "A program must use the proxy, name and password in $HTTPS_PROXY, which is new for each command."
USE_TMPDIR = "Commands cannot write to /tmp, so use $TMPDIR. The user can open /tmp with `[sandbox] writable`."


def refusal_note(output: str, command: Command) -> str | None:
    """A note for the model on the first refusal of each kind, whatever the exit code, or None if there was none."""
    if not (confinement := command.confinement):
        return None
    kinds = {"a write": WRITE, "an operation": SOCKET}
    if not confinement.network:
        kinds[DIRECT] = CONNECTION
    if sys.platform == "darwin":
        more = {"an operation": ANYTHING_ON_MACOS, DIRECT: LOOKUP_ON_MACOS}
        kinds |= {kind: f"{kinds[kind]}|{words}" for kind, words in more.items() if kind in kinds}
    lines = output.splitlines()
    refusals: dict[str, str] = {}
    for kind, words in kinds.items():
        search = re.compile(words, re.IGNORECASE).search
        # A command that has such words in it is probably searching for them.
        if not search(command.script) and (line := next(filter(search, lines), None)):
            refusals.setdefault(line, f'{kind} ("{clip(line.strip(), MAX_QUOTED)}")')
    if not refusals:
        return None
    if confinement.writable and any(it.startswith(DIRECT) for it in refusals.values()):
        advice = f"{USE_THE_PROXY} If the program cannot, set outside_sandbox, which asks the user."
    elif confinement.writable:
        advice = "If the task needs that, set outside_sandbox, which asks the user."
    else:
        advice = "This sandbox is read-only. Except in plan mode, you can set outside_sandbox, which asks the user."
    if sys.platform == "darwin" and any(re.search(r"(?<![\w/])(/private)?/tmp/(?!galley-)", it) for it in refusals):
        advice = f"{USE_TMPDIR} {advice}"
    return f"The sandbox seems to have refused {' and '.join(refusals.values())}. {advice}"
