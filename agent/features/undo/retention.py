"""Keeps the checkpoints within their limits of age and size, and removes what has expired from the trash."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from ....tools.secrets import Secrets
from ....tools.trash import Trash
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...core.feature import Hook, Phase, Turn
from .repository import SnapshotRepository
from .storage import KEPT_DAYS, remove_older, size_of

MAX_GIB = 10
HOUR = 3600
INTERVAL = 600  # Seconds between two rounds.
CLOSE_WAIT = 0.5  # Seconds that closing a session waits for a round.

# When each store is due. A round covers the whole store, so the sessions of a process must not each make their own.
_next_round: dict[Path, float] = {}


class Retention(Hook):
    """Works in the background after a turn that changed files. It covers all roots, as some are never reopened."""

    phase = Phase.CHECK

    def __init__(self, store: Path, trash: Trash, secrets: Secrets, emit: Listener) -> None:
        self._store, self._trash, self._secrets, self._emit = store, trash, secrets, emit
        self._round: asyncio.Task[None] | None = None

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        is_due = time.monotonic() >= _next_round.get(self._store, 0)
        if turn.changed_files and is_due and (not self._round or self._round.done()):
            _next_round[self._store] = time.monotonic() + INTERVAL
            self._round = asyncio.create_task(self._prune())

    async def close(self) -> None:
        if self._round:
            await asyncio.wait([self._round], timeout=CLOSE_WAIT)
            self._round.cancel()
            await asyncio.wait([self._round])

    async def _prune(self) -> None:
        await asyncio.to_thread(self._trash.remove_expired)
        await asyncio.to_thread(remove_older, self._store / "claims", time.time() - 24 * HOUR)
        await self._keep_last(hours := KEPT_DAYS * 24)
        while hours > 1 and await asyncio.to_thread(size_of, self._store) > MAX_GIB * 2**30:
            await self._keep_last(hours := hours // 2)
        if hours < KEPT_DAYS * 24:
            self._emit(Notice(f"The checkpoints passed {MAX_GIB} GiB, so those over {hours} h old have been removed."))

    async def _keep_last(self, hours: int) -> None:
        oldest, store = time.time() - hours * HOUR, self._store
        for folder in (store / "journals", *store.glob("*/steps"), *store.glob("*/versions")):
            await asyncio.to_thread(remove_older, folder, oldest)
        for steps in store.glob("*/steps"):
            with suppress(OSError):
                await SnapshotRepository(steps.with_name("git"), None, self._secrets).prune(oldest)
