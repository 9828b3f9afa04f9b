"""What a turn did to the files: changes of content, and moves."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.durable import is_behind_link
from ....tools.repository import content_id
from ....tools.spelling import spell_resolved
from ....tools.workspace.base import Version, Workspace


def mode_of(status: os.stat_result) -> int:
    """Windows has no executable bit. Python makes one up for a name such as `a.bat`, but not once the file is open."""
    return status.st_mode & ~0o111 if sys.platform == "win32" else status.st_mode


def changed_at(status: os.stat_result) -> float:
    """When the file or folder was last changed. On Windows, the ctime is when it was created."""
    return max(status.st_ctime, status.st_mtime) if sys.platform == "win32" else status.st_ctime


@dataclass(frozen=True)
class State:
    """A file at one time. Its content, which for a symbolic link is the target, is loaded only when needed."""

    id: str  # As git would give it, so that snapshots and saved versions can be compared.
    mode: int  # As in st_mode. For a file that an edit creates, only the type bits are set.

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_executable(self) -> bool:
        # An earlier Galley has stored the bit that Python makes up on Windows.
        return bool(self.mode & stat.S_IXUSR) and sys.platform != "win32"


def same(one: State | None, other: State | None) -> bool:
    """Whether they are equal in all that undo covers, which of the permissions is only the executable bit."""
    if not (one and other):
        return one is other
    same_mode = one.is_link or one.is_executable == other.is_executable
    return (one.id, one.is_link) == (other.id, other.is_link) and same_mode


@dataclass(frozen=True)
class Change:
    root: Path
    path: Path
    before: State | None
    after: State | None
    in_place: bool = False  # Whether it is known to have reached all of the file's hard links.

    def reversed(self) -> "Change":
        return replace(self, before=self.after, after=self.before)


@dataclass(frozen=True)
class Identity:
    """What a file or a folder keeps when it is moved. The inode alone would not do, as a new file may be given it."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Identity | None":
        with suppress(OSError):
            status = path.lstat()
            return cls(status.st_ino, status.st_size, status.st_mtime_ns)
        return None


@dataclass(frozen=True)
class Move:
    """A file or a folder got another name."""

    root: Path
    source: Path
    destination: Path
    identity: Identity | None = None  # Given if there is no copy of what was moved, by which to recognise it.

    def reversed(self) -> "Move":
        return replace(self, source=self.destination, destination=self.source)


Operation = Change | Move


def paths_of(operations: Iterable[Operation]) -> set[Path]:
    pairs = ((it.source, it.destination) if isinstance(it, Move) else (it.path,) for it in operations)
    return {path for pair in pairs for path in pair}


def stages(operations: Iterable[Operation]) -> Iterator[tuple[list[Change], list[Move]]]:
    """Split into stages, which must be made in order. A stage is some changes, and the moves that follow them."""
    changes, moves = list[Change](), list[Move]()
    for operation in operations:
        if isinstance(operation, Move):
            moves.append(operation)
        elif moves:
            yield changes, moves
            changes, moves = [operation], []
        else:
            changes.append(operation)
    yield changes, moves


def joined(operations: Iterable[Operation]) -> list[Operation]:
    """Join consecutive changes to a file into one, except where somebody else changed the file between them."""
    return [operation for changes, moves in stages(operations) for operation in (*_joined(changes), *moves)]


def _joined(changes: list[Change]) -> list[Change]:
    runs: dict[str, list[Change]] = {}  # By the path's text, since a `WindowsPath` ignores case.
    for change in changes:
        run = runs.setdefault(str(change.path), [])
        if run and same(run[-1].after, change.before):
            run[-1] = replace(run[-1], after=change.after, in_place=run[-1].in_place and change.in_place)
        elif not (run and same(run[-1].after, change.after)):  # Nested roots both record the same change.
            run.append(change)
    in_order = (change for path in sorted(runs, key=Path) for change in runs[path])
    return [change for change in in_order if not same(change.before, change.after)]


@dataclass(frozen=True)
class Present:
    """What is at a path now, with an editor's unsaved changes."""

    state: State | None = None
    data: bytes = b""
    version: Version | None = None  # Only a regular file has one.

    @classmethod
    async def at(cls, workspace: Workspace, path: Path) -> "Present":
        """A folder counts as nothing, and so does a path that leads through a symbolic link."""
        if not is_behind_link(path):
            if path.is_symlink():
                target = _target_of(path)
                return cls(State(content_id(target), stat.S_IFLNK), target)
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                found = await workspace.read(path)
                return cls(State(content_id(found.data), stat.S_IFREG | (found.mode or 0)), found.data, found.version)
        return cls()


def _target_of(link: Path) -> bytes:
    """As git stores it, which on Windows is with forward slashes."""
    target = os.readlink(link)  # noqa: PTH115 (a Path would tidy it)
    return os.fsencode(spell_resolved(target, "win32").replace(os.sep, "/") if os.sep == "\\" else target)
