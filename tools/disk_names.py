"""How the disk spells a path. Those of Windows and macOS find a file in any case, so that it exists says too little."""

import os
from contextlib import suppress
from pathlib import Path

from .spelling import fold


class DiskNames:
    """For many paths at one time: each folder is listed once, so make another after the disk has changed.

    Unlike `real_path`, it leaves a symbolic link in the path. A `WindowsPath` ignores case, so compare the results as
    text.
    """

    def __init__(self, root: Path) -> None:
        """Only the names below the root are looked at."""
        self._root = root
        self._listings: dict[str, set[str]] = {}
        self._folded: dict[str, dict[str, str]] = {}

    def of(self, name: str) -> str:
        """For a name below the root, with `/` between its parts. A part that does not exist stays as it is."""
        folder = ""
        for part in name.split("/"):
            folder += f"{self._entry(f'{self._root}/{folder}', part)}/"
        return folder[:-1]

    def of_path(self, path: Path) -> Path:
        return self._root / self.of(path.relative_to(self._root).as_posix())

    def has(self, name: str) -> bool:
        """Whether there is something of exactly this name."""
        return os.path.lexists(self._root / name) and self.of(name) == name

    def _entry(self, folder: str, name: str) -> str:
        if folder not in self._listings:
            self._listings[folder] = set()
            with suppress(OSError):
                self._listings[folder] = set(os.listdir(folder))  # noqa: PTH208
        if name in self._listings[folder] or not os.path.lexists(folder + name):
            return name
        if folder not in self._folded:
            self._folded[folder] = {fold(it): it for it in self._listings[folder]}
        return self._folded[folder].get(fold(name), name)


def on_disk(path: Path) -> Path:
    """The absolute path as the disk spells it."""
    return DiskNames(Path(path.anchor)).of_path(path)


def are_spellings(one: Path, other: Path) -> bool:
    """Whether two paths that are written differently are the name of one thing that exists. Hard links are not."""
    if str(one) == str(other) or fold(str(one)) != fold(str(other)):
        return False
    return os.path.lexists(one) and str(on_disk(one)) == str(on_disk(other))


def may_have_other_spellings(folder: Path, name: str) -> bool:
    """A quick test for a name that exists in the folder, which errs only towards True."""
    parent, slash, last = name.rpartition("/")
    if not last.isascii():
        return True
    return last != last.swapcase() and os.path.lexists(f"{folder}/{parent}{slash}{last.swapcase()}")
