"""Runs a server as a child process. The SDK's own transport would leave it running if Galley were killed."""

import asyncio
import errno
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from ...system.search_path import programs_for
from ..base import ToolError
from ..workspace import invocation
from ..workspace.process import uninterrupted
from ..workspace.process_group import EXIT_TIMEOUT, LEADER_OPTIONS, ProcessGroup
from .address import Address
from .base import MAX_MESSAGE_BYTES

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


@asynccontextmanager
async def connect(address: Address, on_stderr: Callable[[bytes], None]) -> AsyncGenerator[Streams]:
    """Start the server, and yield the SDK's streams to it. Raises a ToolError if the server exits.

    `on_stderr` gets its stderr, and any line on its stdout that is not a JSON-RPC message.
    """
    process, group = await _start(address)
    inbox, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    sent, outbox = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        assert process.stdout
        try:
            while line := await process.stdout.readline():
                if message := _parse(line):
                    await inbox.send(message)
                else:
                    on_stderr(line)
        except ValueError:
            raise ToolError(f"It sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB.") from None
        code = await _exit_code(process)
        raise ToolError("It closed its output." if code is None else f"It exited with code {code}.")

    async def write() -> None:
        assert process.stdin
        async for item in outbox:  # Never drain stdin: a server that has stopped reading would block a cancel.
            process.stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def read_stderr() -> None:
        assert process.stderr
        while data := await process.stderr.read(1 << 16):
            on_stderr(data)

    try:
        with inbox, received, sent, outbox:
            async with anyio.create_task_group() as pumps:
                for pump in (read, write, read_stderr):
                    pumps.start_soon(pump)
                yield received, sent
                pumps.cancel_scope.cancel()
    finally:
        await uninterrupted(_shut_down(process, group))


async def _start(address: Address) -> tuple[asyncio.subprocess.Process, ProcessGroup]:
    command = os.path.expanduser(address.command or "")
    try:
        start = invocation.of_program([_find(command, address), *address.args])
        process = await asyncio.create_subprocess_exec(
            *start.arguments,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=address.cwd,
            env=address.env | start.variables,
            limit=MAX_MESSAGE_BYTES,
            **LEADER_OPTIONS,
        )
    except OSError as error:
        advice = "Install it, or give its path." + " Its arguments belong in `args`." * (" " in command)
        reason = f"{error.strerror}. {advice}" if error.strerror else error
        raise ToolError(f"{command} cannot be started: {reason}") from None
    try:
        return process, ProcessGroup(process.pid)
    except OSError as error:
        process.kill()
        raise ToolError(f"{command} cannot be started: {error}") from None


def _find(command: str, address: Address) -> str:
    """A program is taken from the project's folder only if the command is a path that leads there."""
    if program := next(programs_for(command, address.cwd, os.get_exec_path(address.env)), None):
        return program
    if os.path.dirname(command):  # noqa: PTH120 (Path drops a leading ./)
        return str(address.cwd / command)  # The try to start it tells why it cannot be run.
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _parse(line: bytes) -> SessionMessage | None:
    with suppress(ValueError):
        return SessionMessage(jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False))


async def _exit_code(process: asyncio.subprocess.Process) -> int | None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), EXIT_TIMEOUT)
    return process.returncode


async def _shut_down(process: asyncio.subprocess.Process, group: ProcessGroup) -> None:
    assert process.stdin
    process.stdin.close()  # This is how MCP asks a server to exit. Unlike a signal, it reaches one in a container.
    await _exit_code(process)
    await group.end()
    await _exit_code(process)
