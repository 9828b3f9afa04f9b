"""A session's MCP servers, and the tools and commands that they add to it."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...providers.dialects.schemas import schema_problem, wire_name
from ...providers.messages import UserMessage
from ...tools.base import JsonObject, Tool, ToolResult
from ...tools.mcp.server import READY_TIMEOUT, Server, ServerTool, resource_tool
from ..errors import UsageError
from ..events import CommandsChanged, Notice
from ..markdown import code, fenced
from ..turn import Command, Hook, Kit, Part, Turn
from .mcp_address import address_of
from .mcp_prompts import command_name, prompt_command
from .opening import Opening

STDERR_SHOWN = 1500  # characters


@dataclass(frozen=True)
class ServerState:
    name: str
    status: str  # connecting, connected or failed
    tools: tuple[str, ...]
    prompts: tuple[str, ...]
    resources: int
    problems: tuple[str, ...]
    stderr: str  # its end

    def markdown(self) -> str:
        counts = f" (tools: {len(self.tools)}, prompts: {len(self.prompts)}, resources: {self.resources})"
        heading = f"{code(self.name)}: {self.status}{counts if self.status == 'connected' else ''}"
        stderr = [fenced(self.stderr)] if self.stderr and self.status != "connected" else []
        return "\n\n".join([heading, *self.problems, *stderr])


class McpServers(Hook):
    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        self._servers: dict[str, Server] = {}
        self._left_out: dict[str, list[str]] = {}
        self._tools: dict[str, Tool] = {}
        self._lent: set[str] = set()  # the names of those that are in the kit
        self._commands: set[str] = set()
        self._told: set[str] = set()

    @classmethod
    def of(cls, kit: Kit) -> "McpServers":
        return next(hook for hook in kit.hooks if isinstance(hook, cls))

    def servers(self) -> list[ServerState]:
        return [self._state(server) for server in self._servers.values()]

    def add(self, name: str, config: JsonObject) -> None:
        """Connect in the background. `config` is as in the config file, and a mistake in it shows as a failure."""
        if name in self._servers:
            raise UsageError(f'There is already an MCP server "{name}". Remove it first, or use another name.')
        self._servers[name] = Server(name, address_of(name, config, self._kit), self._take_stock)
        self._servers[name].start()

    async def remove(self, name: str) -> None:
        server = self._servers.pop(self._find(name).name)
        self._take_stock()
        await server.stop()

    async def read_resource(self, server: str, uri: str) -> ToolResult:
        """For the user, so not through the gate. Raises a ToolError if the server fails."""
        await self._find(server).wait_until_ready()
        return await self._find(server).request(lambda connection: connection.read(uri))

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    async def before_step(self, turn: Turn) -> None:
        await self._settle()
        kept = {name: tool for name, tool in self._kit.tools.items() if name not in self._lent or name in self._tools}
        self._kit.tools, self._lent = kept | self._tools, set(self._tools)
        news = list(self._news())
        for text in news:
            if text not in self._told:
                self._kit.emit(Notice(text))
        self._told = set(news)

    async def command(self, turn: Turn, argument: str) -> str:
        if not (words := re.fullmatch(r"(reconnect)?(?:\s+(.+))?", argument, re.IGNORECASE)):
            raise UsageError("Use /mcp to see the servers, or /mcp reconnect [NAME].")
        if words[1]:
            failed = [server for server in self._servers.values() if server.status != "connected"]
            for server in [self._find(words[2])] if words[2] else failed:
                await server.stop()
                server.start()
        await self._settle()
        if not (states := self.servers()):
            return "There are no MCP servers. Add one in your editor, or as [mcp_servers.NAME] in Galley's config."
        advice = ["`/mcp reconnect` tries again."] if any(state.status == "failed" for state in states) else []
        return "\n\n".join([*(state.markdown() for state in states), *advice])

    def find_command(self, name: str) -> Command | None:
        """For a `/SERVER:PROMPT` that is no command yet: one that waits for the server, and then runs the real one."""
        if not (server := next((it for it in self._servers.values() if name.startswith(command_name(it, ""))), None)):
            return None

        async def run(turn: Turn, argument: str) -> str | UserMessage:
            await server.wait_until_ready()
            if command := self._kit.commands.get(name):
                return await command.run(turn, argument)
            raise UsageError(f"There is no prompt {code(name)}. See /mcp.\n\n{self._state(server).markdown()}")

        return Command(name, "", run)

    async def _settle(self) -> None:
        await asyncio.gather(*(server.wait_until_ready() for server in self._servers.values()))

    def _find(self, name: str) -> Server:
        if name not in self._servers:
            raise UsageError(f'There is no MCP server "{name}". /mcp lists those that there are.')
        return self._servers[name]

    def _take_stock(self) -> None:
        """Commands change at once. Tools wait for the next step, since a reply must meet those it was offered."""
        self._tools, self._left_out = {}, {}
        for server in self._servers.values():
            for tool in server.offer.tools:
                name = wire_name(f"{server.name}__{tool.name}")
                if reason := schema_problem(tool.schema) or (name in self._tools and "another tool has its name"):
                    self._left_out.setdefault(server.name, []).append(f"{code(tool.name)} is left out: {reason}.")
                else:
                    self._tools[name] = ServerTool(name, server, tool)
        if with_resources := {name: server for name, server in self._servers.items() if server.offer.resources}:
            reader = resource_tool(with_resources)
            self._tools[reader.spec.name] = reader

        others = {name: command for name, command in self._kit.commands.items() if name not in self._commands}
        offered = (prompt_command(it, prompt) for it in self._servers.values() for prompt in it.offer.prompts)
        commands = {command.name: command for command in offered if command.name not in others}
        if commands or self._commands:
            self._kit.commands, self._commands = others | commands, set(commands)
            self._kit.emit(CommandsChanged())

    def _state(self, server: Server) -> ServerState:
        hide, offer = self._kit.secrets.hide, server.offer
        problems = filter(None, [server.problem, *offer.problems, *self._left_out.get(server.name, ())])
        return ServerState(
            server.name,
            server.status,
            tuple(name for name, tool in self._tools.items() if isinstance(tool, ServerTool) and tool.server is server),
            tuple(prompt.name for prompt in offer.prompts),
            len(offer.resources),
            tuple(map(hide, problems)),
            hide(server.stderr.decode(errors="replace")).strip()[-STDERR_SHOWN:],
        )

    def _news(self) -> Iterator[str]:
        for state in self.servers():
            server = f"The MCP server {code(state.name)}"
            if state.status == "connecting":
                yield f"{server} is not ready after {READY_TIMEOUT} s. Its tools join when it is."
            elif state.problems:
                verb = "failed" if state.status == "failed" else "works only in part"
                yield f"{server} {verb}. {' '.join(state.problems)} See /mcp."


def parts(kit: Kit, opening: Opening) -> list[Part]:
    servers = McpServers(kit)
    kit.resources.push_async_callback(servers.close)
    configs = {name: config.model_dump() for name, config in kit.setup.settings.mcp_servers.items()}
    given: dict[str, JsonObject] = {}
    for number, entry in enumerate(map(dict, opening.mcp_servers), 1):
        name = str(entry.pop("name", None) or f"server-{number}")
        given[f"{name}-{number}" if name in given else name] = entry
    for name, config in (configs | given).items():
        servers.add(name, config)
    return [servers, Command("mcp", "Show the MCP servers, or reconnect them", servers.command, "[reconnect NAME]")]
