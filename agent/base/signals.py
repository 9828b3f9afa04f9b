"""Turns Ctrl-C, SIGTERM and a closed terminal into a request to stop cleanly."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager

STOP_TIMEOUT = 5  # Seconds until a forced exit. A clean stop could wait for ever on a client that no longer reads.


@contextmanager
def on_stop_signal(stop: Callable[[], None], more_seconds: Callable[[], float] = lambda: 0) -> Generator[None]:
    """`more_seconds` says, when the signal comes, how much longer than usual a clean stop may take."""
    loop = asyncio.get_running_loop()
    timers: list[threading.Timer] = []

    def handle(number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(stop)
        forced_exit = threading.Timer(STOP_TIMEOUT + more_seconds(), os._exit, [128 + number])
        forced_exit.daemon = True
        forced_exit.start()
        timers.append(forced_exit)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it.
        numbers.append(signal.SIGHUP)
    old_handlers = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for timer in timers:
            timer.cancel()
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
