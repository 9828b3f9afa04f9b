"""The empty folders that the sandbox on Linux puts in a project while a command runs."""

import fcntl
import os
import stat
import sys
from collections.abc import Generator, Iterable
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..process import run_if_killed

assert sys.platform == "linux"

PLACEHOLDER_MODE = stat.S_ISVTX | stat.S_IRWXU  # lets any Galley process tell a placeholder from a user's folder
# The sleep gives the command time to die, so that it is never left running without its protection.
REMOVE_PLACEHOLDERS = 'sleep 0.5; for path; do flock -n "$path" rmdir "$path"; done'


class Placeholders(ExitStack):
    """Empty folders that stand in for protected paths that do not exist, because a mount needs a mount point.

    Git ignores an empty folder, even one named .git. Removing one would undo the mounts on it in every sandbox, so
    each command holds a shared lock on it, and the last one to finish removes it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Path] = []

    def ensure_exists(self, path: Path) -> Path:
        """Return the path to protect: `path` itself, or the folder in which creating a placeholder failed."""
        for prefix in [*reversed(path.parents), path]:
            try:
                while prefix not in self._held and not self._hold(prefix):
                    pass
            except OSError:
                return prefix.parent
        return path

    def remove_if_killed(self) -> None:
        if self._held:
            self.enter_context(run_if_killed(REMOVE_PLACEHOLDERS, *map(str, reversed(self._held))))

    def _hold(self, path: Path) -> bool:
        """Create and lock a placeholder, unless a real file is there. False means that it vanished: try again."""
        with suppress(FileExistsError):
            path.mkdir(PLACEHOLDER_MODE)
        with suppress(FileNotFoundError):
            if not _is_placeholder(path):
                return True
            if os.path.samestat(self.enter_context(_shared_lock(path)), path.lstat()):
                self._held.append(path)
                return True
        return False


def remove_abandoned(protected: Iterable[Path]) -> None:
    """Remove the placeholders for these paths that no command holds, as after a kill of Galley and all its children."""
    for path in sorted({folder for it in protected for folder in (it, *it.parents)}, reverse=True):
        with suppress(OSError):
            if _is_placeholder(path):
                with _shared_lock(path, fcntl.LOCK_NB):
                    pass


def _is_placeholder(path: Path) -> bool:
    return path.lstat().st_mode & ~stat.S_ISGID == stat.S_IFDIR | PLACEHOLDER_MODE


@contextmanager
def _shared_lock(path: Path, flags: int = 0) -> Generator[os.stat_result]:
    """Lock a placeholder. On exit, remove it if no other command holds a lock on it."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | flags)
        yield os.fstat(descriptor)
    finally:
        with suppress(OSError):  # Another command still needs it, or the user has put something in it.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), path.lstat()):
                path.rmdir()
        os.close(descriptor)
