"""The journal of an undo or a redo that is under way. If Galley is killed, the next session finds it.

It is a file of JSON lines, of which the first is the header. The kind of each later line says what it means:

    a list      these operations come next
    a number    this many of all the operations have been begun
    null        all the files are done
    a string    it has been rolled back, and the user is yet to be shown this notice
"""

import json
import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ....tools import durable
from ....tools.syncing import sync
from .changes import Operation
from .storage import to_json, validated

VERSION = 1

Way = Literal["undo", "redo"]


@dataclass(frozen=True)
class Header:
    way: Way
    session: str
    roots: tuple[Path, ...]
    batch: str  # The id of its batch in the trash.
    last_record: int  # The id of the log's last record when it began.
    head: int  # The id of the record from which the conversation continues afterwards.
    version: int = VERSION


@dataclass(frozen=True)
class Interrupted:
    header: Header
    operations: list[Operation]
    begun: int  # How many of them. A power cut may leave this too low.
    stopped: float  # When the last of those was begun.
    files_are_done: bool
    notice: str | None


@dataclass(frozen=True)
class Journal:
    path: Path

    @contextmanager
    def locked(self) -> Generator[None]:
        """Raises an OSError at once if a live process has the journal."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), timeout=0, mode=0o600):
            yield

    def append(self, line: Header | Sequence[Operation] | str | None) -> None:
        with self.path.open("ab") as file:
            file.write(to_json(line) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if isinstance(line, Header):
            sync(self.path.parent)

    def count_begun(self, count: int) -> None:
        """This is not synced, which would take longer than most operations."""
        with self.path.open("ab") as file:
            file.write(b"%d\n" % count)

    def read(self) -> Interrupted | None:
        """None if it cannot be read. A torn last line is skipped, since its operations were not begun."""
        with suppress(OSError, ValueError):
            first, *rest = map(json.loads, self.path.read_bytes().split(b"\n")[:-1])
            if (header := validated(Header, first)).version == VERSION:
                lines = validated(list[list[Operation] | int | str | None], rest)
                operations = [it for line in lines if isinstance(line, list) for it in line]
                begun = max((line for line in lines if isinstance(line, int)), default=0)
                notice = next((line for line in lines if isinstance(line, str)), None)
                return Interrupted(header, operations, begun, self.path.stat().st_mtime, None in lines, notice)
        return None

    def remove(self) -> None:
        for path in (self.path, self.path.with_suffix(".lock")):
            with suppress(OSError):
                durable.remove(path)
