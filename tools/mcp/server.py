"""A server's life. It runs in a task of its own, so that nothing it does can hold up a session."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from ..base import Access, Action, JsonObject, Tool, ToolContext, ToolError, ToolResult, ToolSpec
from ..output import Output
from ..typed import TypedTool
from .base import Address, Offer, OfferedTool

if TYPE_CHECKING:
    from .connection import Connection

READY_TIMEOUT = 10  # seconds for which a prompt waits for a server's lists
LIST_TIMEOUT = 60
CALL_TIMEOUT = 300
STOP_TIMEOUT = 1
STDERR_KEPT = 8000  # bytes


class Server:
    def __init__(self, name: str, address: Address | str, on_change: Callable[[], None]) -> None:
        """A text in place of the address says why there is none."""
        self.name = name
        self.offer = Offer()  # outlasts a failure, so that the model's tools do not change
        self.problem: str | None = None
        self.stderr = b""
        self._address = address
        self._on_change = on_change
        self._connection: Connection | None = None
        self._life: asyncio.Task[None] | None = None
        self._stale = asyncio.Event()
        self._settled = asyncio.Event()
        self._awaited_until: float | None = None

    @property
    def status(self) -> str:
        return "failed" if self.problem else "connected" if self._connection else "connecting"

    def start(self) -> None:
        self.problem, self.stderr = None, b""
        self._unsettle()
        if isinstance(self._address, str):
            self._fail(self._address)
        elif not self._life or self._life.done():
            self._life = asyncio.create_task(self._live(self._address))

    async def stop(self) -> None:
        while self._life and self._life.cancel():  # A second cancel ends the wait for a remote server's goodbye.
            await asyncio.wait([self._life], timeout=STOP_TIMEOUT)

    async def wait_until_ready(self) -> None:
        """Wait until its lists are known or it has failed. All waits for the same lists share one READY_TIMEOUT."""
        if not self._settled.is_set():
            self._awaited_until = self._awaited_until or time.monotonic() + READY_TIMEOUT
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), self._awaited_until - time.monotonic())

    async def request(self, request: Callable[[Connection], Coroutine[Any, Any, ToolResult]]) -> ToolResult:
        if not (self._connection and self._life):
            raise self._unavailable()
        from .connection import explain, is_fatal

        # In a task, because the SDK tells the server of a cancel before it gives way to it.
        life, asking = self._life, asyncio.create_task(request(self._connection))
        try:
            done, _ = await asyncio.wait([asking, life], timeout=CALL_TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
        if not done:
            raise ToolError(f"The MCP server {self.name} gave no answer in {CALL_TIMEOUT} s. It may still have acted.")
        if asking in done:
            if not (error := asking.exception()):
                return asking.result()
            if not is_fatal(error):
                raise ToolError(f"The MCP server {self.name} failed: {explain(error)}")
            await asyncio.wait([life], timeout=STOP_TIMEOUT)  # It may be about to give a better reason.
            self._fail("The connection was lost.")
            life.cancel()
        raise self._unavailable()

    async def _live(self, address: Address) -> None:
        await asyncio.to_thread(import_module, ".connection", __package__)
        from .connection import connect, explain

        try:
            async with (
                asyncio.timeout(LIST_TIMEOUT) as limit,
                connect(address, self._overhear, self._unsettle) as connection,
            ):
                while True:
                    self._stale.clear()
                    self.offer, self._connection = await connection.offer(), connection
                    limit.reschedule(None)
                    if not self._stale.is_set():
                        self._settled.set()
                    self._on_change()
                    await self._stale.wait()
        except TimeoutError:
            self._fail(f"It gave no answer in {LIST_TIMEOUT} s.")
        except Exception as error:
            self._fail(explain(error))
        finally:
            self._connection = None

    def _unsettle(self) -> None:
        self._stale.set()
        if self._settled.is_set() or not self._connection:
            self._awaited_until = None
        self._settled.clear()

    def _fail(self, problem: str) -> None:
        self.problem, self._connection = self.problem or problem, None
        self._settled.set()

    def _overhear(self, data: bytes) -> None:
        self.stderr = (self.stderr + data)[-STDERR_KEPT:]

    def _unavailable(self) -> ToolError:
        reason = self.problem or "It is still starting."
        return ToolError(f"The MCP server {self.name} is not connected. {reason} The user can look into it with /mcp.")


TITLE_LENGTH = 200


@dataclass(frozen=True)
class ServerTool:
    name: str  # as the model knows it
    server: Server
    offered: OfferedTool

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.offered.description, self.offered.schema, "other")

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        async def run(_: Output) -> ToolResult:
            return await self.server.request(lambda connection: connection.call(self.offered.name, args))

        title = f"{self.server.name}: {self.offered.name} {json.dumps(args, ensure_ascii=False) if args else ''}"
        title = title.strip() if len(title) <= TITLE_LENGTH else f"{title[:TITLE_LENGTH]}…"
        access = Access("mcp", f"{self.server.name}__{self.offered.name}", read_only=self.offered.read_only)
        return Action(title, (access,), run)


class ResourceArgs(BaseModel):
    server: str
    uri: str | None = None


def resource_tool(servers: Mapping[str, Server]) -> Tool:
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
