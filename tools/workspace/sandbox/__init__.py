"""Runs commands in a sandbox. If the sandbox cannot be set up, the command fails; it never runs unconfined."""

import asyncio
import functools
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, asynccontextmanager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from ...spelling import real_path
from .. import process
from ..base import Command, Confinement, Pipes, Process
from ..process_group import run_if_killed
from . import leftovers, self_test
from .advice import why_not_started
from .caches import cache_environment
from .hard_links import HardLinks
from .layout import (
    SCRATCH_PREFIX,
    ConfinedProgram,
    Launch,
    Launcher,
    Layout,
    Network,
    PathAccess,
    Scratch,
    access_at,
    build_layout,
    scratch_parent,
)
from .protected import ProtectedSearch
from .seatbelt import Seatbelt
from .view import SandboxView
from .walk import Match

NO_SANDBOX = "Galley has a sandbox only on Linux (which includes WSL 2) and macOS."
REMOVE_SCRIPT = 'chmod -R u+rwx "$1"; rm -rf "$1"'  # Some tools, such as Go, make their caches read-only.


@dataclass
class SandboxedCommand:
    """A command that is about to start in the sandbox. A feature may add to the last four fields."""

    command: Command
    confinement: Confinement
    sandbox: "Sandbox"
    protected: Sequence[Match]  # the protected paths that exist, which the layout makes read-only
    layout: Layout
    environment: dict[str, str]
    descriptors: list[int] = field(default_factory=list[int])  # open files that it inherits
    open_ports: set[int] = field(default_factory=set[int])  # on macOS, the machine's own ports that it may reach


AroundCommand = Callable[[SandboxedCommand], AbstractAsyncContextManager[object]]
"""Its context is entered before the command starts, and left once the command has ended."""


class Sandbox:
    """One session's sandbox. Its scratch folder and launcher are made for the first command, and shared by all."""

    def __init__(
        self, around: AroundCommand = nullcontext, output_folder: Path | None = None, roots: Sequence[Path] = ()
    ) -> None:
        """Commands can read `output_folder`, which has the output that was too long for the model."""
        self.search = ProtectedSearch(roots)
        self._around = around
        self._readable = {output_folder: PathAccess.READ} if output_folder else {}
        self._resources = ExitStack()
        self._opened: tuple[Scratch, Launcher] | None = None
        self._lock = threading.Lock()
        self._hard_links = HardLinks()
        self._has_reported_caches = False

    @property
    def scratch(self) -> Scratch:
        return self._open_once()[0]

    @property
    def _launcher(self) -> Launcher:
        return self._open_once()[1]

    @asynccontextmanager
    async def spawn(
        self, arguments: Sequence[str], command: Command, confinement: Confinement, environment: Mapping[str, str]
    ) -> AsyncGenerator[Process]:
        protected = await asyncio.to_thread(list, self.search.find(confinement))
        layout = await process.uninterrupted(asyncio.to_thread(self.layout_for, confinement, protected))
        layout |= await self._protect_linked_files(command, confinement, layout)
        self._report_failed_overlays(command)
        variables, network = self.environment(layout, environment), _network_for(confinement)
        pending = SandboxedCommand(command, confinement, self, protected, layout, variables)
        on_leftovers = command.supervision.note_leftovers
        async with self._around(pending), AsyncExitStack() as stack:
            if sys.platform == "linux" and not command.pipes:  # The watch would merge stderr into the output.
                arguments = stack.enter_context(leftovers.watching(arguments, self.scratch.temp, on_leftovers))
                on_leftovers = None
            program = ConfinedProgram(
                arguments, command.cwd, pending.layout, network, pending.descriptors, pending.open_ports
            )
            yield await stack.enter_async_context(self.start(program, pending.environment, on_leftovers, command.pipes))

    @asynccontextmanager
    async def start(
        self,
        program: ConfinedProgram,
        environment: Mapping[str, str],
        on_leftovers: Callable[[], None] | None = None,
        pipes: Pipes | None = None,
    ) -> AsyncGenerator[Process]:
        """Run a program with exactly its layout and this environment. No feature sees it."""
        with ExitStack() as stack:
            launch = await process.uninterrupted(asyncio.to_thread(self.prepare, program, stack))
            async with process.spawn(
                launch.arguments,
                program.cwd,
                environment,
                descriptors=launch.descriptors,
                on_leftovers=on_leftovers,
                pipes=pipes,
            ) as child:
                yield child

    async def loopback_socket(self) -> socket.socket:
        """A new TCP socket in the network that the sandboxed commands share. The caller binds and closes it."""
        return await asyncio.to_thread(lambda: self._launcher.loopback_socket())

    async def host_ports(self) -> Collection[int]:
        """The ports of the machine's own servers, which a command reaches only if a rule allows it."""
        return await asyncio.to_thread(lambda: self._launcher.host_ports())

    def view(self, confinement: Confinement) -> SandboxView:
        return SandboxView(confinement, self.scratch)

    def layout_for(self, confinement: Confinement, protected: Sequence[Match] = ()) -> Layout:
        scratch = self.scratch
        private = {scratch.folder: PathAccess.HIDDEN} | dict.fromkeys(scratch.writable, PathAccess.WRITE)
        return build_layout(confinement, protected) | self._readable | private

    def prepare(self, program: ConfinedProgram, stack: ExitStack) -> Launch:
        """Close `stack` once the program has ended."""
        return self._launcher.launch(program, stack)

    def close(self) -> None:
        with self._lock:
            self._opened = None
            self._resources.close()

    def environment(self, layout: Layout, inherited: Mapping[str, str]) -> dict[str, str]:
        scratch, launcher = self._open_once()
        with_overlays = layout | dict.fromkeys(launcher.overlaid_caches(layout), PathAccess.WRITE)
        caches = cache_environment(lambda path: access_at(path, with_overlays) is PathAccess.WRITE, scratch.cache)
        return {**inherited, **caches, **scratch.environment(), **launcher.environment(inherited)}

    async def _protect_linked_files(self, command: Command, confinement: Confinement, layout: Layout) -> Layout:
        """Returns what to add to the layout, so that no hard link lets the command write to a cache."""
        if sys.platform != "linux":
            return {}
        failures = await asyncio.to_thread(self._hard_links.replace_with_copies, confinement.roots, layout)
        for folder, error in failures.items():
            reason = error.strerror or error
            command.supervision.note(f"{folder} is read-only, since its hard links could not be copied: {reason}")
        return dict.fromkeys(failures, PathAccess.READ)

    def _report_failed_overlays(self, command: Command) -> None:
        if (caches := self._launcher.failed_overlays()) and not self._has_reported_caches:
            self._has_reported_caches = True
            command.supervision.note(
                f"The sandbox could not mount an overlay on {', '.join(map(str, caches))}. "
                "In this session, tools find an empty cache in its place, or can only read it."
            )

    def _open_once(self) -> tuple[Scratch, Launcher]:
        with self._lock:
            self._opened = self._opened or self._open()
            return self._opened

    def _open(self) -> tuple[Scratch, Launcher]:
        if sys.platform not in ("linux", "darwin"):
            raise OSError(NO_SANDBOX)
        made = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=scratch_parent())
        scratch = Scratch(real_path(self._resources.enter_context(made)))
        self._resources.enter_context(run_if_killed(REMOVE_SCRIPT, str(scratch.folder)))
        for folder in scratch.writable:
            folder.mkdir()
        if sys.platform == "linux":
            from .bubblewrap import Bubblewrap

            return scratch, Bubblewrap(scratch, self._resources)
        return scratch, Seatbelt(scratch)


def _network_for(confinement: Confinement) -> Network:
    """A read-only command stays off the session's loopback, since a server there could change things for it."""
    if confinement.network:
        return Network.HOST
    return Network.SESSION if confinement.writable else Network.OWN


@functools.cache
def problem() -> str | None:
    """Run the self-test. Returns None if the sandbox passes, and otherwise a message that says why there is none."""
    if sys.platform not in ("linux", "darwin"):
        return NO_SANDBOX
    try:
        with closing(Sandbox()) as sandbox:
            failures = self_test.failures_of(sandbox)
    except subprocess.TimeoutExpired:
        return f"The sandbox did not start within {self_test.TIMEOUT} seconds. Restart Galley to try again."
    except OSError as error:
        return why_not_started(str(error))
    return f"The sandbox failed its self-test: a command {', and '.join(failures)}." if failures else None
