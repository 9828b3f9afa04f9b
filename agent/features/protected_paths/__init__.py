"""Moves a protected path that a sandboxed command has created, such as `.vscode`, to the trash.

The sandbox can make only those paths read-only that exist. So each command gets a `guard`, which looks for new ones
when the command has ended. For a background job, `watch` also looks while it runs.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from ....tools.approved import ApprovedWrites
from ....tools.base import Action, ToolResult
from ....tools.trash import Trash
from ....tools.workspace.process import in_background, uninterrupted
from ....tools.workspace.sandbox import SandboxedCommand
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from .set_aside import SetAside

if TYPE_CHECKING:
    from .guard import Guard
    from .watch import FolderWatch

SECOND_LOOK_DELAY = 0.1  # Seconds. The user's git writes its reflog just after the files that it checks out.
JOB_STOPPED = "The job was stopped, because a protected path appeared while it ran."
HOW_TO_CREATE = (
    "To create a protected path, use a file tool or set outside_sandbox. Either asks the user. "
    "If git now shows one as deleted, as in a new clone, do not commit that."
)


def setup(context: SessionContext) -> list[Part]:
    approved, policy = ApprovedWrites(context.data), context.access.policy
    set_aside = SetAside(Trash(context.data), policy.rules.roots, context.secrets)
    # Working out the confinement resolves dozens of paths, so it waits for a reason.
    if any(approved.records.glob("*")) and (confinement := policy.confinement("auto")):
        from .guard import finish_abandoned

        context.warnings.extend(finish_abandoned(confinement, approved, set_aside))
    # If the project is Galley's own folder, a folder that Galley made there during a command would look new.
    for path in policy.galley_paths:
        if path.parent == context.data.resolve() and not path.suffix:
            with suppress(OSError):
                path.mkdir(mode=0o700)
    return [ProtectedPaths(approved, set_aside, context.emit)]


class ProtectedPaths(Hook):
    phase = Phase.CONTEXT
    sees_app_calls = True

    def __init__(self, approved: ApprovedWrites, set_aside: SetAside, emit: Listener) -> None:
        self._approved, self._set_aside, self._emit = approved, set_aside, emit
        self._jobs: list[Guard] = []
        self._calls: list[Action] = []  # The running commands and MCP calls, during which no job is blamed.
        self._calls_begun = 0
        self._has_no_call = asyncio.Event()
        self._has_no_call.set()

    async def before_tool(self, turn: Turn, action: Action) -> None:
        self._approved.announce(change.path for change in action.changes)
        if any(access.kind in ("shell", "mcp") for access in action.accesses):
            self._calls.append(action)
            self._calls_begun += 1
            self._has_no_call.clear()

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        if any(call is action for call in self._calls):
            await self._end_call(action)
        return result

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        for cancelled in list(self._calls):
            await self._end_call(cancelled)

    async def _end_call(self, action: Action) -> None:
        """What appeared during a call that the user allowed outside the sandbox counts as that call's work."""
        for guard in list(self._jobs) if all(access.sandbox != "inside" for access in action.accesses) else ():
            self._approved.announce((await asyncio.to_thread(guard.look)).new)
        self._calls = [call for call in self._calls if call is not action]
        if not self._calls:
            self._has_no_call.set()

    @asynccontextmanager
    async def around_sandboxed(self, command: SandboxedCommand) -> AsyncGenerator[None]:
        from .guard import Guard

        async with AsyncExitStack() as stack:
            if command.confinement.writable:
                for job in list(self._jobs):  # This command may rename a folder before the job's guard looks again.
                    await asyncio.to_thread(job.learn_approved)
                guard = Guard.begin(command, self._approved)
                stack.push_async_callback(lambda: uninterrupted(self._finish(command, guard)))
                await stack.enter_async_context(in_background(guard.heartbeat()))
                if command.command.supervision.stop_job:
                    self._jobs.append(guard)
                    stack.callback(self._jobs.remove, guard)
                    await stack.enter_async_context(in_background(self._watch(command, guard)))
            yield

    async def _watch(self, command: SandboxedCommand, guard: Guard) -> None:
        """The job is ended before anything is moved, or it could put the path back."""
        from .watch import FolderWatch

        watch = FolderWatch(command.confinement)
        async with watch.listening():
            while not await self._has_new_path(guard, watch):
                await watch.next_change()
        supervision = command.command.supervision
        if supervision.stop_job:
            supervision.note(JOB_STOPPED)
            self._emit(Notice(self._set_aside.job_stopped(command.command.script)))
            supervision.stop_job()

    async def _has_new_path(self, guard: Guard, watch: FolderWatch) -> bool:
        while True:
            await self._has_no_call.wait()
            begun = self._calls_begun
            if has_any := (await watch.search(guard.look)).has_any:
                await asyncio.sleep(SECOND_LOOK_DELAY)
                has_any = (await watch.search(guard.look)).has_any
            if begun == self._calls_begun:
                return has_any

    async def _finish(self, command: SandboxedCommand, guard: Guard) -> None:
        if report := await asyncio.to_thread(guard.finish, self._set_aside):
            self._emit(Notice(report))
            command.command.supervision.note(f"{report} {HOW_TO_CREATE}")


FEATURE = Feature(setup)
