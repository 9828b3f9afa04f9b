"""The conversation in a terminal.

The prompt appears first, and takes keys while the rest of Galley loads. So this module, and `screen` with the modules
that it imports, import nothing slow but prompt_toolkit.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from ...base.signals import on_stop_signal
from .. import ExitCode
from ..terminal.streams import diverted_errors
from .screen import Screen


@dataclass(frozen=True)
class Start:
    """What the command line has asked for."""

    cwd: Path | None = None  # None stands for the current folder.
    settings: dict[str, Any] = field(default_factory=dict[str, Any])
    resume: str | None = None
    fork: bool = False
    picks_session: bool = False
    prompt: str = ""
    files: Sequence[Path] = ()  # They are attached to the first prompt.


def converse(start: Start) -> int:
    """Returns the exit code, once the user has left."""
    return asyncio.run(_converse(start))


async def _converse(start: Start) -> int:
    screen, was_stopped = Screen(), asyncio.Event()

    def stop() -> None:
        was_stopped.set()
        screen.leave()

    work = asyncio.create_task(_load_and_run(screen, start))
    work.add_done_callback(lambda _: screen.leave())
    with on_stop_signal(stop):
        try:
            with diverted_errors(screen.warn), suppress(EOFError):
                await screen.run()
        finally:
            work.cancel()
            await asyncio.wait([work])
            with suppress(OSError):  # The terminal may have been closed.
                screen.print_last_words()
    if not work.cancelled():
        work.result()
    return ExitCode.INTERRUPTED if was_stopped.is_set() else ExitCode.DONE


async def _load_and_run(screen: Screen, start: Start) -> None:
    await screen.first_frame.wait()
    await asyncio.to_thread(import_module, ".chat", __package__)
    from .chat import Chat

    await Chat(screen, start).run()
