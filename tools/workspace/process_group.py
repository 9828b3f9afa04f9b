"""A child process and everything that it starts, which end together, even if Galley is killed."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

EXIT_TIMEOUT = 0.3  # seconds that a process gets to exit, as between SIGTERM and SIGKILL
LEFTOVER_GRACE = 0.1  # seconds in which a process that outlives its command may still end by itself
POLL_INTERVAL = 0.001


@contextmanager
def run_if_killed(script: str, *arguments: str) -> Generator[None]:
    """Run a shell script if Galley dies within this context."""
    # Editors end Galley with SIGKILL, which it cannot handle. So a shell waits for the end of its own input, which
    # comes when Galley dies, because only Galley holds that pipe.
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read _; {script}", "sh", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    ) as child:
        try:
            yield
        finally:
            child.kill()


async def _wait_while(any_left: Callable[[], bool], timeout: float = EXIT_TIMEOUT) -> bool:
    """Returns whether any process is still left."""
    deadline = time.monotonic() + timeout
    while (is_left := any_left()) and time.monotonic() < deadline:
        await asyncio.sleep(POLL_INTERVAL)
    return is_left


if sys.platform == "win32":
    from ...system.job_object import CREATION_FLAGS, JobObject

    LEADER_OPTIONS: dict[str, Any] = {"creationflags": CREATION_FLAGS}

    class ProcessGroup:
        """Start the leader with `LEADER_OPTIONS`. It does not run until it is in its group."""

        def __init__(self, leader: int) -> None:
            self._job = JobObject(leader)

        async def has_leftovers(self) -> bool:
            return await _wait_while(self._job.has_processes, LEFTOVER_GRACE)

        async def end(self) -> None:
            """Windows has no signal that asks a process to end."""
            self._job.terminate()
            await _wait_while(self._job.has_processes)

else:
    LEADER_OPTIONS: dict[str, Any] = {"start_new_session": True}

    class ProcessGroup:
        """Start the leader with `LEADER_OPTIONS`. It then leads a session, whose id identifies the processes."""

        def __init__(self, leader: int) -> None:
            self._leader = leader
            self._cleanup = ExitStack()
            self._cleanup.enter_context(run_if_killed(f"kill -s KILL -- -{leader}; pkill -KILL -s {leader}"))

        async def has_leftovers(self) -> bool:
            return await _wait_while(self._any_left, LEFTOVER_GRACE)

        async def end(self) -> None:
            """Send SIGTERM, and SIGKILL after EXIT_TIMEOUT. A cancel sends the SIGKILL sooner, and never skips it."""
            with self._cleanup:
                try:
                    if self._signal(signal.SIGTERM) and self._signal(signal.SIGCONT):
                        await _wait_while(self._any_left)
                finally:
                    forced = self._signal(signal.SIGKILL)
                if forced:
                    await _wait_while(self._any_left)

        def _any_left(self) -> bool:
            return self._signal(0)

        def _signal(self, number: int) -> bool:
            """Signal every process, and return whether there was any."""
            delivered = False
            for group in self._groups():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)
                    delivered = True
            return delivered

        def _groups(self) -> set[int]:
            """The ids of the groups to signal. On Linux, that is each group of the session with a live process.

            There can be several, because `timeout` and `set -m` start groups of their own.
            """
            if sys.platform != "linux" or not Path("/proc/self/stat").exists():
                return {self._leader}
            groups: set[int] = set()
            for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (a Path for each is too slow)
                with suppress(OSError):
                    if os.getsid(int(name)) == self._leader:
                        status = Path("/proc", name, "stat").read_bytes()
                        state, _, group, session, *_ = status.rpartition(b")")[2].split()
                        # A process that has been reaped meanwhile shows -1 as its session and its group.
                        if state != b"Z" and int(session) == self._leader:
                            groups.add(int(group))
            return groups
