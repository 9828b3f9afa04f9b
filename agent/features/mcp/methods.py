"""The extension methods for a session's MCP servers."""

from dataclasses import replace

from pydantic import Field

from ....tools.base import JsonObject, ToolError
from ....tools.mcp.server import Status
from ...base.errors import GalleyError
from ...config.load import validate_layer
from ...config.settings import redact_text
from ...sessions.methods import Host, InSession, Reply, content_of
from .servers import McpServers


class Named(InSession):
    name: str = Field(min_length=1, max_length=1000)


class Add(Named):
    config: JsonObject = Field(repr=False)


class Resource(InSession):
    server: str = Field(max_length=1000)
    uri: str = Field(max_length=8000)


class Extension(Reply):
    name: str
    status: Status
    tools: list[str]
    problems: list[str]


class Extensions(Reply):
    extensions: list[Extension]


class ResourceContent(Reply):
    content: list[JsonObject] = Field(description="ACP's content blocks: one of text, and then any images.")


async def list_servers(host: Host, request: InSession) -> Extensions:
    """Lists the session's MCP servers. Their settings and their stderr are left out, since either can hold a secret."""
    session = await host.session(request.session_id)
    servers: list[Extension] = []
    for state in session.find(McpServers).states():
        problems = [redact_text(problem, session.secrets) for problem in state.problems]
        servers.append(Extension(name=state.name, status=state.status, tools=list(state.tools), problems=problems))
    return Extensions(extensions=servers)


async def add(host: Host, request: Add) -> Reply:
    """Adds an MCP server, and connects to it in the background. `config` has the keys of `[mcp_servers.NAME]`. The
    change is not stored: a load uses its own `mcpServers` and the config file."""
    session = await host.session(request.session_id)
    validate_layer("", {"mcp_servers": {request.name: request.config}})
    session.find(McpServers).add(request.name, request.config)
    # The options are changed too, so that the server comes back if the session is unloaded and loaded again.
    servers = (*session.options.mcp_servers, request.config | {"name": request.name})
    session.options = replace(session.options, mcp_servers=servers)
    return Reply()


async def remove(host: Host, request: Named) -> Reply:
    """Removes an MCP server from the session. The change is not stored."""
    session = await host.session(request.session_id)
    servers = tuple(server for server in session.options.mcp_servers if server.get("name") != request.name)
    session.options = replace(session.options, mcp_servers=servers)
    await session.find(McpServers).remove(request.name)
    return Reply()


async def read_resource(host: Host, request: Resource) -> ResourceContent:
    """Returns an MCP resource as content blocks, without asking for permission."""
    session = await host.session(request.session_id)
    try:
        result = await session.find(McpServers).read_resource(request.server, request.uri)
    except ToolError as error:
        raise GalleyError(redact_text(str(error), session.secrets)) from None
    return ResourceContent(content=content_of(result, session.secrets))
