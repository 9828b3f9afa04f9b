"""A project's .galley folder, which applies only once the user trusts its exact content, and the user's decisions."""

import hashlib
import json
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...tools.repository import Repository
from ...tools.spelling import is_stored_name_of, real_path
from ...tools.work_tree import folders_up_to_top
from ..base.errors import UsageError
from .places import config_file, locked, replace_file
from .settings import RuleText

FOLDER = ".galley"
CLAUDE_FOLDER, MCP_FILE = ".claude", ".mcp.json"
OTHER_SETTINGS = (f"{CLAUDE_FOLDER}/settings.json", f"{CLAUDE_FOLDER}/settings.local.json", MCP_FILE)
MAX_FILES = 1000
MAX_BYTES = 16 << 20


class Decisions(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")

    version: Literal[1] = 1
    folder: str
    allow: list[RuleText] = []  # the rules of "always allow" answers
    deny: list[RuleText] = []
    trusted: str | None = None  # the digest of the .galley folder that the user has trusted
    trusted_files: dict[str, str] = {}  # the same for each of the OTHER_SETTINGS, which `trusted` never covers


class ProjectDecisions:
    """The file of one folder's `Decisions`. It is in Galley's data folder, where the project cannot change it."""

    def __init__(self, data: Path, folder: Path) -> None:
        self._folder = folder
        self.path = data / "projects" / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.json"

    def read(self) -> Decisions | None:
        try:
            return Decisions.model_validate(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return self._under_another_spelling()
        except (OSError, ValueError):
            raise UsageError(
                f"{self.path} holds your decisions about {self._folder}, but it cannot be read: it is damaged, or from "
                "a newer Galley. Repair the file, upgrade Galley, or delete the file to be asked again."
            ) from None

    @contextmanager
    def edit(self) -> Generator[Decisions]:
        with locked(self.path):
            decisions = self.read() or Decisions(folder=str(self._folder))
            yield decisions
            replace_file(self.path, json.dumps(decisions.model_dump(), indent=2) + "\n")

    def _under_another_spelling(self) -> Decisions | None:
        """On a disk that ignores case, the file may be named after the folder as a client once spelt it."""
        if not os.path.lexists(self._folder.parent / self._folder.name.swapcase()):
            return None
        for path in sorted(self.path.parent.glob("*.json")):
            with suppress(OSError, ValueError):
                decisions = Decisions.model_validate_json(path.read_bytes())
                if is_stored_name_of(decisions.folder, self._folder):
                    return decisions
        return None


@dataclass(frozen=True)
class Project:
    """The files are read once, so that they cannot change between the check for trust and their use."""

    root: Path
    files: dict[str, bytes] = field(default_factory=dict[str, bytes])  # by their path below .galley

    @classmethod
    def find(cls, cwd: Path) -> "Project":
        """Finds the nearest .galley, from `cwd` up to the top of its repository. Galley's own folder is skipped."""
        for folder in reversed(folders_from_repo_root(cwd)):
            if (folder / FOLDER).is_dir() and real_path(folder / FOLDER) != real_path(config_file().parent):
                return cls(folder, _read_files(folder / FOLDER))
        return cls(cwd)

    @property
    def digest(self) -> str:
        listing = [(name, hashlib.sha256(data).hexdigest()) for name, data in sorted(self.files.items())]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    def is_trusted(self, data: Path) -> bool:
        return bool(self.trusting(data))

    def trusting(self, data: Path) -> list[ProjectDecisions]:
        """The decisions that trust this content."""
        files = decisions_for(data, self.root)
        return [file for file in files if (decisions := file.read()) and decisions.trusted == self.digest]


def decisions_for(data: Path, folder: Path) -> list[ProjectDecisions]:
    """The folder's own decisions and, in a linked worktree, those of the main one."""
    folders = [folder]
    if (repository := Repository.around(folder)) and repository.is_linked_worktree:
        folders.append(repository.common.parent / folder.relative_to(repository.top))
    return [ProjectDecisions(data, it) for it in folders]


def find_other_settings(cwd: Path) -> list[tuple[Path, str]]:
    """Each file's folder and name, the nearest last. Those in the home folder are the user's, and not a project's."""
    home = real_path(Path.home())
    folders = (folder for folder in folders_from_repo_root(cwd) if folder != home)
    return [(folder, name) for folder in folders for name in OTHER_SETTINGS if os.path.isfile(folder / name)]  # noqa: PTH113


def folders_from_repo_root(cwd: Path) -> list[Path]:
    """Lists the folders from the top of the repository down to `cwd`. Outside a repository, it lists only `cwd`."""
    return folders_up_to_top(cwd)[::-1]


def _read_files(folder: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    bytes_left = MAX_BYTES
    try:
        for count, path in enumerate(folder.rglob("*")):
            if path.is_file() and path.name != ".DS_Store":
                with path.open("rb") as file:
                    data = files[path.relative_to(folder).as_posix()] = file.read(bytes_left + 1)
                bytes_left -= len(data)
            if count >= MAX_FILES or bytes_left < 0:
                raise UsageError(f"{folder} is over the limit of {MAX_FILES} files or {MAX_BYTES >> 20} MB.")
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return files
