"""Gives installed packages files of their own, on Linux.

uv and pnpm install a package as hard links into their cache. A command that may write to the project could change the
user's cache through such a link.
"""

import os
import shutil
import stat
import threading
import uuid
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from .layout import Layout, PathAccess, access_at

ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})  # A folder with one of these is a Python environment.


@dataclass(frozen=True, slots=True)
class _Listing:
    version: tuple[int, int]  # the folder's inode and change time, one of which changes when it gets a new link
    subfolders: list[str]
    packages: Path | None  # the environment or the node_modules that the folder is, or lies in


class HardLinks:
    """Remembers the folders that it has dealt with, and lists only those again that have changed."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self._lock = threading.Lock()

    def replace_with_copies(self, roots: Iterable[Path], layout: Layout) -> dict[Path, OSError]:
        """Returns the folders of packages in which that failed. Those must be made read-only."""
        failures: dict[Path, OSError] = {}
        # A command that may write to the whole home folder can change the caches in any case.
        writable = [it for it in roots if access_at(it, layout) is PathAccess.WRITE and not _holds_home(it)]
        closed = {str(path) for path, access in layout.items() if access is not PathAccess.WRITE}
        pending: list[tuple[str, Path | None]] = [(str(root), None) for root in writable]
        with self._lock:
            while pending:
                folder, packages = pending.pop()
                try:
                    if folder not in closed:
                        listing = self._visit(folder, packages, closed)
                        pending += [(subfolder, listing.packages) for subfolder in listing.subfolders]
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    failures[packages or Path(folder)] = error
        return failures

    def _visit(self, folder: str, packages: Path | None, closed: set[str]) -> _Listing:
        status = os.lstat(folder)
        version, known = (status.st_ino, status.st_ctime_ns), self._listings.get(folder)
        if known and known.version == version and (known.packages or not packages):
            return known
        entries = list(os.scandir(folder))
        if folder.endswith("/node_modules") or any(entry.name in ENVIRONMENT_MARKERS for entry in entries):
            packages = packages or Path(folder)
        for entry in entries if packages else ():
            if entry.is_file(follow_symlinks=False) and entry.path not in closed:
                _copy_if_linked(entry)
        subfolders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        self._listings[folder] = _Listing(version, subfolders, packages)
        return self._listings[folder]


def _holds_home(root: Path) -> bool:
    return Path.home().resolve().is_relative_to(root)


def _copy_if_linked(entry: os.DirEntry[str]) -> None:
    with suppress(FileNotFoundError):
        status = entry.stat(follow_symlinks=False)
        # A command can change a file only if it may write to it, or owns it and so can chmod it.
        if status.st_nlink > 1 and (status.st_uid == os.getuid() or os.access(entry, os.W_OK)):
            _replace_with_copy(Path(entry), status)


def _replace_with_copy(path: Path, status: os.stat_result) -> None:
    """Works through descriptors, because a background job could swap the file or a folder above it for a link."""
    with ExitStack() as stack:
        folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, folder)
        opened = Path(f"/proc/self/fd/{folder}")
        source = stack.enter_context(open(opened / path.name, "rb", opener=_open_no_link))
        if opened.readlink() != path.parent or not os.path.samestat(os.fstat(source.fileno()), status):
            raise OSError(f"{path} changed while it was copied")
        spare = opened / f".galley-{uuid.uuid4().hex}"
        stack.callback(spare.unlink, missing_ok=True)
        with spare.open("xb") as copy:
            os.fchmod(copy.fileno(), stat.S_IMODE(status.st_mode) & 0o777)
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        spare.replace(opened / path.name)


def _open_no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
