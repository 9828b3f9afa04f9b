"""The methods and notifications of next-edit suggestions.

The SDK runs each message in a task, and starts the tasks in order. So no handler waits before it has used the buffers.
"""

import asyncio
from pathlib import Path
from uuid import uuid4

from ...base.errors import UnknownSessionError, UsageError
from ...core.options import existing_folder
from ...sessions.methods import Host, Reply
from . import Negotiated, wire
from .access import ReadAccess, path_of
from .question import chosen_model
from .session import NesSession

MAX_SESSIONS = 16  # For each connection.


class _Sessions(dict[str, NesSession]):
    """Those of one connection, by id."""

    def __missing__(self, session_id: str) -> NesSession:
        raise UnknownSessionError(session_id, "Start one with nes/start.")


async def start(host: Host, request: wire.Start) -> wire.Started:
    """Starts a session of next-edit suggestions for the files in the given folders. It ends with the connection."""
    roots = await asyncio.to_thread(_roots, request)
    access = await asyncio.to_thread(ReadAccess, host.backend, roots)
    model = await asyncio.to_thread(chosen_model, host.backend, access)
    if len(sessions := host.state(_Sessions)) >= MAX_SESSIONS:
        raise UsageError(f"A connection can have {MAX_SESSIONS} sessions of suggestions. End one with nes/close.")
    host.backend.pool.warm(model)
    sessions[session_id := f"nes-{uuid4().hex}"] = NesSession(host.backend, roots, host.state(Negotiated).encoding)
    return wire.Started(session_id=session_id)


async def suggest(host: Host, request: wire.Suggest) -> wire.Suggestions:
    """Suggests one edit near the position in this version of an open document, or none.

    An earlier request of the session that is still running is answered with none.
    """
    suggestion = await _session(host, request).suggest(request)
    return wire.Suggestions(suggestions=[suggestion] if suggestion else [])


async def accept(host: Host, request: wire.Accept) -> Reply:
    """Notes that the user has taken a suggestion. The client applies it, and reports that change as any other."""
    _session(host, request).buffers.end_edit()
    return Reply()


async def reject(host: Host, request: wire.Reject) -> Reply:
    """Withholds the same suggestion for a minute, if the reason is `rejected` or there is none."""
    session = _session(host, request)
    if request.reason in (None, "rejected"):
        session.reject(request.suggestion_id)
    return Reply()


async def close(host: Host, request: wire.InNesSession) -> Reply:
    """Ends a session of suggestions, cancels its running request and forgets its documents."""
    _session(host, request).cancel()
    del host.state(_Sessions)[request.session_id]
    return Reply()


async def did_open(host: Host, request: wire.DidOpen) -> Reply:
    """Gives the whole text of a document that the editor has opened."""
    (session := _session(host, request)).cancel(request.uri)
    session.buffers.open(request.uri, request.language_id, request.version, request.text)
    return Reply()


async def did_change(host: Host, request: wire.DidChange) -> Reply:
    """Applies full or incremental changes to an open document, in order.

    After a change that cannot be applied, the document gets no suggestion until its whole text is sent again.
    """
    (session := _session(host, request)).cancel(request.uri)
    session.buffers.change(request.uri, request.version, request.content_changes)
    return Reply()


async def did_save(host: Host, request: wire.InDocument) -> Reply:
    """Notes that a document was saved, so that the next change counts as a new edit."""
    _session(host, request).buffers.end_edit()
    return Reply()


async def did_focus(host: Host, request: wire.InDocument) -> Reply:
    """Notes that the user has turned to a document, which is then the last to be forgotten at a limit."""
    _session(host, request).buffers.focus(request.uri)
    return Reply()


async def did_close(host: Host, request: wire.InDocument) -> Reply:
    """Forgets a document that the editor has closed."""
    (session := _session(host, request)).cancel(request.uri)
    session.buffers.documents.pop(request.uri, None)
    return Reply()


def _session(host: Host, request: wire.InNesSession) -> NesSession:
    return host.state(_Sessions)[request.session_id]


def _roots(request: wire.Start) -> tuple[Path, ...]:
    roots: list[Path] = []
    for uri in filter(None, [request.workspace_uri, *(folder.uri for folder in request.workspace_folders or [])]):
        if not (path := path_of(uri)):
            raise UsageError(f'"{uri[:200]}" is not a folder of this machine. Give a URI that starts with file:///.')
        roots.append(existing_folder("Each folder of the workspace", path))
    if not roots:
        raise UsageError("Only files in the workspace get suggestions. Give workspaceUri or workspaceFolders.")
    return tuple(dict.fromkeys(roots))
