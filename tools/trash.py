"""The trash, which keeps as plain files whatever Galley removes or overwrites without having been told to.

An entry is a folder, named after its id. It holds `entry.json`, and under `files/` the files of one project folder.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from . import durable
from .approved import ApprovedWrites
from .disk_names import DiskNames
from .durable import is_folder, is_free, remove_tree, require_real_folder, why_it_failed
from .syncing import sync

VERSION = 1
DAY = 24 * 3600
KEPT_DAYS = 30
MAX_GIB = 10


class TrashError(Exception):
    """The message is for the user."""


@dataclass(frozen=True)
class Entry:
    folder: Path
    root: Path  # The project folder that the files came from.
    cause: str  # What put them here, such as "undo".
    created: float
    expires: float

    @classmethod
    def load(cls, folder: Path) -> "Entry | None":
        """None if it is damaged or of a newer format. Such an entry is never removed."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads((folder / "entry.json").read_bytes())
            if stored["version"] == VERSION:
                times = float(stored["created"]), float(stored["expires"])
                return cls(folder, Path(stored["root"]), str(stored["cause"]), *times)
        return None

    def save(self) -> None:
        times = {"created": self.created, "expires": self.expires}
        stored = {"version": VERSION, "root": str(self.root), "cause": self.cause, **times}
        durable.write_whole(self.folder / "entry.json", json.dumps(stored).encode())

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def files(self) -> Path:
        return self.folder / "files"

    def names(self) -> list[Path]:
        """The files and symbolic links in it, relative to `root`."""
        files = (path for path in durable.files_below(self.files) if not fnmatchcase(path.name, durable.DRAFTS))
        return sorted(path.relative_to(self.files) for path in files)

    def place_for(self, path: Path) -> Path:
        return self.files / path.relative_to(self.root)


class Batch:
    """What one operation puts in the trash. It takes a further entry for another root, or for a name that is taken."""

    def __init__(self, trash: Path, cause: str, batch_id: str) -> None:
        self.id, self._trash, self._cause = batch_id, trash, cause
        self.entries = [*filter(None, map(Entry.load, sorted(trash.glob(f"{batch_id}*"))))]

    def take(self, root: Path, path: Path, now_at: Path | None = None) -> None:
        """Move the file or folder into the trash. Give `now_at` if it has been renamed from `path`."""
        durable.move(now_at or path, self._free_place(root, path))

    def copy(self, root: Path, path: Path) -> Path:
        """Copy the file into the trash, and return the copy."""
        durable.copy(path, place := self._free_place(root, path))
        return place

    def add(self, root: Path, path: Path, data: bytes) -> None:
        """Keep content that is not on the disk, such as an editor's unsaved text."""
        durable.write_whole(place := self._free_place(root, path), data)
        sync(place.parent)

    def copies_of(self, root: Path, path: Path) -> Iterator[Path]:
        places = (entry.place_for(path) for entry in self.entries if entry.root == root)
        return (place for place in places if os.path.lexists(place) and not is_folder(place))

    def _free_place(self, root: Path, path: Path) -> Path:
        entries = (entry for entry in self.entries if entry.root == root and is_free(entry.place_for(path)))
        place = (next(entries, None) or self._new_entry(root)).place_for(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def _new_entry(self, root: Path) -> Entry:
        self._trash.mkdir(mode=0o700, parents=True, exist_ok=True)
        name, now = f"{self.id}-{len(self.entries) + 1}" if self.entries else self.id, time.time()
        entry = Entry(self._trash.resolve() / name, root, self._cause, now, now + KEPT_DAYS * DAY)
        entry.folder.mkdir()
        entry.save()
        for folder in (entry.folder, self._trash):
            sync(folder)
        self.entries.append(entry)
        return entry


@dataclass
class Recovered:
    """The result of restoring an entry."""

    displaced: Batch  # The files that were in the way.
    restored: list[Path] = field(default_factory=list[Path])
    left: dict[Path, str] = field(default_factory=dict[Path, str])  # What is still in the entry, each with the reason.


class Trash:
    def __init__(self, data_folder: Path) -> None:
        self.folder = data_folder / "trash"
        self._approved = ApprovedWrites(data_folder)

    def batch(self, cause: str, batch_id: str | None = None) -> Batch:
        """A new batch, or with an id one that was begun before."""
        return Batch(self.folder, cause, batch_id or os.urandom(4).hex())

    def entries(self) -> list[Entry]:
        """The entries that hold anything, the newest first."""
        return [entry for entry in self._all_entries() if entry.names()]

    def find(self, start: str) -> Entry:
        """The entry with this id, or the only one whose id starts so."""
        found = [entry for entry in self._all_entries() if entry.id.startswith(start.lower()) and entry.names()]
        match [entry for entry in found if entry.id == start.lower()] or found:
            case [entry] if start:
                return entry
            case [_, _, *_] if start:
                raise TrashError(f"Several entries of the trash start so: {', '.join(it.id for it in found)}.")
            case _:
                raise TrashError(f'The trash has no entry "{start[:100]}".')

    def restore(self, entry: Entry) -> Recovered:
        """Move the entry's files back. A file that is in the way goes to the trash in its turn."""
        result = Recovered(self.batch("restore"))
        self._approved.announce(paths := [entry.root / name for name in entry.names()])
        disk = DiskNames(entry.root)
        for path in paths:
            try:
                require_real_folder(path)
                if is_folder(path):
                    path.rmdir()
                elif os.path.lexists(path):
                    result.displaced.take(entry.root, disk.of_path(path))
                durable.move(entry.place_for(path), path)
                result.restored.append(path)
            except OSError as error:
                result.left[path] = why_it_failed(error)
        if not result.left:
            remove_tree(entry.folder, ignore_errors=True)
        return result

    def remove_expired(self) -> None:
        for entry in self._all_entries():
            if entry.expires < time.time():
                remove_tree(entry.files, ignore_errors=True)
                if not entry.files.exists():  # `entry.json` goes last, so that a later call finishes a killed one.
                    remove_tree(entry.folder, ignore_errors=True)

    def check_size(self) -> str | None:
        """Give the oldest entries past the size limit one more day. Returns a warning, which the user must be shown."""
        total, leaving = 0, list[str]()
        for entry in self._all_entries():
            with suppress(OSError):
                if not (sizes := [(entry.files / name).lstat().st_size for name in entry.names()]):
                    continue
                total += sum(sizes)
                expires = entry.created + KEPT_DAYS * DAY  # An entry gets its full time back if there is room again.
                if total > MAX_GIB * 2**30:
                    expires = min(entry.expires, time.time() + DAY)
                    leaving.append(entry.id)
                if expires != entry.expires:
                    replace(entry, expires=expires).save()
        if not leaving:
            return None
        warning = f"The trash is over {MAX_GIB} GiB, so these entries leave it within a day: {', '.join(leaving)}."
        return f"{warning} Restore or copy what you still need."

    def _all_entries(self) -> list[Entry]:
        return sorted(filter(None, map(Entry.load, self.folder.glob("*"))), key=lambda entry: -entry.created)
