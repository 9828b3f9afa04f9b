import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from ..base.errors import UsageError
from ..core.options import existing_folder
from ..log.entries import Listing, StoredLog
from ..log.export import MAX_BYTES, to_json, to_markdown
from ..wiring import Wiring
from .flags import absolute_folder
from .terminal.streams import print_err, print_out

SessionId = Annotated[str, Parameter(help="The session's id, as `galley sessions list` shows it.")]

sessions = App("sessions")


@sessions.command(name="list")
def list_(
    *,
    cwd: Path | None = None,
    archived: bool = False,
    show_all: Annotated[bool, Parameter(name="--all")] = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """List the sessions of every folder, the latest first.

    Args:
        cwd: List only the sessions of this folder.
        archived: List only archived sessions, which are otherwise left out.
        show_all: List archived sessions as well as the others.
        as_json: Print a JSON array.
    """
    folder = cwd and absolute_folder(cwd)
    found = list(Wiring().stored_sessions().listings(folder, archived=None if show_all else archived))
    if as_json:
        print_out(json.dumps([listing.to_json() for listing in found]))
    elif found:
        print_out("\n".join(map(_row, found)))
    else:
        print_err("No session matches these flags." if cwd or archived else "There are no sessions to list.")


@sessions.command
def show(session_id: SessionId, /) -> None:
    """Print a session as Markdown."""
    print_out(to_markdown(_read(session_id).records))


@sessions.command
def export(session_id: SessionId, /) -> None:
    """Print a session as JSON that `galley sessions import` can read."""
    print_out(to_json(_read(session_id)))


@sessions.command(name="import")
def import_(file: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, cwd: Path | None = None) -> None:
    """Store an exported session, and print its new id. It starts in `ask` mode, with no additional directories.

    Args:
        file: A file of up to 256 MiB that `galley sessions export` wrote, or - for stdin.
        cwd: The session's new folder. By default it keeps the folder that it was created in.
    """
    folder = cwd and existing_folder("--cwd", absolute_folder(cwd))
    source = "stdin" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            document = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {source}: {error.strerror}.") from None
    print_out(Wiring().stored_sessions().import_(document, source, folder))


@sessions.command
def delete(session_id: SessionId, /) -> None:
    """Delete a session permanently."""
    Wiring().stored_sessions().store.delete(session_id)


def _read(session_id: str) -> StoredLog:
    stored = Wiring().stored_sessions().store.read(session_id)
    if stored.damage:
        print_err(f"galley: {stored.damage}")
    return stored


def _row(listing: Listing) -> str:
    when = f"{datetime.fromtimestamp(listing.updated / 1e9):%Y-%m-%d %H:%M}"
    title = (listing.title or "(no title)") + " (archived)" * listing.archived
    return f"{listing.id}  {when}  {listing.roots[0]}  {title}".replace("\n", "\\n")
