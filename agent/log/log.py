"""A session's log: a tree of records, of which the branch that ends in the last one is the conversation."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from ..base.errors import StoreError
from .entries import Choice, Entry, Record
from .history import History
from .store import Journal, Listing, Stored


def branch(records: Sequence[Record]) -> list[Record]:
    """From the first to the last. A record whose parent was lost to damage follows the one before it."""
    path: list[Record] = []
    wanted = records[-1].id if records else 0
    for record in reversed(records):
        if record.id <= wanted:
            path.append(record)
            wanted = record.parent
    return path[::-1]


def history_of(records: Sequence[Record]) -> History:
    history, present = History(), {record.id for record in branch(records)}
    for record in records:
        history.apply(record.entry, undone=record.id not in present)
    return history


def listing_of(session_id: str, history: History) -> Listing:
    return Listing(session_id, history.roots, history.title, history.archived)


class Log:
    def __init__(self, stored: Stored, journal: Journal) -> None:
        self.header = stored.header
        self.records = list(stored.records)
        self.history = history_of(self.records)
        self.journal = journal
        self._listing = listing_of(self.header.id, self.history)
        self._unsaved = deque[Record]()

    def append(self, entry: Entry, parent: int | None = None) -> None:
        """Never fails: what has happened has happened, so on a full disk the entry waits in memory."""
        last = self.records[-1].id if self.records else 0
        record = Record(last + 1, last if parent is None else parent, round(time.time(), 3), entry)
        self.records.append(record)
        self._unsaved.append(record)
        if parent is None:
            self.history.apply(entry)
        else:
            self.history = history_of(self.records)
        with suppress(StoreError):
            self.save()

    def save(self) -> None:
        """Raises a StoreError unless every entry is stored. Called before anything is done that must be on record."""
        while self._unsaved:
            record = self._unsaved[0]
            if isinstance(record.entry, Choice) and (now := listing_of(self.header.id, self.history)) != self._listing:
                self.journal.describe(now)
                self._listing = now
            self.journal.append(record)
            self._unsaved.popleft()

    def close(self) -> None:
        with suppress(StoreError):
            self.save()
        self.journal.close()
