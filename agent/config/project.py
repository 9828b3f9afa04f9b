"""A project's own .galley folder. None of it applies until the user has trusted exactly this content."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import UsageError
from .decisions import ProjectDecisions
from .places import config_file

FOLDER = ".galley"
MAX_FILES = 1000
MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Project:
    """The files are read once, so that what is used is what was checked."""

    root: Path
    files: dict[str, bytes] = field(default_factory=dict[str, bytes])  # by their path below .galley

    @classmethod
    def find(cls, cwd: Path) -> "Project":
        """The nearest .galley, from `cwd` up to the top of its repository."""
        for folder in reversed(folders_to(cwd)):
            if (folder / FOLDER).is_dir() and (folder / FOLDER).resolve() != config_file().parent.resolve():
                return cls(folder, _read(folder / FOLDER))
        return cls(cwd)

    @property
    def digest(self) -> str:
        listing = [(name, hashlib.sha256(data).hexdigest()) for name, data in sorted(self.files.items())]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    def is_trusted(self, data: Path) -> bool:
        decisions = ProjectDecisions(data, self.root).read()
        return decisions is not None and decisions.trusted == self.digest


def folders_to(cwd: Path) -> list[Path]:
    """From the top of the repository down to `cwd`. Outside a repository, only `cwd`."""
    folders = [cwd, *cwd.parents]
    top = next((depth for depth, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return folders[top::-1]


def _read(folder: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    room = MAX_BYTES
    try:
        for count, path in enumerate(folder.rglob("*")):
            if path.is_file() and path.name != ".DS_Store":
                with path.open("rb") as file:
                    data = files[path.relative_to(folder).as_posix()] = file.read(room + 1)
                room -= len(data)
            if count >= MAX_FILES or room < 0:
                raise UsageError(f"{folder} is over the limit of {MAX_FILES} files or {MAX_BYTES >> 20} MB.")
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return files
