"""The methods that open, list, change and close sessions."""

import asyncio
from contextlib import suppress
from typing import Any, Literal, cast

from acp import schema
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...base.errors import UnknownSessionError, UsageError
from ...core.options import AppSupport, SessionOptions, absolute_path
from ...log.entries import Instructions, Listing
from ...sessions.session import Session
from .. import Message
from ..client import Client

ARCHIVED_FILTERS = {"exclude": False, "only": True, "include": None}


class _WithServers(BaseModel):
    """Keeps `mcpServers` from the SDK's validation, so that the session can report a faulty server and use the rest."""

    model_config = ConfigDict(defer_build=True)  # A start needs only one of the requests below.

    sent_servers: list[Any] = Field(default=[], repr=False)

    @model_validator(mode="before")
    @classmethod
    def _set_servers_aside(cls, params: Any) -> Any:
        # The schema requires `mcpServers`, but some clients leave it out.
        if isinstance(params, dict) and isinstance(sent := cast(Message, params).get("mcpServers", []), list):
            return cast(Message, params) | {"mcpServers": [], "sent_servers": cast(list[Any], sent)}
        return cast(Any, params)


class NewRequest(schema.NewSessionRequest, _WithServers): ...


class LoadRequest(schema.LoadSessionRequest, _WithServers): ...


class ResumeRequest(schema.ResumeSessionRequest, _WithServers): ...


class ForkRequest(schema.ForkSessionRequest, _WithServers): ...


class _ReplayCursor(BaseModel):
    type: Literal["start"]


class ReplayRequest(ResumeRequest):
    replay_from: _ReplayCursor | None = Field(None, alias="replayFrom")


async def new(client: Client, request: NewRequest) -> Message:
    session = client.manager.create(_options(client, request))
    return {"sessionId": session.id, **client.follow(session).forms.opened()}


async def load(client: Client, request: LoadRequest) -> Message:
    link = client.follow(await client.manager.load(request.session_id, _options(client, request)), replay=True)
    await link.queue.flush()
    return link.forms.opened() | _activity(link.session)


async def resume(client: Client, request: ResumeRequest) -> Message:
    link = client.follow(await client.manager.load(request.session_id, _options(client, request)))
    return link.forms.opened() | _activity(link.session)


async def resume_with_state(client: Client, request: ReplayRequest) -> Message:
    """Before the reply, the client is sent the conversation if it asks for it, and then the session's state."""
    session = await client.manager.load(request.session_id, _options(client, request))
    link = client.follow(session, replay=request.replay_from is not None)
    link.report_state()
    await link.queue.flush()
    return link.forms.opened() | _activity(session)


async def fork(client: Client, request: ForkRequest) -> Message:
    if request.cursor_id is not None:
        raise UsageError("Galley cannot fork at a cursor. Leave cursorId out, to fork the whole session.")
    session = await client.manager.fork(request.session_id, _options(client, request))
    return {"sessionId": session.id, **client.follow(session).forms.opened()}


async def list_sessions(client: Client, request: schema.ListSessionsRequest) -> Message:
    if (archived := request.archived or "exclude") not in ARCHIVED_FILTERS:
        raise UsageError(f"archived must be one of: {', '.join(ARCHIVED_FILTERS)}.")
    cwd = request.cwd and absolute_path("cwd", request.cwd)
    found, cursor = await asyncio.to_thread(client.manager.stored.page, cwd, request.cursor, ARCHIVED_FILTERS[archived])
    return {"sessions": [*map(_listed, found)]} | ({"nextCursor": cursor} if cursor else {})


async def status(client: Client, request: schema.SessionStatusRequest) -> Message:
    if not client.manager.stored.store.exists(request.session_id):
        raise UnknownSessionError(request.session_id)
    return {"status": "open" if request.session_id in client.manager.sessions else "saved"}


async def set_title(client: Client, request: schema.SetSessionTitleRequest) -> Message:
    return {"title": await client.manager.set_title(request.session_id, request.title)}


async def archive(client: Client, request: schema.ArchiveSessionRequest) -> Message:
    await client.manager.set_archived(request.session_id, True)
    client.forget(request.session_id)
    return {}


async def unarchive(client: Client, request: schema.UnarchiveSessionRequest) -> Message:
    await client.manager.set_archived(request.session_id, False)
    return {}


async def close(client: Client, request: schema.CloseSessionRequest) -> Message:
    await client.manager.close_session(request.session_id)
    client.forget(request.session_id)
    return {}


async def close_and_flush(client: Client, request: schema.CloseSessionRequest) -> Message:
    """Replies only after the session's last updates. A session that does not exist counts as closed."""
    with suppress(UnknownSessionError):
        await close(client, request)
    await client.flush_closed()
    return {}


async def delete(client: Client, request: schema.DeleteSessionRequest) -> Message:
    with suppress(UnknownSessionError):  # The protocol asks that deleting twice succeed.
        await client.manager.delete(request.session_id)
    client.forget(request.session_id)
    return {}


def _listed(listing: Listing) -> Message:
    """ACP has no field for the project."""
    fields = listing.to_json()
    project = fields.pop("project")
    return fields | {"_meta": {"galley": {"project": project}}}


def _activity(session: Session) -> Message:
    """Says whether a turn is running, since a client that was away may have missed the end of its turn."""
    return {"_meta": {"galley": {"busy": session.is_busy}}}


def _options(client: Client, request: NewRequest | LoadRequest | ResumeRequest | ForkRequest) -> SessionOptions:
    servers = tuple(map(_server_config, request.sent_servers))
    client.forms.check_servers(servers)
    instructions = request.system_prompt and _instructions(request.system_prompt)
    more_roots, shows_apps = tuple(request.additional_directories or ()), client.state(AppSupport).is_declared
    return SessionOptions(request.cwd, more_roots, instructions, servers, shows_apps=shows_apps)


def _server_config(entry: Any) -> Message:
    """Converts an MCP server to the form that the config file has. The session checks it later."""
    sent = cast(Message, entry) if isinstance(entry, dict) else {}
    config = {key: sent[key] for key in ("name", "command", "args", "env", "url", "headers") if key in sent}
    for key in ("env", "headers"):
        with suppress(KeyError, TypeError):
            config[key] = {pair["name"]: pair["value"] for pair in config[key]}
    return config if sent.get("type") in (None, "stdio") else config | {"transport": sent["type"]}


def _instructions(prompt: schema.SystemPrompt) -> Instructions:
    texts = [block.text for block in prompt.content if isinstance(block, schema.TextContentBlock)]
    if prompt.mode not in ("append", "override") or not texts or len(texts) < len(prompt.content):
        raise UsageError("systemPrompt takes the mode append or override, and one or more text blocks.")
    return Instructions("\n\n".join(texts), override=prompt.mode == "override")
