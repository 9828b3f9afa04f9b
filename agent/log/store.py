"""The interface to the storage of logs. Its methods raise a StoreError or an UnknownSessionError."""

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
    damage: str | None = None  # a message for the user, if some lines could not be read


@dataclass(frozen=True, slots=True)
class Listing:
    """One row in the list of sessions. It is derived from the log, and kept beside it for speed."""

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
    """Writes to one session's log. Only one process at a time can have it open."""

    hide_keys: Callable[[str], str]
    """Applied to everything that is written. A session replaces it with a function that also hides its own keys."""

    @property
    def scratch(self) -> Path:
        """A folder for the session's other files. It may not exist yet."""
        ...

    def append(self, record: Record) -> None:
        """Store all of the record or none of it. It is synchronous, so that a cancel cannot interrupt it."""
        ...

    def save_listing(self, listing: Listing) -> None: ...

    def close(self) -> None: ...


class SessionStore(Protocol):
    def create(self, header: Header) -> Journal: ...

    def open(self, session_id: str) -> tuple[StoredLog, Journal]: ...

    def read(self, session_id: str) -> StoredLog:
        """Works even while another process has the session open."""
        ...

    def exists(self, session_id: str) -> bool: ...

    def delete(self, session_id: str) -> None: ...

    def listings(self, after: tuple[int, str] | None = None) -> Iterator[Listing]:
        """Yields the most recent first. To get the next page, pass the `(updated, id)` of the last listing seen."""
        ...
