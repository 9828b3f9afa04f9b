"""The workspace seam: the disk, or an editor's buffers. It is passed in, and is never a chdir or a global."""

import hashlib
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NewType, Protocol

from ..patterns import PathPattern

Version = NewType("Version", str)
"""Equal for equal content."""


def version_of(data: bytes) -> Version:
    return Version(hashlib.sha256(data).hexdigest())


class ChangedError(OSError):
    """The file is not the version that the caller expected, so it was left alone."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    data: bytes
    version: Version
    mode: int | None = None  # the permission bits, where there are any


@dataclass(frozen=True, slots=True)
class Confinement:
    """What a sandbox lets a command do. It may always write to a private temp and cache folder."""

    roots: tuple[Path, ...]  # the project's folders: always visible, and the only ones searched for a glob
    writable: tuple[Path, ...]
    read_only: tuple[PathPattern, ...]  # exceptions to `writable`; one with no glob holds even if it does not exist yet
    hidden: tuple[PathPattern, ...]  # besides the usual secrets in the home folder
    network: bool = False


@dataclass(frozen=True, slots=True)
class Command:
    script: str  # for the workspace's shell
    cwd: Path
    confinement: Confinement | None = None  # with one, the command runs in a sandbox or not at all
    call_id: str | None = None  # of the card that shows it; None for one that outlasts its call


class Process(Protocol):
    async def read(self) -> bytes:
        """The next piece of stdout and stderr together; empty once the command has ended and all is read."""
        ...

    async def wait(self) -> int:
        """The exit code, which is 128 + n after signal n."""
        ...


class Workspace(Protocol):
    """Paths are absolute and resolved. Failures are OSErrors."""

    @property
    def shell(self) -> str:
        """The program that runs a command's script."""
        ...

    async def read(self, path: Path) -> Snapshot: ...

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        """Replace the version that is `expected`. If that is None, create the file, with `mode`, and its folders.

        Returns the version that resulted, which is not that of `data` if an editor formatted it.
        """
        ...

    async def remove(self, path: Path, expected: Version) -> None: ...

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        """Start a command. Leaving the context ends it, with everything that it started."""
        ...

    async def sandbox_problem(self) -> str | None:
        """Why commands cannot be confined here, and what would help. None if they can."""
        ...

    async def close(self) -> None:
        """The session is over: free what was kept for its commands."""
        ...
