"""The seam to where logs are kept. Failures are StoreErrors, or an UnknownSessionError."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from .entries import Header, Record


@dataclass(frozen=True, slots=True)
class StoredLog:
    header: Header
    records: list[Record]
    damage: str | None = None  # what had to be passed over, for the user


@dataclass(frozen=True, slots=True)
class Listing:
    """What a list of sessions shows of one. It is derived from the log, and kept beside it for speed."""

    id: str
    roots: tuple[str, ...]
    title: str | None = None
    archived: bool = False
    updated: int = 0  # in nanoseconds

    def to_json(self) -> dict[str, Any]:
        return {
            "sessionId": self.id,
            "cwd": self.roots[0],
            "additionalDirectories": self.roots[1:],
            "title": self.title,
            "updatedAt": datetime.fromtimestamp(self.updated / 1e9, UTC).isoformat(),
            "archived": self.archived,
        }


class Journal(Protocol):
    """The right to add to one session's log, which one process has at a time."""

    hide_keys: Callable[[str], str]
    """Applied to all that is written. The session replaces it with one that knows the session's own keys too."""

    @property
    def scratch(self) -> Path:
        """A folder for the session's other files. It may not exist yet."""
        ...

    def append(self, record: Record) -> None:
        """Store all of the record or none of it. Not a coroutine, so that no cancel can come between."""
        ...

    def save_listing(self, listing: Listing) -> None: ...

    def close(self) -> None: ...


class SessionStore(Protocol):
    def create(self, header: Header) -> Journal: ...

    def open(self, session_id: str) -> tuple[StoredLog, Journal]: ...

    def read(self, session_id: str) -> StoredLog:
        """Works also while another process has the session open."""
        ...

    def exists(self, session_id: str) -> bool: ...

    def delete(self, session_id: str) -> None: ...

    def listings(self, after: tuple[int, str] | None = None) -> Iterator[Listing]:
        """The latest first, from below this `(updated, id)`."""
        ...
