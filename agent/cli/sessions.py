import json
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from ..core.options import existing_folder
from ..features.nostr.link import MAX_LENGTH, is_link
from ..features.session_search.search import DEFAULT_LIMIT, Match, find
from ..log.entries import Listing, StoredLog
from ..log.export import MAX_BYTES, to_json, to_markdown
from .flags import absolute_folder, stored_sessions
from .terminal.streams import print_err, print_out, read_file

SessionId = Annotated[str, Parameter(help="The session's id, or any unique start of it.")]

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
    found = list(stored_sessions().listings(folder, archived=None if show_all else archived))
    if as_json:
        print_out(json.dumps([listing.to_json() for listing in found]))
    elif found:
        print_out("\n".join(map(_row, found)))
    else:
        print_err("No session matches these flags." if cwd or archived else "There are no sessions to list.")


@sessions.command
def search(
    *text: str,
    cwd: Path | None = None,
    tool_output: bool = False,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1_000_000))] = DEFAULT_LIMIT,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """List the sessions that have a text, the latest first, each with the words around its first match.

    Args:
        text: A word, a part of one, or a phrase, in any letter case.
        cwd: Search only the sessions of this folder.
        tool_output: Search the output of tools and the diffs too, which is slower.
        limit: List this many sessions at most.
        as_json: Print a JSON array.
    """
    matches = find(stored_sessions().store, " ".join(text), cwd and absolute_folder(cwd), tool_output)
    if as_json:
        print_out(json.dumps([match.to_json() for match in islice(matches, limit)]))
    else:
        advice = "" if tool_output else " To search the output of tools too, add --tool-output."
        _print_matches(islice(matches, limit), f"No session has that text.{advice}")
    if next(matches, None):
        print_err("Older sessions have that text too. To list them, raise --limit.")


@sessions.command
def show(session_id: SessionId, /) -> None:
    """Print a session as Markdown."""
    print_out(to_markdown(_read(session_id).records))


@sessions.command
def export(session_id: SessionId, /, *, format: Literal["json", "markdown", "html"] = "json") -> None:
    """Print a session, to import it elsewhere or to show it to somebody.

    Args:
        format: `galley sessions import` reads JSON. HTML is one page that needs no other file and no network.
    """
    log = _read(session_id)
    if format == "html":
        from ..features.share.page import to_html  # It imports three libraries that are slow to load.

        print_out(to_html(log))
    else:
        print_out(to_json(log) if format == "json" else to_markdown(log.records))


@sessions.command
def fork(session_id: SessionId, /) -> None:
    """Store a copy of a session, and print its new id."""
    with closing(stored_sessions().fork_of(_read(session_id).records)) as copy:
        print_out(copy.header.id)


@sessions.command(name="import")
def import_(file: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, cwd: Path | None = None) -> None:
    """Store an exported session, and print its new id. It starts in `ask` mode, with no additional directories.

    Args:
        file: A file of up to 256 MiB that `galley sessions export` wrote, a link from `share`, or - for stdin.
        cwd: The session's new folder. By default it keeps the folder that it was created in.
    """
    folder = cwd and existing_folder("--cwd", absolute_folder(cwd))
    source = "stdin" if file == "-" else file
    document = file.encode(errors="replace") if is_link(file) else read_file(file, MAX_BYTES)
    if is_link(text := document[: 4 * MAX_LENGTH].decode("utf-8-sig", "replace")):
        from .sharing import fetch_shared

        document, source = fetch_shared(text), "The shared session"
    print_out(stored_sessions().import_(document, source, folder))


@sessions.command
def share(session_id: SessionId, /, *, yes: bool = False) -> None:
    """Encrypt a session, send it to your Nostr relays, and print the link. It asks first, and cannot be taken back.

    Args:
        yes: Send it without asking.
    """
    from .sharing import share_session

    print_out(share_session(_read(session_id), yes))


@sessions.command
def delete(session_id: SessionId, /) -> None:
    """Delete a session permanently."""
    stored = stored_sessions()
    stored.store.delete(full_id := stored.full_id(session_id))
    if full_id != session_id:
        print_err(f"Deleted the session {full_id}.")


def _read(session_id: str) -> StoredLog:
    stored = stored_sessions()
    log = stored.store.read(stored.full_id(session_id))
    if log.damage:
        print_err(f"galley: {log.damage}")
    return log


def _print_matches(matches: Iterable[Match], nothing_found: str) -> None:
    """Prints each as soon as it is found, since a search that has no cache yet can take a while."""
    is_found = False
    for match in matches:
        print_out(f"{_row(match.listing)}\n    {match.snippet}")
        is_found = True
    if not is_found:
        print_err(nothing_found)


def _row(listing: Listing) -> str:
    when = f"{datetime.fromtimestamp(listing.updated / 1e9):%Y-%m-%d %H:%M}"
    title = (listing.title or "(no title)") + " (archived)" * listing.archived
    return f"{listing.id}  {when}  {listing.roots[0]}  {title}".replace("\n", "\\n")
