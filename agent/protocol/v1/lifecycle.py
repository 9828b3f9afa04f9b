"""The methods that open, list, change and end sessions."""

import asyncio
from contextlib import suppress

from acp import schema

from ...base.errors import UnknownSessionError, UsageError
from ...core.options import SessionOptions, absolute_path
from ...log.entries import Instructions
from ...log.store import Listing
from ...sessions.session import Session
from ..dispatch import Dispatcher
from ..lines import Message
from .client import Client
from .mcp import ForkRequest, LoadRequest, NewRequest, ResumeRequest
from .options import all_forms

OpeningRequest = NewRequest | LoadRequest | ResumeRequest | ForkRequest

OFFERED = ("list", "resume", "close", "delete", "fork", "archive", "status", "title", "additionalDirectories")
ARCHIVED = {"exclude": False, "only": True, "include": None}


class Lifecycle:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._manager = client.manager

    def serve(self, dispatcher: Dispatcher) -> None:
        dispatcher.route("session/new", NewRequest, self.new)
        dispatcher.route("session/load", LoadRequest, self.load)
        dispatcher.route("session/resume", ResumeRequest, self.resume)
        dispatcher.route("session/fork", ForkRequest, self.fork)
        dispatcher.route("session/list", schema.ListSessionsRequest, self.list)
        dispatcher.route("session/status", schema.SessionStatusRequest, self.status)
        dispatcher.route("session/set_title", schema.SetSessionTitleRequest, self.set_title)
        dispatcher.route("session/archive", schema.ArchiveSessionRequest, self.archive)
        dispatcher.route("session/unarchive", schema.UnarchiveSessionRequest, self.unarchive)
        dispatcher.route("session/close", schema.CloseSessionRequest, self.close)
        dispatcher.route("session/delete", schema.DeleteSessionRequest, self.delete)

    def greet(self, request: schema.InitializeRequest, reply: Message) -> None:
        offered: Message = {name: {} for name in OFFERED}
        offered["systemPrompt"] = {"mode": {"override": {}}}
        reply["agentCapabilities"] |= {"loadSession": True, "sessionCapabilities": offered}
        reply["agentCapabilities"]["mcpCapabilities"] = {"http": True, "sse": True}

    async def new(self, request: NewRequest) -> Message:
        session = self._manager.create(self._opening(request))
        return {"sessionId": session.id, **self._follow(session)}

    async def load(self, request: LoadRequest) -> Message:
        session = await self._manager.load(request.session_id, self._opening(request))
        forms = self._follow(session, replay=True)
        await (await self._client.link(session.id)).feed.flush()
        return forms | activity(session)

    async def resume(self, request: ResumeRequest) -> Message:
        session = await self._manager.load(request.session_id, self._opening(request))
        return self._follow(session) | activity(session)

    async def fork(self, request: ForkRequest) -> Message:
        if request.cursor_id is not None:
            raise UsageError("Galley announces no cursors. Leave cursorId out, to fork the whole session.")
        session = await self._manager.fork(request.session_id, self._opening(request))
        return {"sessionId": session.id, **self._follow(session)}

    async def list(self, request: schema.ListSessionsRequest) -> Message:
        if (archived := request.archived or "exclude") not in ARCHIVED:
            raise UsageError(f"archived must be one of: {', '.join(ARCHIVED)}.")
        cwd = request.cwd and absolute_path("cwd", request.cwd)
        found, cursor = await asyncio.to_thread(self._manager.stored.page, cwd, request.cursor, ARCHIVED[archived])
        return {"sessions": [*map(Listing.to_json, found)]} | ({"nextCursor": cursor} if cursor else {})

    async def status(self, request: schema.SessionStatusRequest) -> Message:
        if not self._manager.stored.store.exists(request.session_id):
            raise UnknownSessionError(request.session_id)
        return {"status": "open" if request.session_id in self._manager.sessions else "saved"}

    async def set_title(self, request: schema.SetSessionTitleRequest) -> Message:
        return {"title": await self._manager.set_title(request.session_id, request.title)}

    async def archive(self, request: schema.ArchiveSessionRequest) -> Message:
        await self._manager.set_archived(request.session_id, True)
        self._client.forget(request.session_id)
        return {}

    async def unarchive(self, request: schema.UnarchiveSessionRequest) -> Message:
        await self._manager.set_archived(request.session_id, False)
        return {}

    async def close(self, request: schema.CloseSessionRequest) -> Message:
        await self._manager.close_session(request.session_id)
        self._client.forget(request.session_id)
        return {}

    async def delete(self, request: schema.DeleteSessionRequest) -> Message:
        with suppress(UnknownSessionError):  # The protocol asks that deleting twice succeed.
            await self._manager.delete(request.session_id)
        self._client.forget(request.session_id)
        return {}

    def _follow(self, session: Session, replay: bool = False) -> Message:
        self._client.follow(session, replay)
        return all_forms(session)

    def _opening(self, request: OpeningRequest) -> SessionOptions:
        instructions = request.system_prompt and _instructions(request.system_prompt)
        return SessionOptions(request.cwd, tuple(request.additional_directories or ()), instructions, request.servers())


def activity(session: Session) -> Message:
    """For a client that was away, and may have missed the end of its turn."""
    return {"_meta": {"galley": {"busy": session.is_busy}}}


def _instructions(prompt: schema.SystemPrompt) -> Instructions:
    texts = [block.text for block in prompt.content if isinstance(block, schema.TextContentBlock)]
    if prompt.mode not in ("append", "override") or not texts or len(texts) < len(prompt.content):
        raise UsageError("systemPrompt takes the mode append or override, and one or more text blocks.")
    return Instructions("\n\n".join(texts), override=prompt.mode == "override")
