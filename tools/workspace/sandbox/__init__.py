"""Runs commands in a sandbox. If the sandbox cannot be set up, the command fails; it never runs unconfined."""

import asyncio
import functools
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path

from .. import process
from ..base import Confinement, Process
from ..process import run_if_killed
from .layout import Launch, Launcher, PathAccess, Scratch, build_layout
from .seatbelt import Seatbelt

PROBE_TIMEOUT = 10
REMOVE_SCRIPT = 'chmod -R u+rwx "$1"; rm -rf "$1"'  # Some tools, such as Go, make their caches read-only.


class Sandbox:
    """One session's sandbox. Its scratch folder and launcher are made for the first command, and shared by all."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._opened: tuple[Scratch, Launcher] | None = None
        self._lock = threading.Lock()

    @asynccontextmanager
    async def spawn(
        self, program: Sequence[str], cwd: Path, environment: Mapping[str, str], confinement: Confinement
    ) -> AsyncGenerator[Process]:
        with ExitStack() as stack:
            preparing = asyncio.create_task(asyncio.to_thread(self.prepare, program, cwd, confinement, stack))
            launch, variables = await process.wait_despite_cancel(preparing)
            variables = {**environment, **variables}
            async with process.spawn(launch.arguments, cwd, variables, descriptors=launch.descriptors) as child:
                yield child

    def prepare(
        self, program: Sequence[str], cwd: Path, confinement: Confinement, stack: ExitStack
    ) -> tuple[Launch, dict[str, str]]:
        """Return the command line and the extra environment variables. Close `stack` once the command has ended."""
        with self._lock:
            scratch, launcher = self._opened = self._opened or self._open()
        private = {scratch.folder: PathAccess.HIDDEN, scratch.temp: PathAccess.WRITE, scratch.cache: PathAccess.WRITE}
        layout = build_layout(confinement) | private
        return launcher.launch(program, cwd, layout, confinement.network, stack), scratch.environment()

    def close(self) -> None:
        with self._lock:
            self._opened = None
            self._resources.close()

    def _open(self) -> tuple[Scratch, Launcher]:
        if sys.platform not in ("linux", "darwin"):
            raise OSError("Galley has a sandbox only on Linux (which includes WSL 2) and macOS.")
        scratch = Scratch(Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="galley-"))).resolve())
        self._resources.enter_context(run_if_killed(REMOVE_SCRIPT, str(scratch.folder)))
        scratch.temp.mkdir()
        scratch.cache.mkdir()
        if sys.platform == "linux":
            from .bubblewrap import Bubblewrap

            return scratch, Bubblewrap(scratch, self._resources)
        return scratch, Seatbelt(scratch)


def clean_up_sandbox(confinement: Confinement | None) -> None:
    """Remove what a killed sandbox with this confinement has left in the project."""
    if confinement and sys.platform == "linux":
        from .placeholders import remove_abandoned

        remove_abandoned(pattern.base for pattern in confinement.read_only if not pattern.glob)


@functools.cache
def problem() -> str | None:
    """Try the sandbox on a command that does nothing. Returns None if it works, and otherwise an error message."""
    try:
        with closing(Sandbox()) as sandbox, ExitStack() as stack:
            launch, _ = sandbox.prepare(["/bin/sh", "-c", ":"], Path("/"), Confinement((), (), (), ()), stack)
            subprocess.run(
                launch.arguments,
                pass_fds=launch.descriptors,
                input="",
                capture_output=True,
                errors="replace",
                env={},
                timeout=PROBE_TIMEOUT,
                check=True,
            )
    except subprocess.CalledProcessError as error:
        return f"The sandbox does not start: {error.stderr.strip()} (docs/guides/sandbox.md says what it needs)"
    except subprocess.TimeoutExpired:
        return f"The sandbox did not start within {PROBE_TIMEOUT} seconds. Restart Galley to try again."
    except OSError as error:
        return f"The sandbox does not start: {error}"
    return None
