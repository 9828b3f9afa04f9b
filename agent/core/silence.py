"""Tells the user that Galley is still waiting, while a model adds nothing to its reply."""

import asyncio
from collections.abc import Callable, Generator
from contextlib import contextmanager

CHECK_INTERVAL = 1  # Seconds.
FIRST_NOTICE = 30  # After this many checks with no progress. Each further notice comes after twice as many.


@contextmanager
def reporting_silence(model: str, progress: Callable[[], object], tell: Callable[[str], None]) -> Generator[None]:
    """`progress` returns a value that changes whenever more of the reply has arrived."""
    watch = _Watch(model, progress, tell)
    try:
        yield
    finally:
        watch.timer.cancel()


class _Watch:
    """It is no closure, since one that names itself would keep the request in memory until a garbage collection."""

    def __init__(self, model: str, progress: Callable[[], object], tell: Callable[[str], None]) -> None:
        self._model, self._progress, self._tell = model, progress, tell
        self._check_later(progress(), 0, FIRST_NOTICE)

    def _check_later(self, before: object, silent: int, due: int) -> None:
        self.timer = asyncio.get_running_loop().call_later(CHECK_INTERVAL, self._check, before, silent, due)

    def _check(self, before: object, silent: int, due: int) -> None:
        if (now := self._progress()) != before:
            silent, due = 0, FIRST_NOTICE
        elif (silent := silent + 1) == due:
            self._tell(f"Still waiting for {self._model}, which has written nothing for {silent * CHECK_INTERVAL:g} s.")
            due *= 2
        self._check_later(now, silent, due)
