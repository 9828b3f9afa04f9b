"""Makes the feature's hooks, and starts the servers that the settings and the client name."""

from collections.abc import Iterable

from ....tools.base import JsonObject
from ....tools.mcp.server import Server
from ....tools.mcp.tools import ServerTool
from ...config.mcp_server import add_secrets_of_variables
from ...core.feature import Part, SessionContext
from .elicitation import ServerDialogs
from .instructions import ServerInstructions
from .rule_check import RuleCheck
from .search import ToolSearch
from .servers import McpServers


def session_hooks(context: SessionContext) -> list[Part]:
    dialogs = ServerDialogs(context.dialogs, context.secrets, context.emit)
    roots, keys = context.access.policy.rules.roots, context.model.models.keys
    servers = McpServers(roots, keys, context.secrets, context.emit, dialogs, context.options.shows_apps)
    context.resources.push_async_callback(servers.close)
    configured = {name: config.model_dump() for name, config in context.config.settings.mcp_servers.items()}
    from_client: dict[str, JsonObject] = {}
    for number, entry in enumerate(map(dict, context.options.mcp_servers), 1):
        name = str(entry.pop("name", None) or f"server-{number}")
        from_client[f"{name}-{number}" if name in from_client else name] = entry
    environment = context.secrets.environment()  # Later, it lacks the credentials of the servers added so far.
    for name in configured.keys() - from_client.keys():
        add_secrets_of_variables(name, configured[name], environment, context.secrets)
    for name, config in (configured | from_client).items():
        servers.add(name, config, None if name in from_client else environment)
    instructions = ServerInstructions(servers.wait_until_ready, context.log, context.secrets)
    rule_check = RuleCheck(servers.tools, context.access.policy.rules, context.emit)
    return [servers, instructions, ToolSearch(servers.tools, context.log, context.secrets), rule_check]


def subagent_hooks(context: SessionContext) -> list[Part]:
    """A subagent uses its parent's servers. It is told of those, and searches those, whose tools it may use."""
    parts = context.parts

    async def tools() -> list[ServerTool]:
        return [tool for tool in (await parts.offered_tools()).values() if isinstance(tool, ServerTool)]

    async def servers() -> Iterable[Server]:
        return dict.fromkeys(tool.server for tool in await tools())

    return [ServerInstructions(servers, context.log, context.secrets), ToolSearch(tools, context.log, context.secrets)]
