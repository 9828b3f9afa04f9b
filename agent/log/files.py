"""Stores each log as a file of JSON Lines, in a folder for the session that only the user can open."""

import json
import os
import re
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from pydantic_core import from_json

from ...tools.spelling import real_path
from ...tools.syncing import Unsynced, sync
from ..base import jsonl
from ..base.errors import GalleyError, SessionInUseError, StoreError, UnknownSessionError
from .entries import FORMAT_VERSION, Entry, Header, Listing, Record, StoredLog
from .log import history_of, listing_of

LOG, LISTING, LOCK = "log.jsonl", "listing.json", "lock"
BOM = b"\xef\xbb\xbf"
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ENTRY_CLASSES: dict[str, Any] = {cls.__dataclass_fields__["type"].default: cls for cls in get_args(Entry)}


class LogFile(NamedTuple):
    """What is known of a log without opening it."""

    updated: int  # in nanoseconds
    id: str
    size: int
    folder: str  # It is no Path, because making one takes as long as reading a file, and there may be thousands.


class FileStore:
    """Its methods raise a StoreError or an UnknownSessionError."""

    def __init__(self, folder: Path, hide_keys: Callable[[str], str]) -> None:
        self._folder = folder
        self._hide_keys = hide_keys

    def create(self, header: Header) -> "FileJournal":
        folder = self._folder / header.id
        with _saving(folder), ExitStack() as on_failure:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700)
            on_failure.callback(shutil.rmtree, folder, ignore_errors=True)
            journal = FileJournal(folder, self._hide_keys)
            on_failure.callback(journal.close)
            journal.append(header)
            on_failure.pop_all()
        return journal

    def open(self, session_id: str) -> tuple[StoredLog, "FileJournal"]:
        journal = FileJournal(self._folder_of(session_id), self._hide_keys)
        try:
            return self.read(session_id), journal
        except GalleyError:
            journal.close()
            raise

    def read(self, session_id: str) -> StoredLog:
        """Works even while another process has the session open."""
        path = self._folder_of(session_id) / LOG
        try:
            with path.open("rb") as lines:
                stored = read_log(lines, str(path))
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
        return replace(stored, header=replace(stored.header, id=session_id))

    def exists(self, session_id: str) -> bool:
        return bool(_SESSION_ID.fullmatch(session_id)) and (self._folder / session_id / LOG).is_file()

    def ids_starting_with(self, start: str) -> list[str]:
        with suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self._folder) if name.startswith(start) and self.exists(name))  # noqa: PTH208
        return []

    def delete(self, session_id: str) -> None:
        folder = self._folder_of(session_id)
        with _saving(folder):
            with _locked(folder):
                (folder / LOG).unlink()
            shutil.rmtree(folder)
            sync(self._folder)

    def logs(self) -> list[LogFile]:
        """Every session's log, the most recent first."""
        logs: list[LogFile] = []
        with suppress(FileNotFoundError), os.scandir(self._folder) as folders:
            for folder in folders:
                with suppress(OSError):
                    status = os.stat(f"{folder.path}/{LOG}")  # noqa: PTH116
                    logs.append(LogFile(status.st_mtime_ns, folder.name, status.st_size, folder.path))
        return sorted(logs, reverse=True)

    def listings(self, after: tuple[int, str] | None = None) -> Iterator[Listing]:
        """Yields the most recent first. To get the next page, pass the `(updated, id)` of the last listing seen."""
        for log in self.logs():
            if not after or (log.updated, log.id) < after:
                with suppress(GalleyError):  # One damaged session must not hide the others.
                    if (listing := self.listing(log)).roots:
                        yield listing

    def listing(self, log: LogFile) -> Listing:
        with suppress(OSError, ValueError, LookupError, TypeError):
            with open(f"{log.folder}/{LISTING}", "rb", buffering=0) as file:  # noqa: PTH123
                saved = json.loads(file.read().decode())
            roots, archived = tuple(saved["roots"]), saved["archived"]
            return Listing(log.id, roots, saved.get("title"), archived, log.updated, saved.get("project"))
        # The listing is missing or damaged, so derive it from the log.
        return replace(listing_of(log.id, history_of(self.read(log.id).records)), updated=log.updated)

    def _folder_of(self, session_id: str) -> Path:
        if not self.exists(session_id):
            raise UnknownSessionError(session_id)
        return self._folder / session_id


class FileJournal:
    def __init__(self, folder: Path, hide_keys: Callable[[str], str]) -> None:
        self.scratch = real_path(folder) / "output"
        self.hide_keys = hide_keys
        self._folder, self._path = folder, folder / LOG
        self._unsynced = Unsynced()
        self._unsynced.add(*self.scratch.parents)  # The session's folder may be new, and so may those above it.
        with _saving(folder), ExitStack() as held:
            held.enter_context(_locked(folder))
            self._file = held.enter_context(open(self._path, "a+b", buffering=0, opener=_open_private))
            self._file.seek(max(self._file.seek(0, os.SEEK_END) - 1, 0))
            self._torn = self._file.read(1) not in (b"", b"\n")  # A crash left the last line unfinished.
            self.close = held.pop_all().close

    def append(self, record: Header | Record) -> None:
        rest = memoryview(b"\n" * self._torn + self._line(record))
        with _saving(self._folder):
            end = self._file.seek(0, os.SEEK_END)
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError:
                self._file.truncate(end)  # The next record would be appended to the half line, and be unreadable.
                raise
        self._torn = False
        self._unsynced.add(self._path)

    def save_listing(self, listing: Listing) -> None:
        with _saving(self._folder), open(self._folder / LISTING, "wb", opener=_open_private) as file:
            file.write(self._line({name: getattr(listing, name) for name in ("roots", "title", "archived", "project")}))
        self._unsynced.add(self._folder / LISTING)

    def sync(self) -> None:
        with _saving(self._folder):
            self._unsynced.sync()

    def _line(self, value: object) -> bytes:
        return jsonl.to_line(self.hide_keys(jsonl.to_text(value)))


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _locked(folder: Path) -> Generator[None]:
    lock = FileLock(folder / LOCK, mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SessionInUseError(
            f"The session {folder.name} is open in another process. Close it there, or fork it."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _saving(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        advice = "Free some disk space, or set GALLEY_HOME to a folder that you can write to."
        raise StoreError(f"Cannot save the session to {path}: {error.strerror}. {advice}") from error


@cache
def _validator(cls: Any) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def _too_new_error(source: str) -> StoreError:
    return StoreError(f"{source} was written by a newer Galley, and has been left as it is. Upgrade to open it.")


def parse_header(value: Any, source: str) -> Header:
    """Raises a ValueError if the value is not a header."""
    match value:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise _too_new_error(source)
        case _:
            return _validator(Header).validate_python(value)


def parse_record(value: Any, after: int, source: str) -> Record:
    """Raises a ValueError if the value is not a record that can follow the one with the id `after`."""
    match value:
        case {"id": int(number), "parent": int(parent), "time": int(at) | float(at), "entry": {"type": str(kind)}}:
            if not (number > after and 0 <= parent < number):
                raise ValueError("its ids are out of order")
            if kind not in _ENTRY_CLASSES:
                raise _too_new_error(source)
            return Record(number, parent, at, _validator(_ENTRY_CLASSES[kind]).validate_python(value["entry"]))
        case _:
            raise ValueError("it is not a record")


def read_log(lines: Iterable[bytes], source: str) -> StoredLog:
    """A record that cannot be read is skipped, and reported in the result's `damage`."""
    rows = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    try:
        header = parse_header(from_json(next(rows)[1].removeprefix(BOM)), source)
    except (ValueError, StopIteration):
        raise StoreError(f"{source} is damaged: its first line is not a header. It has been left as it is.") from None
    records: list[Record] = []
    lost: list[int] = []
    skipped: list[int] = []
    for number, line in rows:
        last = records[-1].id if records else 0
        try:
            records.append(parse_record(from_json(line), last, source))
        except ValueError:
            skipped.append(number)
        else:
            # If no id is missing, the skipped lines were torn by a crash, and reported by the load that followed it.
            lost += skipped if records[-1].id > last + 1 else []
            skipped = []
    lost += skipped
    if not lost:
        return StoredLog(header, records)
    where = f"line {lost[0]}" + (f" and {len(lost) - 1} more" if lost[1:] else "")
    return StoredLog(header, records, f"{source} is torn or damaged at {where}. All the rest was read.")
