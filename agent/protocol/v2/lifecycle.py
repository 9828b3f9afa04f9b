"""SessionOptions and closing sessions. `session/resume` does the work of `session/load` too."""

import os
from collections import Counter
from contextlib import suppress
from typing import Literal, cast

from acp import schema
from pydantic import BaseModel, Field

from ...base.errors import UnknownSessionError, UsageError
from ...core.options import SessionOptions
from ...sessions.session import Session
from ..dispatch import Dispatcher
from ..lines import Message
from ..v1 import lifecycle as v1
from ..v1 import mcp
from .link import Link
from .options import available_commands, config_options


class _Cursor(BaseModel):
    type: Literal["start"]


class ResumeRequest(mcp.ResumeRequest):
    replay_from: _Cursor | None = Field(None, alias="replayFrom")


class Lifecycle(v1.Lifecycle):
    def serve(self, dispatcher: Dispatcher) -> None:
        super().serve(dispatcher)
        dispatcher.remove("session/load")
        dispatcher.route("session/resume", ResumeRequest, self.rejoin)

    async def rejoin(self, request: ResumeRequest) -> Message:
        session = await self._manager.load(request.session_id, self._opening(request))
        reply = self._follow(session, replay=request.replay_from is not None)
        link = cast(Link, await self._client.link(session.id))
        link.tell_state()
        await link.feed.flush()
        return reply | v1.activity(session)

    async def close(self, request: schema.CloseSessionRequest) -> Message:
        with suppress(UnknownSessionError):
            await super().close(request)
        await self._client.hear_out()
        return {}

    def _follow(self, session: Session, replay: bool = False) -> Message:
        self._client.follow(session, replay)
        return config_options(session) | available_commands(session)

    def _opening(self, request: v1.OpeningRequest) -> SessionOptions:
        _check(request.servers())
        return super()._opening(request)


def _check(servers: tuple[Message, ...]) -> None:
    """Version 2 has these two faults fail the request. With any other, the server fails alone."""
    for name, count in Counter(str(server["name"]) for server in servers if "name" in server).items():
        if count > 1:
            raise UsageError(f'{count} MCP servers are called "{name[:100]}". Give each its own name.')
    for server in servers:
        if isinstance(command := server.get("command"), str) and not os.path.isabs(command):
            raise UsageError(f'The command "{command[:100]}" of an MCP server is relative. Give its absolute path.')
