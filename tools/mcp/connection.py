"""Talks to one server through the official SDK. Import this module late: the SDK takes a second to load."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, UrlElicitationRequiredError, types
from mcp.client.extension import advertise
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import BaseModel, ValidationError

from ..base import JsonObject, ToolError, ToolResult
from . import apps, remote, stdio
from .address import Address
from .base import Ask, ConnectionEndedError, Offer, OfferedPrompt, OfferedTool, SessionExpiredError, as_dict
from .content import blocks_result, call_result
from .elicitation import elicit

Page = TypeVar("Page", bound=types.PaginatedResult)

MAX_PAGES = 100
LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)
CLIENT_INFO = types.Implementation(name="galley", version=version("galley-acp"))

logging.getLogger("mcp").setLevel(logging.CRITICAL)  # Its tracebacks can quote a URL that holds a key.


class Connection:
    def __init__(self, client: Client, ask: Ask) -> None:
        self._client, self._ask = client, ask
        self.ended: ConnectionEndedError | None = None  # set once a request has shown that the connection is over

    async def request(self, send: Callable[["Connection"], Awaitable[ToolResult]]) -> ToolResult:
        """A server may refuse a request until the user has visited some web pages. The user is shown those."""
        try:
            with self._watching_for_the_end():
                return await send(self)
        except MCPError as error:
            if error.code != types.URL_ELICITATION_REQUIRED:
                raise
            for page in UrlElicitationRequiredError.from_error(error.error).elicitations:
                if (await elicit(self._ask, page)).action != "accept":
                    raise ToolError("It needs a step in the user's browser first, which was declined.") from None
            raise ToolError("It needs a step in the user's browser first. Try again when the user is done.") from None

    async def offer(self) -> Offer:
        if self.ended:
            raise self.ended
        with self._watching_for_the_end():
            return await _list_offer(self._client)

    async def call(self, tool: str, arguments: JsonObject, has_app: bool = False) -> ToolResult:
        """If an app shows the result, its structured content is for that app, and is left out of the text."""
        result = await self._client.call_tool(tool, arguments)
        for_model = (
            blocks_result(result.content, result.is_error) if has_app and result.content else call_result(result)
        )
        return replace(for_model, sent=_as_sent(result))

    async def read(self, uri: str) -> ToolResult:
        result = await self._client.read_resource(uri)
        return replace(blocks_result(result.contents), sent=_as_sent(result))

    async def prompt(self, name: str, arguments: dict[str, str]) -> ToolResult:
        result = await self._client.get_prompt(name, arguments)
        return blocks_result(message.content for message in result.messages)

    @contextmanager
    def _watching_for_the_end(self) -> Generator[None]:
        try:
            yield
        except MCPError as error:
            if not (ending := _ending(error)):
                raise
            self.ended = ending
            raise ending from None


@asynccontextmanager
async def connect(
    address: Address,
    on_stderr: Callable[[bytes], None],
    on_list_change: Callable[[], None],
    ask: Ask,
    roots: Sequence[Path],
    shows_apps: bool,
) -> AsyncGenerator[Connection]:
    async def on_message(message: object) -> None:
        if isinstance(message, LIST_CHANGES):
            on_list_change()

    async def on_question(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        return await elicit(ask, params)

    async def list_roots(context: object) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate({"roots": [_root(folder) for folder in roots]})

    async with Client(
        remote.connect(address.url, address) if address.url else stdio.connect(address, on_stderr),
        mode="legacy",  # Some servers exit, or stay silent, if the first request is not `initialize`.
        client_info=CLIENT_INFO,
        message_handler=on_message,
        elicitation_callback=on_question,
        list_roots_callback=list_roots if address.gets_roots else None,
        extensions=[advertise(apps.EXTENSION, {"mimeTypes": [apps.MIME_TYPE]})] if shows_apps else None,
        middleware=[_wrap_tools],
        validate_tool_results=False,
        cache=None,
    ) as client:
        yield Connection(client, ask)


def _as_sent(value: BaseModel) -> JsonObject:
    return value.model_dump(by_alias=True, exclude_unset=True)


def _root(folder: Path) -> JsonObject:
    # A folder's name may have bytes that are not UTF-8, which JSON cannot hold.
    return {"uri": folder.as_uri(), "name": folder.name.encode(errors="replace").decode()}


def _ending(error: MCPError) -> ConnectionEndedError | None:
    if isinstance(error, SessionNotFoundError):
        return SessionExpiredError("It answered with HTTP 404, so it no longer knows Galley's session.")
    # With another message, this error means that only the stream of one answer broke off.
    if isinstance(error, ConnectionClosedError) and "closed" in error.message.lower():
        return ConnectionEndedError("The connection was lost.")
    return None


def explain(error: BaseException) -> str:
    """Describe a failure in sentences that follow the server's name, so that "It" means the server."""
    match error:
        case BaseExceptionGroup():
            return explain(error.exceptions[0])
        case ToolError():
            return str(error)
        case httpx2.HTTPStatusError():
            return f"It answered with HTTP {error.response.status_code}. Check its url, and the key in its headers."
        case httpx2.TransportError():
            return f"It cannot be reached ({type(error).__name__}). Check its url, and that it is running."
        case ValidationError():
            return "Its answer is not valid MCP."
        case _:
            return f"{str(error).rstrip('.') or type(error).__name__}."


async def _list_offer(client: Client) -> Offer:
    """Fetch all of a server's lists. If one fails, that is noted as a problem, and the others are still used."""
    problems: list[str] = []

    async def pages(what: str, capability: object, fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
        found: list[Page] = []
        try:
            while capability is not None and (not found or found[-1].next_cursor):
                if len(found) == MAX_PAGES:
                    problems.append(f"Only the first {MAX_PAGES} pages of its {what} were read.")
                    break
                found.append(await fetch(cursor=found[-1].next_cursor if found else None))
        except ValidationError:
            problems.append(f"Its list of {what} is not valid MCP.")
        except MCPError as error:
            if _ending(error):
                raise
            if error.code != types.METHOD_NOT_FOUND:
                problems.append(f"Its {what} could not be listed: {error.message}")
        return found

    capabilities = client.server_capabilities
    tools, prompts, resources, templates = await asyncio.gather(
        pages("tools", capabilities.tools, client.list_tools),
        pages("prompts", capabilities.prompts, client.list_prompts),
        pages("resources", capabilities.resources, client.list_resources),
        pages("resource templates", capabilities.resources, client.list_resource_templates),
    )
    fixed = [(it.uri, it) for page in resources for it in page.resources]
    templated = [(it.uri_template, it) for page in templates for it in page.resource_templates]
    return Offer(
        tuple(_unwrap_tool(tool) for page in tools for tool in page.tools),
        tuple(_offered_prompt(prompt) for page in prompts for prompt in page.prompts),
        tuple(f"{uri}: {it.description or it.name}" for uri, it in [*fixed, *templated]),
        tuple(problems),
        (client.instructions or "").strip(),
        tuple(_as_sent(it) for uri, it in fixed if uri.startswith(apps.SCHEME)),
    )


async def _wrap_tools(message: Any, call_next: Callable[[Any], Awaitable[JsonObject]]) -> JsonObject:
    """Middleware that puts each listed tool inside a valid stand-in, which `_unwrap_tool` takes it out of again.

    Without it, the SDK would reject the whole list because of one malformed tool.
    """
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        return result | {"tools": [_wrap_tool(as_dict(tool)) for tool in result["tools"]]}
    return result


def _wrap_tool(tool: JsonObject) -> JsonObject:
    # The properties stay visible to the SDK, because it sends some arguments as HTTP headers.
    properties = as_dict(as_dict(tool.get("inputSchema")).get("properties"))
    schema = {"type": "object", "properties": {name: as_dict(value) for name, value in properties.items()}}
    return {"name": str(tool.get("name") or ""), "inputSchema": schema, "_meta": {"sent": tool}}


def _unwrap_tool(wrapped: types.Tool) -> OfferedTool:
    sent = as_dict(wrapped.meta)["sent"]
    read_only = as_dict(sent.get("annotations")).get("readOnlyHint") is True
    description = str(sent.get("description") or "")
    return OfferedTool(wrapped.name, description, sent.get("inputSchema") or {}, read_only, sent)


def _offered_prompt(prompt: types.Prompt) -> OfferedPrompt:
    arguments = {argument.name: bool(argument.required) for argument in prompt.arguments or ()}
    return OfferedPrompt(prompt.name, prompt.description or prompt.title or prompt.name, arguments)
