"""What `galley sessions share` and `galley sessions import LINK` say and ask."""

import asyncio
import sys

from ..base.errors import GalleyError, UsageError
from ..features.nostr.link import Link
from ..features.nostr.sharing import Share, fetch_export
from ..log.entries import StoredLog
from .flags import new_backend
from .terminal.console import is_terminal
from .terminal.streams import print_err


def share_session(log: StoredLog, agreed: bool) -> str:
    """Returns the link."""
    ready = Share.prepare(new_backend(), log)
    print_err(f"{ready.notice}\n")
    if not agreed:
        _confirm()
    link, problems = asyncio.run(ready.send())
    for problem in problems:
        print_err(f"galley: The link leaves out {problem}")
    return link


def fetch_shared(text: str) -> bytes:
    link = Link.parse(text)
    print_err(f"Fetching the session from {', '.join(link.relays)}.")
    return asyncio.run(fetch_export(link))


def _confirm() -> None:
    if not is_terminal(0):
        raise UsageError("Nothing was sent, because there is no terminal to ask on. To send it, add --yes.")
    print_err("Send it? [y/N] ", end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise GalleyError("Nothing was sent.")
