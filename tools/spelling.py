"""One spelling for each file, so that a rule about a path covers the file however the path is written.

Only `real_path` and its callers look at the disk. The rest is pure, so the tests for all three systems run on each.
"""

import ntpath
import os
import posixpath
import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")

_DEVICE_NAME = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE | re.DOTALL)
_NOT_IN_WINDOWS_NAMES = re.compile(r'[\x00-\x1f<>"|]')  # Nor are * and ?, which a command's glob may hold.
_GIT_BASH_DRIVE = re.compile(r"^(?:/proc/cygdrive)?/([a-zA-Z])(?:/|\Z)")
_DEVICE_PREFIX = r"\\(?:\\[?.]|\?\?)\\"
_PREFIXED_DRIVE = re.compile(rf"^{_DEVICE_PREFIX}(?=[a-zA-Z]:\\)")
_PREFIXED_SHARE = re.compile(rf"^{_DEVICE_PREFIX}UNC\\", re.IGNORECASE)
_SHARED_DRIVE = re.compile(r"^\\\\(?:localhost|127\.0\.0\.1)\\([a-zA-Z])\$(?:\\|\Z)", re.IGNORECASE)
_DRIVE_OR_SHARE = re.compile(r"[a-zA-Z]:(?=\\)|\\\\[^\\?.][^\\]*\\[^\\]+")

# macOS shows these folders of its data volume at the top of the disk too, without a symbolic link.
_DATA_VOLUME = re.compile(
    r"^/System/Volumes/Data(?=/(Users|Applications|Library|Volumes|private|opt|usr/local)(/|\Z))", re.IGNORECASE
)
_MACOS_ALIAS = re.compile(r"^/\.(vol|file|nofollow|resolve)/|/\.\.namedfork/", re.IGNORECASE)


def fold(text: str) -> str:
    """A form in which two names are equal if some disk takes them for one, by their case or their Unicode form."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", _IGNORED_BY_HFS.sub("", text)).casefold())


def is_windows_device(name: str) -> bool:
    """Whether Windows opens a device for this name, as it does for `nul` and `con.txt` in any folder."""
    return bool(_DEVICE_NAME.fullmatch(name))


def is_allowed_on_windows(name: str) -> bool:
    """Git Bash can make `nul` and `notes.`, under which other programs open a device and the file `notes`."""
    return not (is_windows_device(name) or re.search(r"[:\\]|[. ]\Z", name))


def join(folder: Path, text: str, roots: Iterable[Path] = ()) -> Path:
    """The absolute path that a model, a command or a project's file means by `text`. No link is followed.

    Raises a ValueError, which says why, for a path that Galley does not open. One such is a network share that neither
    `folder` nor a root is on, because Windows would sign in to that machine at the first look at the path.
    """
    path = Path(spell(str(folder), text, sys.platform))
    if not is_on_known_share(path, (folder, *roots)):
        raise ValueError(f"it is on the network share {path.drive}, which holds none of the session's folders")
    return path


def join_for_bash(folder: Path, word: str) -> Path:
    """As `join`. Git Bash has a /tmp, a /usr and so on of its own, so a path in those raises a ValueError too."""
    if sys.platform == "win32" and re.match("/(?!/)", word) and not _GIT_BASH_DRIVE.match(word):
        raise ValueError("only bash knows where it leads")
    return join(folder, word)


def is_on_known_share(path: PurePath, folders: Iterable[PurePath]) -> bool:
    """Also true of a path that is on no network share."""
    return not path.drive.startswith("\\\\") or any(fold(path.drive) == fold(it.drive) for it in folders)


def spell(folder: str, text: str, system: str) -> str:
    """Join `text` to an absolute folder, as `system` would, which is a value of `sys.platform`."""
    if system == "win32":
        text = _without_prefix(_GIT_BASH_DRIVE.sub(r"\1:/", text).replace("/", "\\"))
        return _windows_spelling(ntpath.join(folder, text))
    path = posixpath.join(folder, text)
    if system == "darwin" and _MACOS_ALIAS.search(path):
        raise ValueError("it reaches a file by another way than its name")
    return path


def spell_resolved(path: str, system: str) -> str:
    """Take off what `os.path.realpath` leaves of a folder's second name."""
    if system == "win32":
        return _without_prefix(path)
    return _DATA_VOLUME.sub("", path) if system == "darwin" else path


def real_path(path: str | os.PathLike[str]) -> Path:
    """The absolute path with every link followed, and each name that exists spelt as the disk has it."""
    real = spell_resolved(os.path.realpath(path), sys.platform)
    # On Windows, `realpath` has already put the disk's own name for a short one, or for one in another case.
    return Path(real if sys.platform == "win32" else _as_on_disk(real))


def is_stored_name_of(stored: str, folder: Path) -> bool:
    """Whether a stored path names this real folder. Format version 1 has a folder spelt as the client gave it."""
    return stored == str(folder) or (fold(stored) == fold(str(folder)) and real_path(stored) == folder)


def _without_prefix(path: str) -> str:
    return _SHARED_DRIVE.sub(r"\1:\\", _PREFIXED_SHARE.sub(r"\\\\", _PREFIXED_DRIVE.sub("", path)))


def _windows_spelling(path: str) -> str:
    if re.match(_DEVICE_PREFIX, path):
        raise ValueError("it names a device or a volume, and not a drive")
    if not (start := _DRIVE_OR_SHARE.match(path)):
        raise ValueError("it does not start at the top of a drive or a share, as C:/folder does")
    names: list[str] = []
    for name in path[start.end() :].split("\\"):
        if name == "..":  # Windows takes the name before it off the path, even if that is a link.
            del names[-1:]
        elif name not in ("", "."):
            names.append(_windows_name(name))
    drive = start[0].upper() if len(start[0]) == 2 else start[0]
    return f"{drive}\\" + "\\".join(names)


def _windows_name(written: str) -> str:
    name = written.rstrip(". ")  # Windows drops these.
    if ":" in name:
        raise ValueError("on Windows, a colon names a hidden stream of a file")
    if not name or _NOT_IN_WINDOWS_NAMES.search(name):
        raise ValueError(f"no file on Windows can be named {written!r}")
    if is_windows_device(name):
        raise ValueError(f"on Windows, {name!r} is the name of a device")
    return name


def _as_on_disk(path: str) -> str:
    """Linux too can have a disk that ignores case, such as a Windows drive in WSL."""
    folder = ""
    for name in path.split("/")[1:]:
        folder = f"{folder}/{_name_on_disk(f'{folder}/', name)}"
    return folder


def _name_on_disk(folder: str, name: str) -> str:
    """The folder is listed only if it answers to a second spelling of the name."""
    others = {name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))} - {name}
    if not any(os.access(folder + other, os.F_OK) for other in others):
        return name
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208
        if name not in names and os.path.lexists(folder + name):
            return next((it for it in names if fold(it) == fold(name)), name)
    return name
