"""The extension methods with which a client finds an app, loads it, and passes on its requests."""

import asyncio
import json
import time
from base64 import b64decode
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field

from ....providers.dialects.schemas import wire_name
from ....tools.base import JsonObject, ToolError
from ....tools.mcp.apps import SCHEME, app_uri, for_client, is_visible, ui_of
from ....tools.mcp.server import Server
from ....tools.mcp.tools import ServerTool, resource_tool
from ...base.errors import GalleyError, UsageError
from ...config.settings import redact_text
from ...core.parts import ToolServers
from ...sessions.methods import Host, InSession, Reply
from ...sessions.session import Session
from .calls import AppCalls

MAX_BYTES = 16 << 20  # Of a call's arguments, and of a server's answer.

Name = Annotated[str, Field(min_length=1, max_length=1000)]
OMIT_NONE = Field(exclude_if=lambda value: value is None)  # MCP's schemas take a missing field, but not a null.


class ListApps(InSession):
    server: Name | None = None


class Read(InSession):
    server: Name
    uri: str = Field(min_length=1, max_length=8000)


class Call(InSession):
    server: Name
    name: Name
    arguments: JsonObject = Field(default={})


class Meta(Reply):
    ui: JsonObject = Field(description="The server's `csp`, `permissions` and other wishes for the app's frame.")


class App(Reply):
    server: str
    uri: str
    name: str
    description: str
    meta: Meta = Field(serialization_alias="_meta")
    tools: list[JsonObject] = Field(description="MCP's definitions of the tools whose calls this app shows.")


class Apps(Reply):
    apps: list[App]
    callable_tools: dict[str, list[JsonObject]] = Field(
        description="For each server, the tools that its apps may call."
    )


class Page(Reply):
    uri: str
    mime_type: str
    text: str
    meta: Meta = Field(serialization_alias="_meta")


class CallResult(Reply):
    content: list[JsonObject]
    structured_content: Annotated[Any, OMIT_NONE] = None
    is_error: bool
    meta: Annotated[JsonObject | None, OMIT_NONE] = Field(default=None, serialization_alias="_meta")


class Contents(Reply):
    contents: list[JsonObject]
    meta: Annotated[JsonObject | None, OMIT_NONE] = Field(default=None, serialization_alias="_meta")


async def list_apps(host: Host, request: ListApps) -> Apps:
    """Lists the MCP Apps of one server or of all: the `ui://` resources, each with the tools whose calls it shows."""
    session = await host.session(request.session_id)
    found = Apps(apps=[], callable_tools={})
    names = [request.server] if request.server else session.find(ToolServers).server_names()
    for server in await _ready_servers(session, names):
        offer = {"tools": [it.sent for it in server.offer.tools], "resources": list(server.offer.apps)}
        if offer["resources"] or any(map(app_uri, offer["tools"])):
            with _reported(session):
                offer = for_client(offer, session.secrets, MAX_BYTES)
            found.apps += _apps_of(server.name, offer["tools"], offer["resources"])
            found.callable_tools[server.name] = [it for it in offer["tools"] if is_visible(it, "app")]
    return found


def _apps_of(server: str, tools: list[JsonObject], resources: list[JsonObject]) -> list[App]:
    """A server need not list a resource that one of its tools names."""
    entries = {uri: JsonObject() for uri in map(app_uri, tools) if uri} | {it["uri"]: it for it in resources}
    return [
        App(
            server=server,
            uri=uri,
            name=entry.get("title") or entry.get("name") or uri,
            description=entry.get("description") or "",
            meta=Meta(ui=ui_of(entry)),
            tools=[it for it in tools if app_uri(it) == uri],
        )
        for uri, entry in entries.items()
    ]


async def read(host: Host, request: Read) -> Page:
    """Returns an app's HTML as text, with the policy that its frame needs. It does not ask for permission."""
    if not request.uri.startswith(SCHEME):
        raise UsageError(f"An app's uri starts with {SCHEME}. For other resources, use apps/resources/read.")
    session = await host.session(request.session_id)
    [server] = await _ready_servers(session, [request.server])
    with _reported(session):
        result = await server.request(lambda connection: connection.read(request.uri))
        listed = next((it for it in server.offer.apps if it["uri"] == request.uri), JsonObject())
        sent = for_client({"listed": listed, "read": result.sent}, session.secrets, MAX_BYTES)
        return _page(request.uri, sent["listed"], sent["read"]["contents"])


def _page(uri: str, listed: JsonObject, contents: list[JsonObject]) -> Page:
    content = min(contents, key=lambda it: it["uri"] != uri, default=JsonObject())
    mime_type: str = content.get("mimeType") or listed.get("mimeType") or ""
    if not content or mime_type.partition(";")[0].strip().lower() != "text/html":
        raise ToolError("The server's answer has no HTML, so this resource is not an app.")
    try:
        text = content["text"] if "text" in content else b64decode(content["blob"]).decode("utf-8-sig")
    except ValueError:
        raise ToolError("The app's blob is not UTF-8 text in base64.") from None
    # A content's policy replaces the listed one, even if it is empty.
    has_own = "ui" in (content.get("_meta") or ())
    return Page(uri=uri, mime_type=mime_type, text=text, meta=Meta(ui=ui_of(content if has_own else listed)))


async def call(host: Host, request: Call) -> CallResult:
    """Calls a tool for an app of that server, and returns MCP's whole result. The call passes the permission checks
    and the hooks, and does not wait for a running turn. If it is refused, the result has `isError`."""
    if len(json.dumps(request.arguments)) > MAX_BYTES:
        raise UsageError(f"The arguments are over the limit of {MAX_BYTES >> 20} MiB.")
    session = await host.session(request.session_id)
    [server] = await _ready_servers(session, [request.server])
    if not (offered := next((it for it in server.offer.tools if it.name == request.name), None)):
        if server.status != "connected":
            raise GalleyError(redact_text(str(server.unavailable()), session.secrets))
        raise UsageError(f'The MCP server "{server.name}" has no tool "{request.name}" in this session.')
    if not is_visible(offered.sent, "app"):
        raise UsageError(f'The MCP server "{server.name}" does not let apps call its tool "{request.name}".')
    tool = ServerTool(wire_name(f"{server.name}__{offered.name}"), server, offered)
    result = await session.find(AppCalls).call(server.name, tool, request.arguments)
    if result.sent is None:
        return CallResult(content=[{"type": "text", "text": redact_text(result.text, session.secrets)}], is_error=True)
    with _reported(session):
        sent = for_client(result.sent, session.secrets, MAX_BYTES)
    structured, meta = sent.get("structuredContent"), sent.get("_meta")
    return CallResult(content=sent["content"], structured_content=structured, is_error=result.is_error, meta=meta)


async def read_resource(host: Host, request: Read) -> Contents:
    """Reads any resource for an app of that server, and returns MCP's whole result. It passes the same checks as
    `apps/call`, and fails if it is refused."""
    session = await host.session(request.session_id)
    [server] = await _ready_servers(session, [request.server])
    tool, arguments = resource_tool({server.name: server}), {"server": server.name, "uri": request.uri}
    result = await session.find(AppCalls).call(server.name, tool, arguments)
    with _reported(session):
        if result.sent is None:
            raise ToolError(result.text)
        sent = for_client(result.sent, session.secrets, MAX_BYTES)
    return Contents(contents=sent["contents"], meta=sent.get("_meta"))


async def _ready_servers(session: Session, names: Sequence[str]) -> list[Server]:
    session.last_used = time.monotonic()  # An open app keeps its session, and so its server, from being unloaded.
    servers = [*map(session.find(ToolServers).server, names)]
    await asyncio.gather(*(server.wait_until_ready() for server in servers))
    return servers


@contextmanager
def _reported(session: Session) -> Generator[None]:
    try:
        yield
    except ToolError as error:
        raise GalleyError(redact_text(str(error), session.secrets)) from None
