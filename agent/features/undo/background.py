"""Runs the slow work on one root's checkpoints as tasks, so that neither a cancel nor a timeout throws it away."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .checkpoints import CheckpointStore
from .snapshots import TooLargeError

T = TypeVar("T")

SNAPSHOT_WAIT = 30  # Seconds that a command waits for a snapshot. One that takes longer goes on in the background.
PROGRESS_INTERVAL = 5  # Seconds.


class BackgroundWork:
    def __init__(self, store: CheckpointStore, tell: Callable[[str], None]) -> None:
        self._store, self._tell = store, tell
        self._beginning: set[asyncio.Task[Any]] = set()
        self._finishing: set[asyncio.Task[Any]] = set()
        self._overdue: set[asyncio.Task[Any]] = set()  # The tasks of both kinds that have been waited for in vain.
        self._too_large: str | None = None  # Once the root has passed a limit, no more snapshots are tried.

    async def begin_command(self) -> str:
        """Returns the checkpoint's id. Raises an OSError if the command has to run without one."""
        if self._too_large:
            raise TooLargeError(self._too_large)
        if not self._overdue:
            task = self._start(self._store.begin_command(), self._beginning)
            if await self._ends_within(task, SNAPSHOT_WAIT):
                return task.result()
            self._overdue.add(task)
        raise TimeoutError("a snapshot of the folder was still being taken")

    def start_finishing(self, work: Coroutine[None, None, None]) -> None:
        self._start(work, self._finishing)

    async def wait_for_finishing(self, however_long: bool = False) -> None:
        for task in set(self._finishing) if however_long else self._finishing - self._overdue:
            if not await self._ends_within(task, math.inf if however_long else SNAPSHOT_WAIT):
                self._overdue.add(task)

    async def cancel(self) -> None:
        """A checkpoint that this leaves open is finished when it is read."""
        for task in (tasks := self._beginning | self._finishing):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, work: Coroutine[None, None, T], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
        def forget(task: asyncio.Task[T]) -> None:
            tasks.remove(task)
            self._overdue.discard(task)
            error = None if task.cancelled() else task.exception()
            if isinstance(error, TooLargeError):
                self._too_large = str(error)
            elif error and not isinstance(error, OSError):
                logging.getLogger(__name__).error("The work on a checkpoint failed", exc_info=error)

        tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(forget)
        return task

    async def _ends_within(self, task: asyncio.Task[Any], seconds: float) -> bool:
        """Wait for the task, and show the user its progress."""
        deadline = time.monotonic() + seconds
        while not task.done() and (remaining := deadline - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=min(remaining, PROGRESS_INTERVAL))
            if not task.done():
                progress = self._store.snapshots.progress
                count = f": {progress[0]:,} of {progress[1]:,} files" if progress else ""
                self._tell(f"Taking a snapshot of {self._store.root} for /undo{count}.")
        return task.done()
