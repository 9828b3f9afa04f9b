"""The small parts that the stores of undo share: JSON files of dataclasses, and removing old files."""

import json
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")

KEPT_DAYS = 14


class CheckpointError(OSError):
    """The message says what kept a checkpoint from being made or read."""


def to_json(value: object) -> bytes:
    """Pydantic is not used here, because it cannot write a file name that is not valid Unicode."""
    return json.dumps(value, default=_plain).encode()


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else vars(value)


def validated(kind: type[T], parsed: object) -> T:
    """Raises a ValueError if the parsed JSON has another shape."""
    return _adapter(kind).validate_python(parsed)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def remove_older(folder: Path, oldest: float) -> bool:
    """Remove the folder's files that were last changed before that time. Returns whether there were any."""
    removed = False
    for path in folder.glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < oldest:
                path.unlink()
                removed = True
    return removed


def require_room(folder: Path, size: int) -> None:
    """A checkpoint must not fill the disk, or the session itself could not be saved."""
    if size > shutil.disk_usage(folder).free / 2:
        raise CheckpointError("a copy would take over half of the free space in Galley's data folder")


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total
