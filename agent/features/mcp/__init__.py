"""A session's MCP servers, and the tools and slash commands that they add to it."""

from functools import partial

from ...core.feature import Command, Feature, Part, SessionContext, Turn
from ...core.parts import Parts


def setup(context: SessionContext) -> list[Part]:
    def hooks() -> list[Part]:
        from .assembly import session_hooks

        return session_hooks(context)

    run = partial(_command, context.parts)
    command = Command("mcp", "Show the MCP servers, or reconnect them", run, "[reconnect [NAME]]")
    if context.config.settings.mcp_servers or context.options.mcp_servers:
        return [*hooks(), command]
    context.parts.defer(hooks, "McpServers", "ToolServers")  # A client or a recipe may still add a server.
    return [command]


def subagent_setup(context: SessionContext) -> list[Part]:
    from .assembly import subagent_hooks

    return subagent_hooks(context)


async def _command(parts: Parts, turn: Turn, argument: str) -> str:
    from .servers import McpServers

    servers = parts.find(McpServers)
    assert servers
    return await servers.command(turn, argument)


METHODS = {
    "session/extensions/list": ".methods:list_servers",
    "session/extensions/add": ".methods:add",
    "session/extensions/remove": ".methods:remove",
    "resources/read": ".methods:read_resource",
}
FEATURE = Feature(setup, METHODS, in_subagents=True, subagent_setup=subagent_setup)
