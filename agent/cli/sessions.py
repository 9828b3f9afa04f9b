"""galley sessions"""

import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from ..base.errors import UsageError
from ..core.options import existing_folder
from ..log.export import MAX_BYTES, to_json, to_markdown
from ..log.store import Listing, StoredLog
from ..wiring import Wiring
from .flags import absolute_folder
from .terminal.streams import answer, tell

SessionId = Annotated[str, Parameter(help="As `galley sessions list` shows it.")]

sessions = App("sessions", help="List, read, export, import and delete stored sessions.")


@sessions.command(name="list")
def list_(
    *,
    cwd: Path | None = None,
    archived: bool = False,
    both: Annotated[bool, Parameter(name="--all")] = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """List the sessions of every folder, the latest first.

    Args:
        cwd: Only those of this folder.
        archived: Only the archived ones, which are otherwise left out.
        both: The archived ones too.
        as_json: Print a JSON array.
    """
    found = list(Wiring().stored_sessions().listings(cwd and absolute_folder(cwd), archived=None if both else archived))
    if as_json:
        _print_exactly(json.dumps([listing.to_json() for listing in found]))
    elif found:
        answer("\n".join(map(_row, found)))
    else:
        tell("There are no such sessions." if cwd or archived else "There are no sessions to list.")


@sessions.command
def show(session_id: SessionId, /) -> None:
    """Print a session as Markdown, to read."""
    answer(to_markdown(_read(session_id).records))


@sessions.command
def export(session_id: SessionId, /) -> None:
    """Print a session as JSON, which `import` takes."""
    _print_exactly(to_json(_read(session_id)))


@sessions.command(name="import")
def import_(file: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, cwd: Path | None = None) -> None:
    """Store an exported session, and print its new id. It starts in the mode ask, with no additional directories.

    Args:
        file: What `export` printed, of 256 MiB at most, or - for stdin.
        cwd: The folder that it is to belong to, if not the one that it was made in.
    """
    home = cwd and existing_folder("--cwd", absolute_folder(cwd))
    source = "stdin" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            document = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {source}: {error.strerror}.") from None
    answer(Wiring().stored_sessions().import_(document, source, home))


@sessions.command
def delete(session_id: SessionId, /) -> None:
    """Delete a session for good."""
    Wiring().stored_sessions().store.delete(session_id)


def _read(session_id: str) -> StoredLog:
    stored = Wiring().stored_sessions().store.read(session_id)
    if stored.damage:
        tell(f"galley: {stored.damage}")
    return stored


def _row(listing: Listing) -> str:
    when = f"{datetime.fromtimestamp(listing.updated / 1e9):%Y-%m-%d %H:%M}"
    title = (listing.title or "(no title)") + " (archived)" * listing.archived
    return f"{listing.id}  {when}  {listing.roots[0]}  {title}".replace("\n", "\\n")


def _print_exactly(text: str) -> None:
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(f"{text}\n".encode())
