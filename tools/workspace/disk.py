"""Reads and writes local files. A read never hangs on a pipe or device, and a failed write keeps the old content."""

import errno
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ..in_use import when_free
from ..spelling import fold, real_path, spell_resolved
from ..syncing import sync
from .base import ChangedError, Snapshot, Version, version_of
from .memory import LARGE_BYTES, free_large_blocks_at_once

MAX_FILE_BYTES = 64 * 2**20

# Held from checking a file's version to replacing it, so that no other session of this process can write in between.
_write_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class SpareFiles:
    """The files that one write may make, and removes again unless it is killed. Their names are random."""

    temp: Path
    backup: Path

    @classmethod
    def choose(cls, path: Path) -> "SpareFiles":
        folder_is_read_only = os.path.exists(path) and not os.access(path.parent, os.W_OK)  # noqa: PTH110
        folder = Path(tempfile.gettempdir()) if folder_is_read_only else path.parent
        name = f".galley-{os.urandom(6).hex()}"
        return cls(folder / f"{name}.tmp", folder / f".{path.name[:50]}{name}.backup")


def read(path: Path, is_resolved: bool = False) -> Snapshot:
    """With `is_resolved`, a link that has appeared in the path since it was resolved is not followed."""
    # Checked before the file is opened, since opening a device can itself do something.
    _require_regular_file(path, path.stat())
    with when_free(path, lambda: open(path, "rb", opener=_open_without_blocking)) as file:
        _require_regular_file(path, status := os.fstat(file.fileno()))
        if is_resolved and not _was_opened_as(path, file.fileno()):
            raise ChangedError(f"{path} now leads elsewhere through a symbolic link. Read it again.")
        if status.st_size > LARGE_BYTES:
            free_large_blocks_at_once()
        # A read first takes memory for all that it asks for. The size may be too low, as it is for a file in /proc.
        data = file.read(min(status.st_size, MAX_FILE_BYTES) + 1) or b""
        if len(data) > status.st_size:
            data += file.read(MAX_FILE_BYTES + 1 - len(data)) or b""
    _require_size_limit(path, len(data))
    return Snapshot(data, version_of(data), status.st_mode & 0o777)


def write(
    path: Path, data: bytes, expected: Version | None, mode: int | None = None, spare: SpareFiles | None = None
) -> Version:
    """Replace the file if it is at the version `expected`. If that is None, create the file and its folders.

    The content is synced. To sync the folder is left to the caller, who can do that once for many writes.
    """
    _require_size_limit(path, len(data))
    spare = spare or SpareFiles.choose(path)
    if expected is None:
        _create(path, data, mode, spare)
    elif not _replace_by_rename(path, data, expected, spare):
        _overwrite_in_place(path, data, expected, spare)
    return version_of(data)


def remove(path: Path, expected: Version) -> None:
    with _write_lock:
        _require_changeable(path, expected)
        when_free(path, path.unlink)


def _open_without_blocking(name: str, flags: int) -> int:
    return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))


def _create(path: Path, data: bytes, mode: int | None, spare: SpareFiles) -> None:
    _require_absent(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise NotADirectoryError(f"{error.filename} is a file, not a folder. Use another path.") from None
    with _temp_file(spare.temp, data, mode=0o666 if mode is None else 0o600) as temp, _write_lock:
        _require_absent(path)
        if mode is not None:
            temp.chmod(mode)
        when_free(path, lambda: temp.replace(path))


def _replace_by_rename(path: Path, data: bytes, expected: Version, spare: SpareFiles) -> bool:
    """Replace the file atomically. Returns False if a rename is impossible, or would lose links or metadata."""
    _require_changeable(path, expected)
    # Only on Linux does Python see the extended attributes and access lists that a copy would need.
    if sys.platform != "linux" or path.stat().st_nlink > 1 or spare.temp.parent != path.parent:
        return False
    try:
        with _temp_file(spare.temp, data, mode=0o600) as temp, _write_lock:
            _require_changeable(path, expected)
            _copy_metadata(path, temp)
            temp.replace(path)
    except OSError as error:
        # These mean that the folder is not writable, the metadata cannot be copied, or the file is a mount point.
        if error.errno in (errno.EACCES, errno.EROFS, errno.EPERM, errno.EINVAL, errno.ENOTSUP, errno.EBUSY):
            return False
        raise
    return True


def _overwrite_in_place(path: Path, data: bytes, expected: Version, spare: SpareFiles) -> None:
    """A backup of the old content is kept until the write has succeeded or has been rolled back."""
    old = _require_changeable(path, expected)
    with _temp_file(spare.temp, old, mode=0o600) as temp, _write_lock:
        _require_changeable(path, expected)
        with when_free(path, lambda: path.open("r+b", buffering=0)) as file:
            backup = when_free(temp, lambda: temp.replace(spare.backup))
            try:
                sync(backup.parent)  # A power cut must not find the file half written and the backup missing.
                _write_and_sync(file, data)
            except OSError as error:
                try:
                    _write_and_sync(file, old)
                except OSError:
                    raise OSError(f"Writing {path} failed ({error}). Its old content is in {backup}.") from error
                when_free(backup, backup.unlink)
                raise
            when_free(backup, backup.unlink)


@contextmanager
def _temp_file(path: Path, data: bytes, mode: int) -> Generator[Path]:
    """Yield a temporary file with `data` flushed to disk. It is removed afterwards unless it has been renamed."""
    try:
        with open(path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, mode)) as file:
            _write_and_sync(file, data)
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def _write_and_sync(file: BinaryIO, data: bytes) -> None:
    """Truncates last, so that a file keeps its space on a full disk and its old content can be put back."""
    file.seek(0)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.truncate()
    os.fsync(file.fileno())


def _copy_metadata(source: Path, target: Path) -> None:
    status = source.stat()
    if sys.platform == "linux":
        os.chown(target, status.st_uid, status.st_gid)
        wanted, inherited = _extended_attributes(source), _extended_attributes(target)
        for name in inherited.keys() - wanted.keys():
            os.removexattr(target, name)
        for name, value in wanted.items() - inherited.items():
            os.setxattr(target, name, value)
    target.chmod(stat.S_IMODE(status.st_mode))


def _extended_attributes(path: Path) -> dict[str, bytes]:
    return {name: os.getxattr(path, name) for name in os.listxattr(path)} if sys.platform == "linux" else {}


def _require_regular_file(path: Path, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(f"{path} is a folder, not a file.")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{path} is a device, a pipe or a socket. Only ordinary files can be read or changed.")
    _require_size_limit(path, status.st_size)


def _require_size_limit(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        problem = f"{path} is over the file size limit of {MAX_FILE_BYTES // 2**20} MiB."
        raise OSError(f"{problem} Use a part of it, or another program.")  # Both the user and the model read this.


def _require_absent(path: Path) -> None:
    _require_resolved(path)
    if path.exists():
        raise ChangedError(f"{path} has been created meanwhile, and was left alone. Read it first.")


def _require_changeable(path: Path, expected: Version) -> bytes:
    """Check that the file is writable and still at the version `expected`, and return its content."""
    _require_resolved(path)
    try:
        current = read(path)
    except FileNotFoundError:
        raise ChangedError(f"{path} has been removed meanwhile, and was not written again.") from None
    if current.version != expected:
        raise ChangedError(f"{path} has changed meanwhile, and was left alone. Read it again.")
    # The mode bits are checked too, because access() says that root may write to any file.
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(f"{path} is read-only, and was left alone. Ask the user whether it should change.")
    return current.data


def _was_opened_as(path: Path, descriptor: int) -> bool:
    """Linux tells where an open file is, so there a link cannot be put in and taken out again unnoticed."""
    try:
        opened = str(Path(f"/proc/self/fd/{descriptor}").readlink()).removesuffix(" (deleted)")
    except OSError:
        opened = str(real_path(path))
    return fold(opened) == fold(str(path).removesuffix(" (deleted)"))


def _require_resolved(path: Path) -> None:
    """Permission was given for the resolved path, so a link that has appeared in it since must not be followed."""
    if Path(spell_resolved(os.path.realpath(path), sys.platform)) != path:
        raise ChangedError(f"{path} now leads elsewhere through a symbolic link, and was left alone. Read it again.")
