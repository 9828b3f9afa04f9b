"""Ctrl-C, SIGTERM and a lost terminal, as a request to stop cleanly."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager

GRACE = 5  # seconds for stopping cleanly, which could otherwise wait for ever on a client that no longer reads


@contextmanager
def on_stop_signal(stop: Callable[[], None]) -> Generator[None]:
    loop = asyncio.get_running_loop()
    timers: list[threading.Timer] = []

    def handle(number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(stop)
        last_resort = threading.Timer(GRACE, os._exit, [128 + number])
        last_resort.daemon = True
        last_resort.start()
        timers.append(last_resort)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # ignored under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for timer in timers:
            timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
