"""The versions of files on the disk. A file is read again only if it has been touched."""

from pathlib import Path

from ....system.stamp import Stamp, stamp_from
from ....tools.workspace import disk


class DiskVersions:
    def __init__(self) -> None:
        self._known: dict[Path, tuple[Stamp, str]] = {}

    def version(self, path: Path) -> str | None:
        """None if there is no such file. If it cannot be read, its status stands for its version. This blocks."""
        try:
            stamp = stamp_from(path.stat())
        except (OSError, ValueError):
            return None
        if path not in self._known or self._known[path][0] != stamp:
            try:
                self._known[path] = stamp, disk.read(path.resolve()).version
            except OSError:
                self._known[path] = stamp, str(stamp)
        return self._known[path][1]
