"""Keeps a connection to an MCP server, and makes a new one when the server has exited or its session has expired.

The connection lives in a task of its own, so that a slow or stuck server cannot hold up a session.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..base import ToolError, ToolResult
from .address import Address
from .base import Ask, ConnectionEndedError, Offer, SessionExpiredError
from .questions import Questions

if TYPE_CHECKING:
    from .connection import Connection

    Send = Callable[[Connection], Coroutine[Any, Any, ToolResult]]

Status = Literal["connecting", "connected", "failed"]

READY_TIMEOUT = 10  # seconds that a prompt waits for a server's lists before it goes on without them
LIST_TIMEOUT = 60  # seconds to connect and get the first lists, after which the server counts as failed
CALL_TIMEOUT = 300  # It does not run while the server waits for an answer of the user.
STOP_TIMEOUT = 1
MAX_RESTARTS, RESTART_PERIOD = 3, 600  # A command that exits is started again this often in so many seconds.
MAX_STDERR_BYTES = 8000


@dataclass(frozen=True, slots=True)
class Restart:
    cause: str
    time: float


@dataclass(frozen=True, slots=True)
class Ending:
    """How a connection ended."""

    cause: str
    had_worked: bool  # whether the server had got as far as giving its lists
    has_expired: bool


class Server:
    def __init__(
        self,
        name: str,
        address: Address | str,
        on_change: Callable[[], None],
        *,
        ask: Ask | None = None,
        roots: Sequence[Path] = (),
        only_tools: Collection[str] | None = None,
        shows_apps: bool = False,
    ) -> None:
        """`address` is an error message if the server's settings are invalid. `on_change` is called on new lists.

        `ask` puts the server's questions to the user, and without it they are declined. `roots` are the folders that
        the server is told of, by default the address's `cwd`. With `only_tools`, the offer has no other tools.
        With `shows_apps`, the server is told that the user can see its MCP Apps.
        """
        self.name = name
        self.shows_apps = shows_apps
        self.offer = Offer()  # kept after a failure, so that the model's tool set does not change
        self.problem: str | None = None  # why the server has failed
        self.stderr = b""  # the end of the server's error output
        self.restarts: list[Restart] = []  # since `start`
        self._address = address
        self._on_change = on_change
        self._questions = Questions(ask)
        self._roots = roots
        self._only_tools = only_tools
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._attempt: asyncio.Task[Ending] | None = None  # It lasts as long as one connection.
        self._lists_changed = asyncio.Event()
        self._ready = asyncio.Event()
        self._ready_deadline: float | None = None

    @property
    def status(self) -> Status:
        return "failed" if self.problem else "connected" if self._connection else "connecting"

    def start(self) -> None:
        self.problem, self.stderr, self.restarts = None, b"", []
        self._expect_new_lists()
        if isinstance(self._address, str):
            self._fail(self._address)
        elif not self._task or self._task.done():
            self._task = asyncio.create_task(self._stay_connected(self._address))

    async def stop(self) -> None:
        # The first cancel starts an orderly shutdown. If a remote server does not answer it, the next one ends it.
        while self._task and self._task.cancel():
            await asyncio.wait([self._task], timeout=STOP_TIMEOUT)
        self._ready.set()

    async def wait_until_ready(self) -> None:
        """Wait until the server's lists are known or it has failed. Waits for the same lists share one deadline."""
        if not self._ready.is_set():
            self._ready_deadline = self._ready_deadline or time.monotonic() + READY_TIMEOUT
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ready.wait(), self._ready_deadline - time.monotonic())

    async def request(self, send: Send) -> ToolResult:
        """Make a request on the connection. Raises a ToolError if it fails, times out, or there is no connection."""
        with suppress(SessionExpiredError):  # Only then is it certain that the request has not run.
            return await self._request_once(send)
        return await self._request_once(send)

    async def _request_once(self, send: Send) -> ToolResult:
        if not self._connection:
            await self.wait_until_ready()
        if not ((connection := self._connection) and (attempt := self._attempt)):
            raise self.unavailable()
        from .connection import explain

        # The request gets its own task, because on a cancel the SDK first notifies the server, which may take long.
        call = asyncio.create_task(connection.request(send))
        try:
            async with self._questions.during_request(CALL_TIMEOUT):
                done, _ = await asyncio.wait([call, attempt], return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            problem = f"The MCP server {self.name} gave no answer in {CALL_TIMEOUT} s. The call may have run."
            raise ToolError(problem) from None
        finally:
            call.cancel()
        error = call.exception() if call in done else ConnectionEndedError()
        if not error:
            return call.result()
        if not isinstance(error, ConnectionEndedError):
            raise ToolError(f"The MCP server {self.name} failed: {explain(error)}")
        if self._connection is connection:
            self._expect_new_lists()  # This wakes the attempt, which then finds that its connection has ended.
        await asyncio.wait([attempt])  # It may report a more exact cause, such as an exit code.
        if isinstance(error, SessionExpiredError):
            raise SessionExpiredError(f"The MCP server {self.name} failed: {error}")
        if self.problem:
            raise ToolError(f"{self.unavailable()} The call may have run.")
        cause = "It was stopped." if attempt.cancelled() else f"{attempt.result().cause} Galley is reconnecting."
        raise ToolError(f"The MCP server {self.name} gave no answer. {cause} The call may have run.")

    async def _stay_connected(self, address: Address) -> None:
        await asyncio.to_thread(import_module, ".connection", __package__)
        while not self.problem:
            self._attempt = asyncio.create_task(self._connect_once(address))
            ending = await self._attempt
            if ending.had_worked and address.command:
                self._restart_or_fail(ending.cause)
            elif not (ending.had_worked and ending.has_expired):
                self._fail(ending.cause)

    def _restart_or_fail(self, cause: str) -> None:
        now = time.monotonic()
        if sum(now - restart.time < RESTART_PERIOD for restart in self.restarts) < MAX_RESTARTS:
            self.restarts.append(Restart(cause, now))
        else:
            self._fail(f"{cause} It had been started again {MAX_RESTARTS} times in {RESTART_PERIOD // 60} minutes.")

    async def _connect_once(self, address: Address) -> Ending:
        """Connect, and keep the server's lists up to date until the connection ends."""
        from .connection import connect, explain

        roots, had_worked, has_expired = self._roots or [address.cwd.absolute()], False, False
        try:
            async with (
                asyncio.timeout(LIST_TIMEOUT) as limit,
                connect(
                    address, self._on_stderr, self._expect_new_lists, self._questions.ask, roots, self.shows_apps
                ) as connection,
            ):
                try:
                    while True:
                        await self._fetch_lists(connection)
                        had_worked = True
                        limit.reschedule(None)
                        await self._lists_changed.wait()
                finally:
                    has_expired = isinstance(connection.ended, SessionExpiredError)
                    self._connection = None
                    self._expect_new_lists()
                    if had_worked:  # A remote server is told of the end, and may never answer.
                        limit.reschedule(asyncio.get_running_loop().time() + LIST_TIMEOUT)
        except TimeoutError:
            return Ending(f"It gave no answer in {LIST_TIMEOUT} s.", had_worked, has_expired)
        except Exception as error:
            return Ending(explain(error), had_worked, has_expired)

    async def _fetch_lists(self, connection: Connection) -> None:
        self._lists_changed.clear()
        self.offer, self._connection = _narrowed(await connection.offer(), self._only_tools), connection
        if not self._lists_changed.is_set():
            self._ready.set()
        self._on_change()

    def _expect_new_lists(self) -> None:
        self._lists_changed.set()
        if self._ready.is_set() or not self._connection:
            self._ready_deadline = None
        self._ready.clear()

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self._ready.set()

    def _on_stderr(self, data: bytes) -> None:
        self.stderr = (self.stderr + data)[-MAX_STDERR_BYTES:]

    def unavailable(self) -> ToolError:
        reason = self.problem or "It is still starting."
        return ToolError(f"The MCP server {self.name} is not connected. {reason} The user can look into it with /mcp.")


def _narrowed(offer: Offer, only_tools: Collection[str] | None) -> Offer:
    if only_tools is None:
        return offer
    tools = tuple(tool for tool in offer.tools if tool.name in only_tools)
    missing = ", ".join(sorted(set(only_tools) - {tool.name for tool in tools}))
    problems = [f"Its setting `tools` names tools that it does not have: {missing}."] if missing else []
    return replace(offer, tools=tools, problems=(*offer.problems, *problems))
