"""The workspace that is this machine: its disk and its shell."""

import asyncio
import os
import shutil
import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from ..secrets import Secrets
from . import disk, process, sandbox
from .base import Command, Process, Snapshot, Version

# Nobody is there to answer. An editor that fails makes git say what it needs, where one that succeeds would approve.
NON_INTERACTIVE_ENV = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_SEQUENCE_EDITOR": "false",
    "GIT_MERGE_AUTOEDIT": "no",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CDPATH": "",  # or `cd src` could lead elsewhere than the permission rules think
    "PYTHONUNBUFFERED": "1",  # or Python's output would not show live, and would be lost on a timeout
}


class LocalWorkspace:
    def __init__(self, secrets: Secrets | None = None) -> None:
        self._secrets = secrets or Secrets()
        self._sandbox = sandbox.Sandbox()

    @property
    def shell(self) -> str:
        if sys.platform == "win32":
            return os.environ.get("COMSPEC", "cmd.exe")
        return shutil.which("bash") or "/bin/sh"

    async def read(self, path: Path) -> Snapshot:
        return await asyncio.to_thread(disk.read, path)

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        return await asyncio.to_thread(disk.write, path, data, expected, mode)

    async def remove(self, path: Path, expected: Version) -> None:
        await asyncio.to_thread(disk.remove, path, expected)

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        program = command.script if sys.platform == "win32" else [self.shell, "-c", "--", command.script]
        environment = self._secrets.environment() | NON_INTERACTIVE_ENV | _path_without_galley()
        if command.confinement:
            return self._sandbox.spawn(program, command.cwd, environment, command.confinement)
        return process.spawn(program, command.cwd, environment)

    async def sandbox_problem(self) -> str | None:
        return await asyncio.to_thread(sandbox.problem)

    async def close(self) -> None:
        await asyncio.to_thread(self._sandbox.close)


def _path_without_galley() -> dict[str, str]:
    """uvx puts Galley's own environment first, where its `python` would stand in for the project's."""
    own = Path(sys.prefix)
    if not ((own / "uv-receipt.toml").exists() or (own.parent.parent / "CACHEDIR.TAG").exists()):
        return {}
    return {"PATH": os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).parent != own)}
