"""The journal of an undo or a redo that is under way. If Galley is killed, the next session finds it.

It is a file of JSON lines: a header, then each list of operations before it is begun, and `null` once all are done.
"""

import json
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ....tools import durable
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
    operations: list[Operation]  # Those that may have been made.
    files_are_done: bool


@dataclass(frozen=True)
class Journal:
    path: Path

    @classmethod
    def all_in(cls, folder: Path) -> Iterator["Journal"]:
        return map(cls, sorted(folder.glob("*.jsonl")))

    @contextmanager
    def locked(self) -> Generator[None]:
        """Raises an OSError at once if a live process has the journal."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), timeout=0, mode=0o600):
            yield

    def append(self, line: Header | Sequence[Operation] | None) -> None:
        with self.path.open("ab") as file:
            file.write(to_json(line) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if isinstance(line, Header):
            durable.sync_folder(self.path.parent)

    def read(self) -> Interrupted | None:
        """None if it cannot be read. A torn last line is skipped, since its operations were not begun."""
        with suppress(OSError, ValueError):
            first, *rest = map(json.loads, self.path.read_bytes().split(b"\n")[:-1])
            if (header := validated(Header, first)).version == VERSION:
                operations = [it for line in filter(None, rest) for it in validated(list[Operation], line)]
                return Interrupted(header, operations, files_are_done=None in rest)
        return None

    def remove(self) -> None:
        for path in (self.path, self.path.with_suffix(".lock")):
            with suppress(OSError):
                path.unlink()
