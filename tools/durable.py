"""Writes, copies and moves files so that a kill or a power cut leaves either the old content or the new."""

import errno
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from .disk_names import are_spellings, on_disk
from .in_use import IN_USE, retry_while_in_use
from .spelling import fold
from .syncing import sync

DRAFTS = f".galley-{'?' * 12}.tmp"  # A glob for the files that are being written, which a kill may leave behind.
JUNCTION = 0xA0000003  # The reparse tag of this kind of link to a folder, which Windows has beside symbolic links.
NO_PRIVILEGE = 1314  # Windows' code for a symbolic link that the user may not make.


def write_whole(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace the file atomically. Its name is sure to survive a power cut only once its folder is synced.

    The new file has `mode`, less the umask, from before any of its content is written.
    """
    with _replacing(path, path.with_name(f".galley-{os.urandom(6).hex()}.tmp")) as draft:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
        sync(draft)


def copy(source: Path, target: Path) -> None:
    """Copy a file with its permissions and times, or a symbolic link as a link."""
    # The draft's name depends only on the target, so a second try replaces the draft that a killed copy has left.
    name = hashlib.sha256(os.fsencode(target)).hexdigest()[:12]
    with _replacing(target, target.with_name(f".galley-{name}.tmp")) as draft:
        with suppress(FileNotFoundError):
            remove(draft)
        shutil.copyfile(source, draft, follow_symlinks=False)
        sync(draft)  # This comes first, because Windows does not sync a read-only file.
        shutil.copystat(source, draft, follow_symlinks=False)
    sync(target.parent)


def move(source: Path, target: Path) -> None:
    """Rename, creating the target's folders. Between file systems, the source is copied and then removed.

    If the disk takes both paths for one, each name in the path gets the target's spelling, that of a folder too.
    """
    if are_spellings(source, target):
        _respell(source, target)
        return
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, "Something else is there", str(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        retry_while_in_use(lambda: source.rename(target))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        if source.is_symlink() or not source.is_dir():
            copy(source, target)
            try:
                remove(source)
            except OSError:
                if os.path.lexists(source):
                    with suppress(OSError):
                        remove(target)
                raise
        else:
            shutil.copytree(source, target, symlinks=True, copy_function=lambda one, to: copy(Path(one), Path(to)))
            sync(*(Path(folder) for folder, _, _ in os.walk(target)), target.parent)
            remove_tree(source)


def remove(path: Path) -> None:
    """Remove a file or a link, even a read-only one."""
    with _writable(path):
        retry_while_in_use(path.unlink)


def remove_tree(folder: Path, ignore_errors: bool = False) -> None:
    """Remove a folder, even with read-only files in it, such as git's objects."""
    if sys.platform == "win32":
        for path in files_below(folder):
            with suppress(OSError):  # If that fails, `rmtree` says why.
                remove(path)
    shutil.rmtree(folder, ignore_errors)


def files_below(folder: Path) -> Generator[Path]:
    """All but the folders. No link is followed, whereas `os.walk` follows a junction."""
    for parent, folders, files in os.walk(folder):
        links = {name for name in folders if is_link(Path(parent, name))}
        folders[:] = [name for name in folders if name not in links]
        yield from (Path(parent, name) for name in (*files, *links))


def why_it_failed(error: OSError) -> str:
    """The reason for a user, without the path."""
    if getattr(error, "winerror", None) == NO_PRIVILEGE:
        return "Windows lets you make a symbolic link only in Developer Mode. Turn that on in its settings"
    if sys.platform == "win32" and error.errno == errno.EACCES:
        return f"it {IN_USE}"
    return error.strerror or str(error)


def is_link(path: Path) -> bool:
    """Whether it is a symbolic link or a junction."""
    with suppress(OSError):
        status = path.lstat()
        return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", None) == JUNCTION
    return False


def is_folder(path: Path) -> bool:
    """A link to a folder does not count."""
    return path.is_dir() and not is_link(path)


def is_behind_link(path: Path) -> bool:
    """Whether one of the path's folders is a symbolic link or a junction."""
    real, written = os.path.realpath(path.parent), str(path.parent)
    # On Windows, `realpath` also corrects the case of a name.
    return real != written and (fold(real) != fold(written) or any(map(is_link, path.parents)))


def require_real_folder(path: Path) -> None:
    if is_behind_link(path):
        raise OSError("its folder is now a symbolic link")


def is_free(path: Path) -> bool:
    """Whether a file can be put at the path with nothing replaced, and no symbolic link followed."""
    try:
        path.lstat()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not is_behind_link(path):
            # Windows reports a path that leads through a file as it does a missing one.
            return next((os.path.isdir(it) for it in path.parents if os.path.lexists(it)), False)
    return False


def _respell(source: Path, target: Path) -> None:
    present = on_disk(source)
    for old, new, now in zip(*([it, *it.parents] for it in (source, target, present)), strict=True):
        if new.name not in (old.name, now.name):
            _respell_name(now, now.with_name(new.name))


def _respell_name(path: Path, wanted: Path) -> None:
    retry_while_in_use(lambda: path.rename(wanted))
    if on_disk(wanted).name != wanted.name:  # Linux takes that for a rename to the same name, and does nothing.
        between = path.rename(path.with_name(f"{path.name[:50]}.renaming-{os.urandom(4).hex()}"))
        try:
            between.rename(wanted)
        except OSError:
            between.rename(path)
            raise


@contextmanager
def _writable(path: Path) -> Generator[None]:
    """Windows does not remove a read-only file."""
    if sys.platform != "win32" or is_link(path) or path.stat().st_mode & stat.S_IWRITE:
        yield
        return
    path.chmod(stat.S_IREAD | stat.S_IWRITE)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            path.chmod(stat.S_IREAD)


@contextmanager
def _replacing(path: Path, draft: Path) -> Generator[Path]:
    try:
        yield draft
        retry_while_in_use(lambda: draft.replace(path))
    finally:
        with suppress(OSError):
            remove(draft)
