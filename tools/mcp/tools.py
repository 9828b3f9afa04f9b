"""Presents a server's tools and resources as tools for the model."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from pydantic import BaseModel

from ..base import Access, Action, App, JsonObject, Tool, ToolContext, ToolError, ToolResult, ToolSpec
from ..output import Output
from ..typed import TypedTool
from .apps import app_uri
from .base import OfferedTool
from .server import Server

MAX_TITLE_LENGTH = 200
MAX_TITLE_DEPTH = 20  # Levels of nested arguments.


@dataclass(frozen=True)
class ServerTool:
    """One tool of a server. Its kind is always "other", since only the server knows what it does."""

    name: str  # as the model knows it
    server: Server
    offered: OfferedTool

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.offered.description, self.offered.schema, "other")

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        app = App(self.server.name, self.offered.name, uri) if (uri := app_uri(self.offered.sent)) else None
        has_app = app is not None and self.server.shows_apps

        async def run(_: Output) -> ToolResult:
            return await self.server.request(lambda connection: connection.call(self.offered.name, args, has_app))

        title = f"{self.server.name}: {self.offered.name} {_in_words(args) if args else ''}"
        title = title.strip() if len(title) <= MAX_TITLE_LENGTH else f"{title[:MAX_TITLE_LENGTH]}…"
        access = Access("mcp", f"{self.server.name}__{self.offered.name}", read_only=self.offered.read_only)
        return Action(title, (access,), run, app=app)


def _in_words(value: object, depth: int = 0) -> str:
    """A text is in quotes unless it is one plain word, so that it cannot pass for further arguments."""
    if depth > MAX_TITLE_DEPTH:
        return "…"
    if isinstance(value, dict):
        pairs = cast(JsonObject, value).items()
        return f"({', '.join(f'{_in_words(name)}: {_in_words(item, depth + 1)}' for name, item in pairs)})"
    if isinstance(value, list):
        return f"({', '.join(_in_words(item, depth + 1) for item in cast(list[object], value))})"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w./@~+-]+", value)
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


class ResourceArgs(BaseModel):
    server: str
    uri: str | None = None


def resource_tool(servers: Mapping[str, Server]) -> Tool:
    """The one tool through which the model lists and reads the resources of all these servers."""
    names = ", ".join(servers)

    async def prepare(args: ResourceArgs, context: ToolContext) -> Action:
        if not (server := servers.get(args.server)):
            raise ToolError(f'No server "{args.server}" has resources. Use one of: {names}.')

        async def run(_: Output) -> ToolResult:
            if uri := args.uri:
                return await server.request(lambda connection: connection.read(uri))
            return ToolResult("\n".join(server.offer.resources))

        title = f"{server.name}: read {args.uri}" if args.uri else f"{server.name}: list resources"
        return Action(title, (Access("mcp", f"{server.name}__resources", read_only=True),), run)

    description = f"Read a resource of an MCP server, or leave out uri to list them. Servers: {names}."
    return TypedTool("mcp_resource", "other", ResourceArgs, prepare, description)
