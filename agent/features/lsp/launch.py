"""Finds a server's program, decides whether and where it may run, and starts its process."""

import asyncio
import os
import shlex
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from ....tools.base import Access, ToolError
from ....tools.lsp.servers import Language, find_command
from ....tools.patterns import PathPattern
from ....tools.secrets import Secrets
from ....tools.workspace import invocation, process
from ....tools.workspace.base import Command, Pipes, Process, Workspace
from ....tools.workspace.shells import bash_or_default
from ...base.cards import CallSummary
from ...base.text import escape_controls
from ...core.command_gate import CommandGate
from ...core.feature import AccessRules, Turn

# The project is read-only, so Cargo builds in the sandbox's temp folder. Go must not try to download a toolchain.
SANDBOX_SETUP = 'export CARGO_TARGET_DIR="$TMPDIR/lsp-target" GOPROXY=off'


@dataclass(frozen=True)
class Launcher:
    cwd: Path
    workspace: Workspace
    access: AccessRules
    gate: CommandGate
    secrets: Secrets

    @property
    def roots(self) -> Sequence[Path]:
        return self.access.policy.rules.roots

    @property
    def unreadable(self) -> Sequence[PathPattern]:
        """What the user's rules keep from the model."""
        return tuple(self.access.policy.rules.restricted_paths("read"))

    async def find(self, language: Language) -> list[str] | None:
        return await asyncio.to_thread(find_command, language, self.cwd, (await self._path()).split(os.pathsep))

    async def has_sandbox(self) -> bool:
        return not await self.workspace.sandbox_problem()

    async def ask(self, turn: Turn, command: Sequence[str]) -> None:
        """Raises a ToolError unless the user or their rules let the server run outside the sandbox."""
        line = shlex.join(command)
        title = escape_controls(f"Start a language server, which can run the project's code: {line}")
        denied = len(turn.denied)
        reason = await self.gate.reason_to_refuse(CallSummary(title, "execute"), [Access("shell", line)])
        del turn.denied[denied:]  # The model has not asked for this, so a refusal does not count against its turn.
        if reason:
            raise ToolError(f"There is no sandbox for it, and {reason}")

    async def spawn(self, command: Sequence[str], pipes: Pipes) -> AbstractAsyncContextManager[Process]:
        """If there is no sandbox, call `ask` first."""
        if not await self.has_sandbox():
            start = invocation.of_program(command)
            environment = self.secrets.environment() | {"PATH": await self._path()} | start.variables
            return process.spawn(start.arguments, self.cwd, environment, pipes=pipes)
        line = shlex.join(command)
        if (verdict := self.gate.verdict([Access("shell", line, "inside")])).effect == "deny":
            raise ToolError(f"It may not run: {verdict.reason}.")
        read_only = self.access.policy.confinement("plan")
        assert read_only
        script, shell = f"{SANDBOX_SETUP}; exec {line}", bash_or_default(self.workspace.shell, self.cwd)
        return self.workspace.spawn(Command(script, self.cwd, read_only, shell=shell, pipes=pipes))

    async def _path(self) -> str:
        return await self.workspace.extended_path(Command("", self.cwd)) or os.pathsep.join(os.get_exec_path())
