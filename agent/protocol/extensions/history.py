"""The extension method that gives a conversation page by page, in place of the whole replay of a load."""

import json
from collections.abc import Sequence

from pydantic import Field

from ...base.events import Event
from ...sessions.methods import InSession, Reply
from .. import Message
from ..client import Client


class Load(InSession):
    cursor: str | None = Field(default=None, max_length=100)


class Page(Reply):
    updates: list[Message] = Field(description="Each is what a `session/update` has as its `update`, oldest first.")
    next_cursor: str | None = Field(description="The cursor of the page before this one, or null if there is none.")


async def load(client: Client, request: Load) -> Page:
    """Returns one page of the updates that `session/load` would replay, the newest page first.

    A page has at most 200 updates and 1 MiB, unless one message or call is larger. A cursor stays valid until an undo
    or a truncation removes its place.
    """
    link = await client.link(request.session_id)
    session = link.session

    def updates_of(events: Sequence[Event]) -> list[Message]:
        forms = client.forms(session, client.capabilities)  # The link's own forms remember which cards are open.
        items = forms.replayed(events)
        return [update for item in items for update in ([item] if isinstance(item, dict) else forms.updates(item))]

    def measure(events: Sequence[Event]) -> tuple[int, int]:
        updates = updates_of(events)
        return len(updates), len(json.dumps(updates))

    if request.cursor is None:
        end = session.pages.end()
        await link.queue.flush(pause=True)  # So the page has exactly what was sent before its reply.
    else:
        end = await session.pages.find(request.cursor)
    events, cursor = await session.pages.before(end, measure)
    return Page(updates=updates_of(events), next_cursor=cursor)
