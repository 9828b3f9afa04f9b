"""The workspace whose commands run in the editor's terminals."""

import asyncio
import signal
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from ....tools.workspace.base import Command, Process, Workspace
from ....tools.workspace.local import NON_INTERACTIVE_ENV
from ..lines import Message
from .overlay import Overlay, Send

OUTPUT_LIMIT = 4 * 2**20  # bytes; large, since Zed keeps the start of the output, and the end matters more
GRACE = 1  # seconds for which a cancel waits for the editor to end a command

Embed = Callable[[str, str], Awaitable[None]]
"""Show, in the card with this id, the terminal with that one."""


class Terminals(Overlay):
    def __init__(self, below: Workspace, send: Send, embed: Embed, key_variables: Iterable[str]) -> None:
        super().__init__(below, send)
        self._embed = embed
        # The protocol can set a variable, but cannot remove one.
        self._environment = NON_INTERACTIVE_ENV | dict.fromkeys(key_variables, "")
        self._endings: set[asyncio.Task[None]] = set()

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        if command.confinement or command.call_id is None:
            return self._below.spawn(command)
        return self._spawn(command, command.call_id)

    @asynccontextmanager
    async def _spawn(self, command: Command, call_id: str) -> AsyncGenerator[Process]:
        terminal = _Terminal(self._send)
        params = {
            "command": self.shell,
            "args": ["/c", command.script] if sys.platform == "win32" else ["-c", "--", command.script],
            "cwd": str(command.cwd),
            "env": [{"name": name, "value": value} for name, value in self._environment.items()],
            "outputByteLimit": OUTPUT_LIMIT,
        }
        # A start that is cancelled half way would lose track of a command that already runs.
        starting = asyncio.create_task(terminal.start(params))
        try:
            await self._embed(call_id, await asyncio.shield(starting))
            yield terminal
        finally:
            self._endings.add(ending := asyncio.create_task(terminal.end(starting)))
            ending.add_done_callback(self._endings.discard)
            await asyncio.wait([ending], timeout=GRACE)
            terminal.is_over = True


class _Terminal:
    """Its output is fetched once, at the end: the editor shows it live, and only ever sends the whole of it."""

    def __init__(self, send: Send) -> None:
        self.is_over = False
        self._send = send
        self._id = ""
        self._code = 1
        self._unread = b""

    async def start(self, params: Message) -> str:
        match await self._send("terminal/create", params):
            case {"terminalId": str(terminal_id)}:
                self._id = terminal_id
                return terminal_id
            case _:
                raise OSError("The editor gave no terminal. Ask the user to turn off the setting editor.terminal.")

    async def read(self) -> bytes:
        await self.wait()
        data, self._unread = self._unread, b""
        return data

    async def wait(self) -> int:
        if not self.is_over:
            self._code = _exit_code(await self._ask("wait_for_exit"))
            await self._fetch_output()
            self.is_over = True
        return self._code

    async def end(self, starting: asyncio.Task[str]) -> None:
        with suppress(OSError):
            await starting
            try:
                async with asyncio.timeout(GRACE):
                    if not self.is_over:
                        await self._ask("kill")
                        await self._fetch_output()
            finally:
                await self._ask("release")  # which also kills

    async def _fetch_output(self) -> None:
        reply = await self._ask("output")
        cut = "\n[The editor kept only a part of this output.]\n" if reply.get("truncated") else ""
        screen = str(reply.get("output") or "").replace("\r\n", "\n")
        shown = f"{screen.rstrip()}\n" if screen.endswith("\n\n") else screen  # Zed adds its empty rows.
        self._unread = f"{shown}{cut}".encode(errors="replace")

    async def _ask(self, method: str) -> Message:
        return await self._send(f"terminal/{method}", {"terminalId": self._id})


def _exit_code(status: Message) -> int:
    match status:
        case {"exitCode": int(code)}:
            return code
        case {"signal": str(name)} if name in signal.Signals.__members__:
            return 128 + signal.Signals[name]
        case _:
            return 1
