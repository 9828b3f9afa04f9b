"""Makes changes to files and folders survive a power cut. A rename, creation or removal is a change to the folder."""

import asyncio
import errno
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Any other error means that the path has gone, may not be opened, or is of a kind that its system does not sync.
WRITE_ERRORS = (errno.EIO, errno.ENOSPC, errno.EDQUOT)
# Windows syncs only a file that is open for writing. In text mode, opening it so would cut a Ctrl-Z off its end.
OPEN_FLAGS = os.O_RDWR | os.O_BINARY if sys.platform == "win32" else os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW

_threads = ThreadPoolExecutor(thread_name_prefix="sync")


def sync(*paths: Path) -> None:
    """Wait until these files and folders are on the disk."""
    for path in paths:
        try:
            descriptor = os.open(path, OPEN_FLAGS)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno in WRITE_ERRORS:
                raise OSError(error.errno, error.strerror, str(path)) from None


async def in_sync_thread(function: Callable[[], None]) -> None:
    """A sync can take seconds on a busy disk, so it does not take one of the threads that other sessions' tools use."""
    await asyncio.get_running_loop().run_in_executor(_threads, function)


class Unsynced:
    """The files and folders that have changed since the last sync."""

    def __init__(self) -> None:
        self._paths: set[Path] = set()
        self._lock = threading.Lock()  # A second sync must not return while the first is still at work.

    def add(self, *paths: Path) -> None:
        self._paths.update(paths)

    def sync(self) -> None:
        with self._lock:
            for path in self._paths.copy():
                self._paths.remove(path)  # This comes first, so that a change during the sync adds the path again.
                try:
                    sync(path)
                except OSError:
                    self._paths.add(path)
                    raise


def folders_changed_by_writing(path: Path) -> list[Path]:
    """Call this before the write, which creates the folders that are missing."""
    return [path.parent] if path.parent.exists() else list(path.parents)
