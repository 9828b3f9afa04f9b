"""The stored sessions, whether or not they are open."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..base.errors import GalleyError, UsageError
from ..log.entries import Aside, Choice, Header, Listing, Prompt, Record, StoredLog
from ..log.export import from_json
from ..log.files import FileStore
from ..log.log import Log, history_of, listing_of

PAGE = 50


class StoredSessions:
    def __init__(self, store: FileStore) -> None:
        self.store = store

    def new_log(self, records: Iterable[Record] = ()) -> Log:
        """Create a log with a new id, that begins with these records."""
        header = Header(str(uuid.uuid4()), round(time.time(), 3))
        log = Log(StoredLog(header, list(records)), self.store.create(header))
        try:
            for record in log.records:
                log.journal.append(record)
            if log.records:
                log.journal.save_listing(listing_of(header.id, log.history))
                log.journal.sync()
        except BaseException:
            self.discard(log)
            raise
        return log

    def fork(self, session_id: str) -> Log:
        records = self.store.read(session_id).records
        last = records[-1].id if records else 0
        return self.new_log([*records, Record(last + 1, last, round(time.time(), 3), Choice(archived=False))])

    def import_(self, document: bytes, source: str = "The document", cwd: Path | None = None) -> str:
        """Store an exported session under a new id, in `ask` mode and without its additional folders."""
        records = [_without_grants(record, cwd) for record in from_json(document, source).records]
        if not history_of(records).roots:
            raise UsageError(f"Cannot import {source}: it names no folder, so it is not a whole session.")
        log = self.new_log(records)
        log.close()
        return log.header.id

    def discard(self, log: Log) -> None:
        log.journal.close()
        self.store.delete(log.header.id)

    def update(self, session_id: str, choice: Choice) -> None:
        log = Log(*self.store.open(session_id))
        try:
            log.append(choice)
            log.save()
            log.journal.sync()
        finally:
            log.close()

    def listings(
        self, cwd: str | Path | None = None, cursor: str | None = None, archived: bool | None = False
    ) -> Iterator[Listing]:
        """The latest come first, and empty ones are left out. With `archived` None, archived ones are listed too."""
        folder = cwd and os.path.realpath(cwd)
        for listing in self.store.listings(_parse_cursor(cursor) if cursor else None):
            if (
                folder in (None, listing.roots[0])
                and archived in (None, listing.archived)
                and not self._is_empty(listing)
            ):
                yield listing

    def folder_of(self, session_id: str) -> Path | None:
        """None if the session's folder is no longer there."""
        roots = history_of(self.store.read(session_id).records).roots
        return Path(roots[0]) if roots and os.path.isdir(roots[0]) else None

    def latest(self, cwd: Path) -> str:
        """The id of the folder's latest session that has a title. Editors open others, which are never used."""
        here = (it for it in self.store.listings() if it.roots[0] == str(cwd) and it.title and not it.archived)
        if found := next(here, None):
            return found.id
        raise UsageError(f"There is no session to continue in {cwd}. `galley sessions list` shows all of them.")

    def page(
        self, cwd: str | Path | None = None, cursor: str | None = None, archived: bool | None = False
    ) -> tuple[list[Listing], str | None]:
        """One page of `listings`, and the cursor of the next page if there is one."""
        found = list(islice(self.listings(cwd, cursor, archived), PAGE + 1))
        return found[:PAGE], f"{found[PAGE - 1].updated}:{found[PAGE - 1].id}" if found[PAGE:] else None

    def _is_empty(self, listing: Listing) -> bool:
        """Whether it has had neither a prompt nor a title. Most prompts give a title, so few logs are read."""
        if listing.title:
            return False
        try:
            stored = self.store.read(listing.id)
        except GalleyError:
            return False
        return not (stored.damage or any(map(_is_prompt, stored.records)))


def _is_prompt(record: Record) -> bool:
    return isinstance(entry := record.entry, Prompt) or (isinstance(entry, Aside) and entry.kind == "command")


def _without_grants(record: Record, cwd: Path | None) -> Record:
    """Every Choice is rewritten. One more Choice at the end would not do, since damage to the file could remove it."""
    if not isinstance(choice := record.entry, Choice):
        return record
    roots = (str(cwd or choice.roots[0]),) if choice.roots else None
    return replace(record, entry=replace(choice, mode=choice.mode and "ask", roots=roots, archived=None))


def _parse_cursor(cursor: str) -> tuple[int, str]:
    updated, _, session_id = cursor.partition(":")
    if not (updated.isdecimal() and len(updated) < 30 and session_id):
        raise UsageError("That cursor is not one that Galley gave. List again from the start.")
    return int(updated), session_id
