"""The workspace on this machine, which uses its disk and its shell."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from ...system.installation import is_uv_tool
from ...system.search_path import absolute_folders
from ..secrets import Secrets
from ..spelling import real_path
from ..syncing import Unsynced, folders_changed_by_writing, in_sync_thread
from . import disk, invocation, process, sandbox
from .base import Command, Confinement, Process, Snapshot, Version, View, version_of
from .login_path import LoginPath, merge_paths
from .shells import default_shell
from .unfinished import UnfinishedWrites

# Keeps programs from waiting for input. Git keeps a message that it has prepared, as `git rebase --continue` needs, and
# refuses an empty one. The other editors fail, or a program would take the unedited text as approved.
NON_INTERACTIVE_ENV = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "false",
    "GIT_MERGE_AUTOEDIT": "no",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "NO_COLOR": "1",
    # A program's search for its own update would bring a question about a host, or a refusal beside an unrelated error.
    "npm_config_update_notifier": "false",
    "NO_UPDATE_NOTIFIER": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "CDPATH": "",  # Otherwise `cd src` could lead to another folder than the permission rules assume.
    "PYTHONUNBUFFERED": "1",  # Otherwise Python's output would not show live, and would be lost on a timeout.
}


class LocalWorkspace:
    def __init__(
        self,
        secrets: Secrets | None = None,
        unfinished: UnfinishedWrites | None = None,
        around: sandbox.AroundCommand = nullcontext,
        login_path: LoginPath | None = None,
        output_folder: Path | None = None,
        roots: Sequence[Path] = (),
        shell: str | None = None,
    ) -> None:
        """Without `unfinished`, nothing records the temporary files that a kill in the middle of a write leaves."""
        self._secrets = secrets or Secrets()
        self._shell = shell or default_shell(roots[0] if roots else Path.cwd())
        self._unfinished = unfinished
        self._login_path = login_path
        self._unsynced = Unsynced()
        self._sandbox = sandbox.Sandbox(around, output_folder, roots)

    @property
    def shell(self) -> str:
        return self._shell

    async def read(self, path: Path) -> Snapshot:
        return await asyncio.to_thread(disk.read, path, is_resolved=True)

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        # A cancel cannot stop the thread, so it waits. Otherwise the file could change after its turn has ended.
        return await process.uninterrupted(asyncio.to_thread(self._write, path, data, expected, mode))

    async def remove(self, path: Path, expected: Version) -> None:
        try:
            await process.uninterrupted(asyncio.to_thread(disk.remove, path, expected))
        finally:
            self._unsynced.add(path.parent)

    async def sync(self) -> None:
        if self._unfinished:
            self._unfinished.release()
        await in_sync_thread(self._unsynced.sync)

    @asynccontextmanager
    async def spawn(self, command: Command) -> AsyncGenerator[Process]:
        start = invocation.of_script_in_own_console(command.shell or self.shell, command.script)
        program, environment = start.arguments, self._secrets.environment() | NON_INTERACTIVE_ENV | start.variables
        environment["PATH"] = await self.extended_path(command) or os.pathsep.join(_path_without_galley())
        if command.confinement:
            starting = self._sandbox.spawn(program, command, command.confinement, environment)
        else:
            starting = process.spawn(program, command.cwd, environment, on_leftovers=command.supervision.note_leftovers)
        async with starting as child:
            yield child

    async def extended_path(self, command: Command) -> str | None:
        folders = own = _path_without_galley()
        note = command.supervision.note
        if self._login_path:
            folders = merge_paths(own, await self._login_path.folders(self._secrets.environment(), note))
        if not command.off_path:
            return None if folders == own else os.pathsep.join(folders)
        if left_out := [it for it in folders if _leads_into(it, command.off_path)]:
            note(f"A rule let this leave the sandbox, so these folders were not on its PATH: {', '.join(left_out)}")
        return os.pathsep.join(it for it in folders if it not in left_out) or os.defpath

    async def sandbox_problem(self) -> str | None:
        return await asyncio.to_thread(sandbox.problem)

    async def sandbox_view(self, confinement: Confinement) -> View | None:
        if await self.sandbox_problem():
            return None
        return await process.uninterrupted(asyncio.to_thread(self._sandbox.view, confinement))

    async def close(self) -> None:
        await asyncio.to_thread(self._sandbox.close)

    def _write(self, path: Path, data: bytes, expected: Version | None, mode: int | None) -> Version:
        spare, folders = disk.SpareFiles.choose(path), folders_changed_by_writing(path)
        with self._unfinished.recording(path, spare, expected, version_of(data)) if self._unfinished else nullcontext():
            version = disk.write(path, data, expected, mode, spare)
        self._unsynced.add(*folders)
        return version


def _leads_into(folder: str, others: Sequence[Path]) -> bool:
    """A relative folder counts too, since it lies in the command's own."""
    names = (Path(folder), real_path(folder))
    return not os.path.isabs(folder) or any(name.is_relative_to(other) for name in names for other in others)


def _path_without_galley() -> list[str]:
    """uvx puts Galley's own environment first on PATH. Take it off, so that `python` is the project's, not Galley's."""
    own = Path(sys.prefix)
    # On Windows, PATH often has an empty entry by mistake, which bash could take for the current folder.
    folders = absolute_folders(os.get_exec_path()) if sys.platform == "win32" else os.get_exec_path()
    if not is_uv_tool():
        return folders
    return [folder for folder in folders if Path(folder).parent != own]
