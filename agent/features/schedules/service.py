"""Starts runs: those that are due, and the one that the user asks for."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ...base.errors import UsageError, for_user
from ...diagnostics import logger
from ...sessions.backend import Backend
from .format import Run
from .runner import carry_out
from .store import Store
from .times import now

POLL_INTERVAL = 2  # Seconds. The files are read again each time, since other processes change them.

_started_by_clients: set[asyncio.Task[Run]] = set()  # asyncio holds a task only weakly.


async def run(backend: Backend) -> None:
    """Start the runs that come due, until this is cancelled."""
    store, told = Store(backend.data), set[str]()
    running: dict[str, asyncio.Task[None]] = {}

    def warn_once(problem: str) -> None:
        if problem not in told:
            told.add(problem)
            logger.warning("%s", problem)

    async def run_one(name: str) -> None:
        try:
            await run_if_due(backend, name)
        except Exception as error:  # The other runs go on.
            warn_once(str(for_user(error)))
        finally:
            del running[name]

    async with asyncio.TaskGroup() as tasks:
        while True:
            names, problems = await asyncio.to_thread(store.due, now())
            for problem in problems:
                warn_once(problem)
            for name in names:
                running[name] = running.get(name) or tasks.create_task(run_one(name))
            await asyncio.sleep(POLL_INTERVAL)


async def run_if_due(backend: Backend, name: str) -> Run | None:
    """None if another process has taken the run, or if it has to wait for other runs."""
    with suppress(UsageError):  # It has just been removed.
        if claim := await asyncio.to_thread(Store(backend.data).claim_due, name, now()):
            return await carry_out(backend, claim)
    return None


async def run_now(backend: Backend, name: str, on_start: Callable[[Run], None]) -> Run:
    """It runs even if it is paused, and its next time stays as it is."""
    claim = await asyncio.to_thread(Store(backend.data).claim_now, name, now())
    return await carry_out(backend, claim, lambda: on_start(claim.run))


async def start_now(backend: Backend, name: str) -> Run:
    """Return as soon as the run's session exists, or the run has failed. The run outlives the caller."""
    started: asyncio.Future[Run] = asyncio.get_running_loop().create_future()
    _started_by_clients.add(task := asyncio.create_task(run_now(backend, name, started.set_result)))
    backend.manager.cancelled_on_close.add(task)  # Otherwise it could open its session after the others have closed.
    task.add_done_callback(_started_by_clients.discard)
    await asyncio.wait([started, task], return_when=asyncio.FIRST_COMPLETED)
    return (started if started.done() else task).result()
