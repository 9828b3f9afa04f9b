"""The workspace whose commands run in the editor's terminals, and the base class that it shares with `Buffers`."""

import asyncio
import signal
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import cast

from acp import RequestError

from ....tools.workspace import invocation
from ....tools.workspace.base import Command, ForwardingWorkspace, Process, Workspace
from ....tools.workspace.local import NON_INTERACTIVE_ENV
from .. import Message
from ..content import NOT_FOUND
from ..forms import Request

OUTPUT_LIMIT = 4 * 2**20  # Bytes. It is large because Zed cuts off the end of the output, which matters most.
KILL_TIMEOUT = 1  # Seconds for which a cancel waits for the editor to end a command.

Embed = Callable[[str, str], Awaitable[None]]  # Takes the ids of a call and a terminal, and shows one in the other.


class EditorWorkspace(ForwardingWorkspace):
    """A workspace that has the editor do some of the work."""

    def __init__(self, inner: Workspace, request: Request) -> None:
        super().__init__(inner)
        self._request = request

    async def _call_editor(self, method: str, params: Message) -> Message:
        """Fails as the local workspace would: with an OSError, or a FileNotFoundError for "not found"."""
        try:
            reply = await self._request(method, params)
        except RequestError as error:
            failure = FileNotFoundError if error.code == NOT_FOUND else OSError
            reason = f"{error} ({error.data})" if error.data else error
            raise failure(f"The editor failed {method}: {reason}. Tell the user if it fails again.") from None
        return cast(Message, reply) if isinstance(reply, dict) else {}


class Terminals(EditorWorkspace):
    def __init__(self, inner: Workspace, request: Request, embed: Embed, key_variables: Iterable[str]) -> None:
        super().__init__(inner, request)
        self._embed = embed
        # Variables that hold keys are set to "", since ACP cannot remove a variable.
        self._environment = NON_INTERACTIVE_ENV | dict.fromkeys(key_variables, "")
        self._cleanups: set[asyncio.Task[None]] = set()

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        if command.confinement or command.call_id is None:  # An editor's terminal has no sandbox, and needs a card.
            return self.inner.spawn(command)
        return self._spawn(command, command.call_id)

    @asynccontextmanager
    async def _spawn(self, command: Command, call_id: str) -> AsyncGenerator[Process]:
        terminal = _Terminal(self._call_editor)
        # The editor's own PATH may be better than Galley's, so it is replaced only if the login shell adds to that.
        path = await self.extended_path(command)
        start = invocation.of_script(command.shell or self.shell, command.script)
        environment = self._environment | start.variables | ({"PATH": path} if path else {})
        params = {
            "command": start.arguments[0],
            "args": start.arguments[1:],
            "cwd": str(command.cwd),
            "env": [{"name": name, "value": value} for name, value in environment.items()],
            "outputByteLimit": OUTPUT_LIMIT,
        }
        # The start is shielded. Cancelling it could leave a command running in a terminal whose id is never known.
        starting = asyncio.create_task(terminal.start(params))
        try:
            await self._embed(call_id, await asyncio.shield(starting))
            yield terminal
        finally:
            self._cleanups.add(cleanup := asyncio.create_task(terminal.end(starting)))
            cleanup.add_done_callback(self._cleanups.discard)
            await asyncio.wait([cleanup], timeout=KILL_TIMEOUT)
            terminal.is_over = True


class _Terminal:
    """A `Process`. Its output is fetched only at the end, since the editor shows it live and cannot send a part."""

    def __init__(self, call_editor: Callable[[str, Message], Awaitable[Message]]) -> None:
        self.is_over = False
        self._call_editor = call_editor
        self._id = ""
        self._exit_code = 1
        self._unread = b""

    async def start(self, params: Message) -> str:
        match await self._call_editor("terminal/create", params):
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
            self._exit_code = _exit_code(await self._call("wait_for_exit"))
            await self._fetch_output()
            self.is_over = True
        return self._exit_code

    async def end(self, starting: asyncio.Task[str]) -> None:
        with suppress(OSError):
            await starting
            try:
                async with asyncio.timeout(KILL_TIMEOUT):
                    if not self.is_over:
                        await self._call("kill")
                        await self._fetch_output()
            finally:
                await self._call("release")  # Releasing also kills the command, in case `kill` timed out.

    async def _fetch_output(self) -> None:
        reply = await self._call("output")
        note = "\n[The editor kept only a part of this output.]\n" if reply.get("truncated") else ""
        screen = str(reply.get("output") or "").replace("\r\n", "\n")
        shown = f"{screen.rstrip()}\n" if screen.endswith("\n\n") else screen  # Zed appends blank rows.
        self._unread = f"{shown}{note}".encode(errors="replace")

    async def _call(self, method: str) -> Message:
        return await self._call_editor(f"terminal/{method}", {"terminalId": self._id})


def _exit_code(status: Message) -> int:
    match status:
        case {"exitCode": int(code)}:
            return code
        case {"signal": str(name)} if name in signal.Signals.__members__:
            return 128 + signal.Signals[name]
        case _:
            return 1
