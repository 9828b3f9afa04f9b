"""Runs a hook's command with an input, and keeps its two outputs apart. A workspace does neither by itself."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from ....tools.workspace.base import Command, Process, Workspace
from ....tools.workspace.process import in_background
from ....tools.workspace.sandbox import SandboxedCommand
from ....tools.workspace.sandbox.layout import Layout, PathAccess
from ....tools.workspace.shells import bash_or_default, kind_of
from ...core.feature import Hook, Phase

MAX_KEPT_BYTES = 1 << 20  # Of each output.
MAX_STDERR_BYTES = 16 << 20  # It goes to a file, which must not fill the disk.
POLL_INTERVAL = 0.05


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str


class HookProcesses(Hook):
    """The input and stderr are files in a private folder, which the sandbox opens to that one command."""

    phase = Phase.GUARD

    def __init__(self, workspace: Workspace, project: Path) -> None:
        self._workspace = workspace
        self._shell = bash_or_default(workspace.shell, project)
        self._layouts: dict[str, Layout] = {}  # What each running script needs in the sandbox.

    async def run(
        self, command: Command, stdin: bytes, variables: Mapping[str, str], readable: Sequence[Path], timeout: float
    ) -> Finished:
        """Raises a TimeoutError, or another OSError. `readable` is shown to it, even where the sandbox hides that."""
        with tempfile.TemporaryDirectory(prefix="galley-hook-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            (folder / "stdin").write_bytes(stdin)
            script = _redirected(command.script, self._shell, folder, variables)
            self._layouts[script] = dict.fromkeys(readable, PathAccess.READ) | {folder: PathAccess.WRITE}
            try:
                # It is opened now, since the command could put a link to another file in its place.
                with (folder / "stderr").open("w+b") as stderr:
                    return await self._run(replace(command, script=script, shell=self._shell), stderr, timeout)
            finally:
                del self._layouts[script]

    def around_sandboxed(self, command: SandboxedCommand) -> AbstractAsyncContextManager[object]:
        command.layout |= self._layouts.get(command.command.script, {})
        return nullcontext()

    async def _run(self, command: Command, stderr: BinaryIO, timeout: float) -> Finished:
        stdout = bytearray()
        async with self._workspace.spawn(command) as process:
            try:
                async with asyncio.timeout(timeout) as command.supervision.timeout:
                    async with in_background(_collect(process, stdout)):
                        code = await _wait(process, stderr)
                    await _collect(process, stdout)
            finally:
                command.supervision.timeout = None
        return Finished(code, _text(bytes(stdout)), _text(stderr.read(MAX_KEPT_BYTES)))


async def _collect(process: Process, kept: bytearray) -> None:
    while data := await process.read():
        kept += data[: MAX_KEPT_BYTES - len(kept)]


async def _wait(process: Process, stderr: BinaryIO) -> int:
    while os.fstat(stderr.fileno()).st_size <= MAX_STDERR_BYTES:
        try:
            return await asyncio.wait_for(process.wait(), POLL_INTERVAL)
        except TimeoutError:
            continue
    raise OSError(f"It wrote over {MAX_STDERR_BYTES >> 20} MB to stderr.")


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()


def _redirected(script: str, shell: str, folder: Path, variables: Mapping[str, str]) -> str:
    stdin, stderr = str(folder / "stdin"), str(folder / "stderr")
    if kind_of(shell) == "cmd":
        settings = "".join(f'set "{name}={value}" & ' for name, value in variables.items())
        return f'{settings}({script}) <"{stdin}" 2>>"{stderr}"'
    settings = shlex.join(f"{name}={value}" for name, value in variables.items())
    # With eval, a syntax error too is reported after the redirection.
    return f"exec <{shlex.quote(stdin)} 2>>{shlex.quote(stderr)}; export {settings}; eval {shlex.quote(script)}"
