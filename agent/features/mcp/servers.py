"""Starts and stops a session's MCP servers, and offers their tools and prompts."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ....providers.dialects.schemas import schema_problem, wire_name
from ....providers.messages import UserMessage
from ....tools.base import JsonObject, Tool, ToolResult
from ....tools.mcp.apps import is_visible
from ....tools.mcp.server import READY_TIMEOUT, Server, Status
from ....tools.mcp.tools import ServerTool, resource_tool
from ....tools.secrets import Secrets
from ....tools.text import pluralize
from ...base.errors import UsageError
from ...base.events import CommandsChanged, Listener, Notice
from ...base.text import code, fenced
from ...config.credentials import Keys
from ...core.feature import Command, Hook, Phase, Turn
from .address import address_of
from .elicitation import ServerDialogs
from .prompts import command_name, prompt_command

STDERR_SHOWN = 1500  # Characters.


@dataclass(frozen=True)
class ServerState:
    name: str
    status: Status
    tools: tuple[str, ...]
    prompts: tuple[str, ...]
    resources: int
    problems: tuple[str, ...]
    stderr: str  # Only the end of it.
    restarts: tuple[str, ...]  # Why it was started again, for each time that it was.

    def markdown(self) -> str:
        counts = f" (tools: {len(self.tools)}, prompts: {len(self.prompts)}, resources: {self.resources})"
        heading = f"{code(self.name)}: {self.status}{counts if self.status == 'connected' else ''}"
        restarts = [f"It {self.restart_report()}"] if self.restarts and self.status != "failed" else []
        stderr = [fenced(self.stderr)] if self.stderr and (self.restarts or self.status != "connected") else []
        return "\n\n".join([heading, *self.problems, *restarts, *stderr])

    def restart_report(self) -> str:
        return f"was started again ({pluralize(len(self.restarts), 'time')} so far). {self.restarts[-1]}"


class McpServers(Hook):
    """Other features use this as `ToolServers`."""

    phase = Phase.CONTEXT

    def __init__(
        self,
        roots: Sequence[Path],
        keys: Keys,
        secrets: Secrets,
        emit: Listener,
        dialogs: ServerDialogs,
        shows_apps: bool,
    ) -> None:
        self._cwd, self._keys, self._secrets, self._emit = roots[0], keys, secrets, emit
        self._roots, self._dialogs, self._shows_apps = roots, dialogs, shows_apps
        self._servers: dict[str, Server] = {}
        self._tools: dict[str, Tool] = {}
        self._offered: dict[str, Tool] = {}  # Those tools, in the order in which they were last offered.
        self._commands: dict[str, Command] = {}
        self._left_out: dict[str, list[str]] = {}  # For each server, why some of its tools are not offered.
        self._reported: set[str] = set()

    def states(self) -> list[ServerState]:
        return [self._state(server) for server in self._servers.values()]

    def server_names(self) -> list[str]:
        return list(self._servers)

    def server(self, name: str) -> Server:
        if name not in self._servers:
            raise UsageError(f'There is no MCP server "{name}". /mcp lists the servers.')
        return self._servers[name]

    def add(self, name: str, config: JsonObject, environment: Mapping[str, str] | None = None) -> None:
        """Connect in the background. `config` is as in the config file, and a mistake in it shows as a failure.

        Its variables are replaced only if there is an `environment`, which is never given for a client's server.
        """
        if name in self._servers:
            raise UsageError(f'There is already an MCP server "{name}". Remove it first, or use another name.')
        address = address_of(name, config, environment, self._cwd, self._keys, self._secrets)
        ask, tools = partial(self._dialogs.ask, name), config.get("tools")
        self._servers[name] = Server(
            name,
            address,
            self._refresh_offers,
            ask=ask,
            roots=self._roots,
            only_tools=tools,
            shows_apps=self._shows_apps,
        )
        self._servers[name].start()

    async def remove(self, name: str) -> None:
        server = self._servers.pop(self.server(name).name)
        self._refresh_offers()
        await server.stop()

    async def read_resource(self, server: str, uri: str) -> ToolResult:
        """This is for the user, so it does not pass the gate. Raises a ToolError if the server fails."""
        await self.server(server).wait_until_ready()
        return await self.server(server).request(lambda connection: connection.read(uri))

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        await self.wait_until_ready()
        problems = list(self._problems())
        for text in problems:
            if text not in self._reported:
                self._emit(Notice(text))
        self._reported = set(problems)
        # A new tool joins at the end, so that a provider's cache of the tools before it still holds.
        self._offered = {name: tool for name, tool in self._offered.items() if name in self._tools} | self._tools
        return [*tools, *self._offered.values()]

    def offer_commands(self) -> Iterable[Command]:
        return self._commands.values()

    def find_command(self, name: str) -> Command | None:
        """For `/SERVER:PROMPT` while that server is connecting: a command that waits, and then runs the real one."""
        if not (server := next((it for it in self._servers.values() if name.startswith(command_name(it, ""))), None)):
            return None

        async def run(turn: Turn, argument: str) -> str | UserMessage:
            await server.wait_until_ready()
            if command := self._commands.get(name):
                return await command.run(turn, argument)
            raise UsageError(f"There is no prompt {code(name)}. See /mcp.\n\n{self._state(server).markdown()}")

        return Command(name, "", run)

    async def command(self, turn: Turn, argument: str) -> str:
        if not (words := re.fullmatch(r"(reconnect)?(?:\s+(.+))?", argument, re.IGNORECASE)):
            raise UsageError("Use /mcp to see the servers, or /mcp reconnect [NAME].")
        if words[1]:
            failed = [server for server in self._servers.values() if server.status != "connected"]
            for server in [self.server(words[2])] if words[2] else failed:
                await server.stop()
                server.start()
        await self.wait_until_ready()
        if not (states := self.states()):
            return "There are no MCP servers. Add one in your editor, or as [mcp_servers.NAME] in Galley's config."
        advice = ["`/mcp reconnect` tries again."] if any(state.status == "failed" for state in states) else []
        return "\n\n".join([*(state.markdown() for state in states), *advice])

    async def wait_until_ready(self) -> list[Server]:
        """Returns all servers, also those that have failed or are too slow to wait for."""
        await asyncio.gather(*(server.wait_until_ready() for server in self._servers.values()))
        return list(self._servers.values())

    async def tools(self) -> list[ServerTool]:
        await self.wait_until_ready()
        return [tool for tool in self._tools.values() if isinstance(tool, ServerTool)]

    def _refresh_offers(self) -> None:
        """Called when a server's lists change. The user gets new commands at once, and the model at its next step."""
        servers = self._servers.values()
        self._tools, self._left_out = {}, {}
        for server in servers:
            for tool in (it for it in server.offer.tools if is_visible(it.sent, "model")):
                name = wire_name(f"{server.name}__{tool.name}")
                if reason := schema_problem(tool.schema) or (name in self._tools and "another tool has its name"):
                    self._left_out.setdefault(server.name, []).append(f"{code(tool.name)} is left out: {reason}.")
                else:
                    self._tools[name] = ServerTool(name, server, tool)
        if with_resources := {server.name: server for server in servers if server.offer.resources}:
            reader = resource_tool(with_resources)
            self._tools[reader.spec.name] = reader

        commands = [prompt_command(it, prompt, self._secrets) for it in servers for prompt in it.offer.prompts]
        if commands or self._commands:
            self._commands = {command.name: command for command in commands}
            self._emit(CommandsChanged())

    def _state(self, server: Server) -> ServerState:
        hide, offer = self._secrets.hide, server.offer
        problems = filter(None, [server.problem, *offer.problems, *self._left_out.get(server.name, ())])
        return ServerState(
            server.name,
            server.status,
            tuple(name for name, tool in self._tools.items() if isinstance(tool, ServerTool) and tool.server is server),
            tuple(prompt.name for prompt in offer.prompts),
            len(offer.resources),
            tuple(map(hide, problems)),
            hide(server.stderr.decode(errors="replace")).strip()[-STDERR_SHOWN:],
            tuple(hide(restart.cause) for restart in server.restarts),
        )

    def _problems(self) -> Iterator[str]:
        for state in self.states():
            server = f"The MCP server {code(state.name)}"
            if state.restarts and state.status != "failed":
                yield f"{server} {state.restart_report()} See /mcp."
            if state.status == "connecting":
                yield f"{server} is not ready after {READY_TIMEOUT} s. Its tools join when it is."
            elif state.problems:
                verb = "failed" if state.status == "failed" else "works only in part"
                yield f"{server} {verb}. {' '.join(state.problems)} See /mcp."
