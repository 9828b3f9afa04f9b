"""The extension methods that share a session, and that import one from a link."""

import asyncio

from ...base.errors import UsageError
from ...sessions.importing import Import, Imported, import_document
from ...sessions.methods import ExactParams, Host, InSession, Reply
from .link import Link, is_link
from .sharing import Share, fetch_export


class ShareRequest(ExactParams, InSession):
    preview: bool = False


class Shared(Reply):
    notice: str
    link: str | None = None
    problems: tuple[str, ...] = ()


async def share(host: Host, request: ShareRequest) -> Shared:
    """Encrypts the session, which does not have to be open, and sends it to the user's relays. That cannot be taken
    back, so first call it with `preview`, which sends nothing, and show the user the `notice`."""
    store = host.manager.stored.store
    ready = await asyncio.to_thread(lambda: Share.prepare(host.backend, store.read(request.session_id)))
    if request.preview:
        return Shared(notice=ready.notice)
    if session := host.manager.sessions.get(request.session_id):
        session.tell(ready.notice)
    host.manager.cancel_at_close()  # Nobody would get the link.
    link, problems = await ready.send()
    return Shared(notice=ready.notice, link=link, problems=tuple(problems))


class ImportEither(Import):
    document: str = ""
    link: str = ""


async def import_(host: Host, request: ImportEither) -> Imported:
    """Stores an exported session, or the shared one at `link`, which the client can then load. It is in `ask` mode,
    and has no additional directories."""
    if not request.link and not is_link(request.document):
        return await import_document(host, request)
    if request.link and request.document:
        raise UsageError("Give either a document or a link.")
    cwd, link = request.folder(), Link.parse(request.link or request.document)
    host.manager.cancel_at_close()
    document = await fetch_export(link)
    return Imported(
        session_id=await asyncio.to_thread(host.manager.stored.import_, document, "The shared session", cwd)
    )
