"""The extension method that returns a session as a web page."""

import asyncio

from ...sessions.methods import Host, InSession, Reply
from .page import to_html


class Page(Reply):
    html: str


async def html(host: Host, request: InSession) -> Page:
    """Returns the session as one web page. The session does not have to be open."""
    store = host.manager.stored.store
    return Page(html=await asyncio.to_thread(lambda: to_html(store.read(request.session_id))))
