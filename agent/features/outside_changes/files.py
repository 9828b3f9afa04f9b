"""What is known of the files that the model has changed, and how to tell whether one of them has changed since."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ....system.stamp import stamp_from
from ....tools.paths import is_within
from ....tools.spelling import real_path
from ....tools.workspace import disk
from ....tools.workspace.base import version_of
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW

ABSENT = "absent"  # The stamp and the version of a file that does not exist.


@dataclass(frozen=True, slots=True)
class Known:
    """A file as the model believes it to be. This is stored in the log."""

    stamp: str  # While the file has this stamp, it has not changed, and need not be read.
    own: tuple[str, ...]  # The versions that are no news to the model.
    earlier: tuple[str, ...]  # The versions that the model's changes have replaced.


@dataclass(frozen=True, slots=True)
class Found:
    """A file as it is on the disk."""

    stamp: str
    version: str


def stamp_of(path: str) -> str:
    try:
        return ":".join(map(str, stamp_from(os.lstat(path))))
    except (OSError, ValueError):
        return ABSENT


def version_for(data: bytes | None) -> str:
    return ABSENT if data is None else version_of(data)


def look_at(path: str, policy: Policy) -> Found:
    """If the file cannot be read, or may not be without asking, its stamp stands for its version."""
    stamp = stamp_of(path)
    if stamp != ABSENT and _may_read(Path(path), policy):
        with suppress(OSError):
            return Found(stamp, disk.read(Path(path)).version)
    return Found(stamp, stamp)


def _may_read(path: Path, policy: Policy) -> bool:
    is_inside = real_path(path) == path and any(is_within(path, root) for root in policy.rules.roots)
    return is_inside and policy.restriction("read", path) == ALLOW
