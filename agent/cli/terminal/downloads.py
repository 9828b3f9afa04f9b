"""Shows a download's progress on stderr."""

from collections.abc import Generator
from contextlib import contextmanager

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

from ....providers.hub import OnProgress
from ...sessions.downloads import rate_limited
from .console import is_terminal
from .streams import print_err, printable

LINE_INTERVAL = 5  # Seconds.


@contextmanager
def draw_progress(name: str) -> Generator[OnProgress]:
    """A bar on a terminal, and otherwise a line every few seconds."""

    async def print_line(done: int, total: int) -> None:
        print_err(f"Downloading {name}: {decimal(done)} of {decimal(total)}")

    if not is_terminal(2):
        yield rate_limited(print_line, LINE_INTERVAL)
        return
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    console = Console(stderr=True, legacy_windows=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(name), total=None)

        async def move_bar(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # The bytes of an earlier attempt do not count towards the speed.
                bar.reset(task, completed=done, total=total)
            bar.update(task, completed=done)

        yield rate_limited(move_bar)
