"""What the methods and commands that use the Hugging Face hub share: progress reports, errors, and the token."""

import os
import time
from collections.abc import Generator
from contextlib import contextmanager

from pydantic import Field

from ...providers.hub import HubError, OnProgress, WrongNameError
from ...tools.secrets import Secrets
from ..base.errors import GalleyError, UsageError
from .methods import Host, Reply

NOTIFICATION = "downloads/progress"
INTERVAL = 0.25  # Seconds between two reports.


class Progress(Reply):
    """Says how many bytes of a model have been downloaded. It is sent at most four times a second, and at the end."""

    name: str = Field(max_length=500)
    done: int
    total: int


@contextmanager
def using_hub(secrets: Secrets) -> Generator[None]:
    """Treat HF_TOKEN as a key from now on, and turn the hub's errors into Galley's. Put it around each use."""
    secrets.add("HF_TOKEN", os.environ.get("HF_TOKEN"))
    try:
        yield
    except HubError as error:
        raise (UsageError if isinstance(error, WrongNameError) else GalleyError)(str(error)) from None


def notify_progress(host: Host, name: str) -> OnProgress:
    return rate_limited(lambda done, total: host.notify(NOTIFICATION, Progress(name=name, done=done, total=total)))


def rate_limited(report: OnProgress, interval: float = INTERVAL) -> OnProgress:
    """Passes on the first report, the one that completes the download, and one in each interval between them."""
    next_time, last_done = 0.0, -1

    async def limited(done: int, total: int) -> None:
        nonlocal next_time, last_done
        if done != last_done and (done == total or time.monotonic() >= next_time):
            next_time, last_done = time.monotonic() + interval, done
            await report(done, total)

    return limited
