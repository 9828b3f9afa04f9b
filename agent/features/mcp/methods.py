"""The extension methods for a session's MCP servers."""

from dataclasses import replace

from pydantic import Field

from ....tools.base import JsonObject, ToolError
from ...base.errors import GalleyError
from ...config.load import validate_layer
from ...config.settings import redact_text
from ...sessions.methods import Host, InSession, content_of
from . import McpServers


class Named(InSession):
    name: str = Field(min_length=1)


class Add(Named):
    config: JsonObject = Field(repr=False)


class Resource(InSession):
    server: str
    uri: str


async def list_servers(host: Host, request: InSession) -> JsonObject:
    """A server's settings and its stderr are left out, since either can hold a secret."""
    session = await host.session(request.session_id)
    servers: list[JsonObject] = []
    for state in session.find(McpServers).states():
        problems = [redact_text(problem, session.secrets) for problem in state.problems]
        servers.append({"name": state.name, "status": state.status, "tools": list(state.tools), "problems": problems})
    return {"extensions": servers}


async def add(host: Host, request: Add) -> JsonObject:
    session = await host.session(request.session_id)
    validate_layer("", {"mcp_servers": {request.name: request.config}})
    session.find(McpServers).add(request.name, request.config)
    # The options are changed too, so that the server comes back if the session is unloaded and loaded again.
    servers = (*session.options.mcp_servers, request.config | {"name": request.name})
    session.options = replace(session.options, mcp_servers=servers)
    return {}


async def remove(host: Host, request: Named) -> JsonObject:
    session = await host.session(request.session_id)
    servers = tuple(server for server in session.options.mcp_servers if server.get("name") != request.name)
    session.options = replace(session.options, mcp_servers=servers)
    await session.find(McpServers).remove(request.name)
    return {}


async def read_resource(host: Host, request: Resource) -> JsonObject:
    session = await host.session(request.session_id)
    try:
        result = await session.find(McpServers).read_resource(request.server, request.uri)
    except ToolError as error:
        raise GalleyError(redact_text(str(error), session.secrets)) from None
    return {"content": content_of(result, session.secrets)}
