"""Finds the models that `galley models pull` has downloaded.

The files of the model OWNER/REPOSITORY:QUANT are in OWNER/REPOSITORY/QUANT/VERSION/, under their names on the hub. That
folder is named VERSION.part until all of them are whole. It is the only record of the download.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PARTIAL = ".part"
VERSION = re.compile(r"[0-9a-f]{12}(\.part)?")
SHARD = re.compile(r"(?:-(?P<number>\d{5})-of-(?P<count>\d{5}))?\.gguf$", re.IGNORECASE)  # The end of a GGUF's name.


@dataclass(frozen=True)
class Download:
    name: str
    versions: list[Path]
    file: Path | None  # The file to give llama.cpp, or None if no version is whole.

    @property
    def size(self) -> int:
        total = 0
        for version in self.versions:
            with suppress(OSError):  # A running download renames its files and its folder.
                total += sum(path.stat().st_size for path in version.rglob("*") if path.is_file())
        return total


class DownloadedModels:
    def __init__(self, data: Path) -> None:
        self.folder = data / "models" / "gguf"

    def all(self) -> list[Download]:
        found: list[Download] = []
        for folder in sorted(self.folder.glob("*/*/*/")):
            with suppress(OSError):  # Another process may be removing it.
                if versions := versions_in(folder):
                    name = "{}/{}:{}".format(*folder.parts[-3:])
                    found.append(Download(name, versions, next(filter(None, map(first_file, versions)), None)))
        return found

    def named(self, name: str) -> list[Download]:
        """Those with this name, in any letter case. A name without a quantization stands for all of a repository."""
        return [it for it in self.all() if name.lower() in (it.name.lower(), it.name.lower().partition(":")[0])]

    def file(self, name: str) -> Path | None:
        return next((it.file for it in self.named(name) if it.file), None)


def versions_in(folder: Path) -> list[Path]:
    """The newest comes first."""
    versions = (it for it in folder.iterdir() if VERSION.fullmatch(it.name) and it.is_dir() and not it.is_symlink())
    return sorted(versions, key=lambda version: version.stat().st_mtime, reverse=True)


def first_file(version: Path) -> Path | None:
    """None unless the version is whole. Given the first file of a split model, llama.cpp finds the others."""
    files = sorted(filter(None, (SHARD.search(str(path)) for path in version.rglob("*"))), key=lambda it: it.string)
    is_whole = version.suffix != PARTIAL and files and len(files) == int(files[0]["count"] or 1)
    return Path(files[0].string) if is_whole else None
