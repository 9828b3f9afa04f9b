"""The interface of a workspace, which is the local machine or an editor's buffers and terminals."""

import asyncio
import hashlib
from collections.abc import Callable, Generator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NewType, Protocol

from ..patterns import PathPattern

MAX_NOTES = 20  # on one command

Version = NewType("Version", str)
"""A hash of a file's content, used to notice that the file has changed."""


def version_of(data: bytes) -> Version:
    return Version(hashlib.sha256(data).hexdigest())


class ChangedError(OSError):
    """The file is not the version that the caller expected, so it was left alone."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A file as it was when it was read."""

    data: bytes
    version: Version
    mode: int | None = None  # the permission bits, if they are known


@dataclass(frozen=True, slots=True)
class Confinement:
    """What a sandbox lets a command do. It may always write to a private temp and cache folder."""

    roots: tuple[Path, ...]  # the project's folders; they are always visible, and globs are matched only in them
    writable: tuple[Path, ...]
    read_only: tuple[PathPattern, ...]  # exceptions to `writable`, in addition to the protected names in the roots
    hidden: tuple[PathPattern, ...]  # unreadable paths, in addition to the usual secrets in the home folder
    network: bool = False


class Supervision:
    """Lets the code that serves a running command speak to the code that waits for it."""

    def __init__(self) -> None:
        self.timeout: asyncio.Timeout | None = None  # the command's time limit, while it applies
        self.stop_job: Callable[[], object] | None = None  # set if the command is a background job
        self._notes: list[str] = []
        self._open_questions = 0
        self._time_left = 0.0

    def note(self, text: str) -> None:
        """Add a remark for the model to the command's result, or to a job's next output."""
        if text not in self._notes and len(self._notes) < MAX_NOTES:
            self._notes.append(text)

    def note_leftovers(self) -> None:
        self.note("Processes that it left running were ended. To keep one running, set background, and leave out &.")

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    @contextmanager
    def waiting_for_user(self) -> Generator[None]:
        """The time within this block does not count towards the command's time limit."""
        clock = asyncio.get_running_loop().time
        if not self._open_questions and self.timeout and not self.timeout.expired():
            self._time_left = (self.timeout.when() or 0) - clock()
            self.timeout.reschedule(None)
        self._open_questions += 1
        try:
            yield
        finally:
            self._open_questions -= 1
            if not self._open_questions and self.timeout and self.timeout.when() is None:
                self.timeout.reschedule(clock() + self._time_left)


@dataclass(slots=True)
class Pipes:
    """For a program that Galley talks to. It gets an input, and its stderr is kept apart from its output."""

    on_stderr: Callable[[bytes], None]
    stdin: asyncio.WriteTransport | None = None  # set once the program has started


@dataclass(frozen=True, slots=True)
class Command:
    script: str
    cwd: Path
    confinement: Confinement | None = None  # If set, the command runs in a sandbox, or fails if there is none.
    call_id: str | None = None  # the tool call that shows the command; None for a background job
    off_path: tuple[Path, ...] = ()  # folders in which its PATH must not find a program
    shell: str | None = None  # the program that runs the script, if not the workspace's shell
    supervision: Supervision = field(default_factory=Supervision, compare=False)
    pipes: Pipes | None = field(default=None, compare=False)  # only for a command with a confinement


class Process(Protocol):
    async def read(self) -> bytes:
        """Return the next chunk of stdout and stderr combined, or b"" once the command has ended and all is read."""
        ...

    async def wait(self) -> int:
        """Wait for the command to exit, and return its exit code. That is 128 + n if signal n ended it."""
        ...


class View(Protocol):
    """The disk as a sandboxed command sees it. A real path is the one under which Galley itself finds a file."""

    def resolve(self, path: Path) -> Path:
        """The real path of what a command would open under this absolute path."""
        ...

    def name_of(self, real: Path) -> Path:
        """The path under which a command finds the file."""
        ...

    def is_private(self, real: Path) -> bool:
        """Whether the file is in a temp folder that only this session has."""
        ...

    def can_read(self, real: Path) -> bool:
        """Whether a command can read this file outside the roots, unless a rule with a glob covers it."""
        ...


class Workspace(Protocol):
    """Every path that is passed in must be absolute and resolved. Every failure is raised as an OSError."""

    @property
    def shell(self) -> str:
        """The program that runs a command's script."""
        ...

    async def read(self, path: Path) -> Snapshot: ...

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        """Replace the file, or raise a ChangedError if it is not at the version `expected`.

        If `expected` is None, create the file, with the permission bits `mode`, and its folders.
        Returns the new version, which is not that of `data` if an editor formatted the file on saving it.
        """
        ...

    async def remove(self, path: Path, expected: Version) -> None: ...

    async def sync(self) -> None:
        """Return once the writes and removals so far would survive a power cut. The end of each turn calls this."""
        ...

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        """Start a command. Leaving the context ends it, with everything that it started."""
        ...

    async def extended_path(self, command: Command) -> str | None:
        """The PATH for a command, or None if Galley's own or an editor's will do."""
        ...

    async def sandbox_problem(self) -> str | None:
        """Return None if the sandbox works, and otherwise a message that says why not and what would help."""
        ...

    async def sandbox_view(self, confinement: Confinement) -> View | None:
        """None if the sandbox does not work."""
        ...

    async def close(self) -> None:
        """Free what was kept for the session's commands, such as the sandbox's temp folder."""
        ...


class ForwardingWorkspace:
    """A workspace that forwards to `inner` whatever its subclass does not override."""

    def __init__(self, inner: Workspace) -> None:
        self.inner = inner

    @property
    def shell(self) -> str:
        return self.inner.shell

    async def read(self, path: Path) -> Snapshot:
        return await self.inner.read(path)

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        return await self.inner.write(path, data, expected, mode)

    async def remove(self, path: Path, expected: Version) -> None:
        await self.inner.remove(path, expected)

    async def sync(self) -> None:
        await self.inner.sync()

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        return self.inner.spawn(command)

    async def extended_path(self, command: Command) -> str | None:
        return await self.inner.extended_path(command)

    async def sandbox_problem(self) -> str | None:
        return await self.inner.sandbox_problem()

    async def sandbox_view(self, confinement: Confinement) -> View | None:
        return await self.inner.sandbox_view(confinement)

    async def close(self) -> None:
        await self.inner.close()
