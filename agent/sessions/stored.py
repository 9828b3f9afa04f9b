"""The stored sessions, whether or not they are open."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...tools.secrets import Secrets
from ...tools.spelling import is_stored_name_of, real_path
from ..base.errors import GalleyError, UnknownSessionError, UsageError
from ..base.text import shorten
from ..core.options import UNATTENDED
from ..log.entries import Aside, Choice, Entry, Header, Listing, Prompt, Record, StoredLog
from ..log.export import from_json
from ..log.files import FileStore
from ..log.log import Log, history_of, listing_of, memos

PAGE = 50
MAX_CANDIDATES = 10  # How many sessions the error about an ambiguous id names.


class StoredSessions:
    def __init__(self, data: Path, secrets: Secrets) -> None:
        """`data` is Galley's data folder. The keys in `secrets` are hidden in all that is written."""
        self.store = FileStore(data / "sessions", secrets.hide)

    def full_id(self, start: str) -> str:
        """The id of the only session whose id starts with this text, in any letter case."""
        ids = self.store.ids_starting_with(start.strip().lower()) if start.strip() else []
        if not ids:
            raise UnknownSessionError(start)
        if len(ids) == 1:
            return ids[0]
        rows = [f"  {session_id}  {self._title_of(session_id)}" for session_id in ids[:MAX_CANDIDATES]]
        rows += [f"  and {len(ids) - MAX_CANDIDATES} more"] if ids[MAX_CANDIDATES:] else []
        raise UsageError("\n".join([f'The ids of {len(ids)} sessions start with "{start}". Give more of one:', *rows]))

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
        return self.fork_of(self.store.read(session_id).records)

    def fork_of(self, records: Sequence[Record], *more: Entry) -> Log:
        """Create a log that has these records and then the entries `more`, and is not archived."""
        last, now = records[-1].id if records else 0, round(time.time(), 3)
        added = enumerate([Choice(archived=False), *more], last)
        return self.new_log([*records, *(Record(parent + 1, parent, now, entry) for parent, entry in added)])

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
        folder = real_path(cwd) if cwd else None
        for listing in self.store.listings(_parse_cursor(cursor) if cursor else None):
            if (
                (not folder or is_stored_name_of(listing.roots[0], folder))
                and archived in (None, listing.archived)
                and not self._is_empty(listing)
            ):
                yield listing

    def folder_of(self, session_id: str) -> Path | None:
        """None if the session's folder is no longer there."""
        roots = history_of(self.store.read(session_id).records).roots
        return Path(roots[0]) if roots and os.path.isdir(roots[0]) else None

    def latest(self, cwd: Path) -> str | None:
        """The id of the folder's latest session that has a title. Editors open others, which are never used."""
        in_use = (it for it in self.store.listings() if it.title and not it.archived)
        here = (it for it in in_use if is_stored_name_of(it.roots[0], cwd))
        return next((it.id for it in here if not self._is_unattended(it)), None)

    def page(
        self, cwd: str | Path | None = None, cursor: str | None = None, archived: bool | None = False
    ) -> tuple[list[Listing], str | None]:
        """One page of `listings`, and the cursor of the next page if there is one."""
        found = list(islice(self.listings(cwd, cursor, archived), PAGE + 1))
        return found[:PAGE], f"{found[PAGE - 1].updated}:{found[PAGE - 1].id}" if found[PAGE:] else None

    def _title_of(self, session_id: str) -> str:
        with suppress(GalleyError):
            return shorten(history_of(self.store.read(session_id).records).title or "(no title)")
        return "(cannot be read)"

    def _is_unattended(self, listing: Listing) -> bool:
        """Whether it is a run such as a schedule's, with which nobody has gone on."""
        try:
            records = self.store.read(listing.id).records
        except GalleyError:
            return False
        return any(True for _ in memos(records, UNATTENDED)) and sum(map(_is_prompt, records)) <= 1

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
