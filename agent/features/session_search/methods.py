"""The extension method that searches the stored sessions."""

import asyncio
from itertools import islice

from pydantic import Field
from pydantic.alias_generators import to_snake

from ...core.options import absolute_path
from ...sessions.methods import Host, Params, Reply
from .search import DEFAULT_LIMIT, find


class Search(Params):
    query: str
    cwd: str | None = None
    limit: int = Field(default=DEFAULT_LIMIT, ge=1, le=10_000)


class FoundSession(Reply):
    session_id: str
    cwd: str
    additional_directories: list[str]
    title: str | None
    updated_at: str
    archived: bool
    project: str | None
    snippet: str


class FoundSessions(Reply):
    sessions: list[FoundSession]


async def search(host: Host, request: Search) -> FoundSessions:
    """Returns the latest of the stored sessions that have the text, each with the words around its first match."""
    cwd = None if request.cwd is None else absolute_path("cwd", request.cwd)
    matches = islice(find(host.manager.stored.store, request.query, cwd), request.limit)
    rows = await asyncio.to_thread(lambda: [match.to_json() for match in matches])
    return FoundSessions(sessions=[FoundSession(**{to_snake(key): it for key, it in row.items()}) for row in rows])
