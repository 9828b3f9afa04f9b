"""The sources that a request is about: the user's, and with a cwd also those of the project there."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.base import ToolError
from ....tools.paths import is_within
from ....tools.spelling import real_path
from ....tools.workspace import disk
from ...base.errors import UsageError, suggest
from ...config import user_files
from ...config.load import SessionConfig
from ...config.places import config_file
from ...config.project import FOLDER, Project, ProjectDecisions, folders_from_repo_root
from ...core.sources.search import Search
from ...permissions.policy import Policy
from ...permissions.rules import Rulebook
from ...sessions.backend import Backend
from .kinds import Kind, Listing, Source

UNTRUSTED = "the project is not trusted. To see why, and to trust it, send /trust or run `galley trust`"
LEADS_OUT = "it is reached through a link that leads out of the folders of its kind. Open it in an editor"


@dataclass(frozen=True)
class Scope:
    search: Search  # As a session would make it.
    project: Project | None  # As it is on the disk, trusted or not. None without a cwd.
    is_trusted: bool
    data: Path
    problem: str | None = None  # Why the project's .galley cannot be read.

    @classmethod
    def load(cls, backend: Backend, cwd: Path | None) -> "Scope":
        data = backend.data
        if not cwd:
            empty = data / "projects" / "none"  # No such folder exists, so only the user's sources are found.
            rules = SessionConfig(backend.settings(), Project(empty)).rulebook((empty,), None)
            return cls(Search([empty], Project(empty), _policy(rules, data), backend.known_keys()), None, False, data)
        config, folders = backend.config(cwd), folders_from_repo_root(cwd)
        rules = config.rulebook((cwd,), ProjectDecisions(data, cwd).read())
        search = Search(folders, config.project, _policy(rules, data), backend.known_keys(config.settings))
        try:
            project = Project.find(cwd)
        except UsageError as error:
            return cls(search, Project(cwd), False, data, str(error))
        if not (project.root / FOLDER).is_dir():
            project = Project(folders[0])  # A new one goes where a session in any folder of the repository finds it.
        return cls(search, project, project.is_trusted(data), data)

    def own_folder(self, kind: Kind) -> Path:
        """The only folder that is written."""
        return (self.project.root / FOLDER if self.project else config_file().parent) / kind.folder

    def listing(self, kind: Kind) -> Listing:
        found = kind.find(self.search)
        return replace(found, sources=sorted([*found.sources, *self._untrusted(kind)], key=lambda it: it.name))

    def find(self, kind: Kind, name: str) -> Source | None:
        """The source of this name, in any letter case. One that can be saved comes first, and then one that works."""
        sources, own = self.listing(kind).sources, self.own_folder(kind)
        named = (it for it in sources if it.name.casefold() == name.casefold())
        return min(named, key=lambda it: (not is_within(it.path, own), it.name != name, bool(it.error)), default=None)

    def require(self, kind: Kind, name: str) -> Source:
        if source := self.find(kind, name):
            return source
        names = [it.name for it in self.listing(kind).sources]
        raise UsageError(f'There is no {kind.name} "{name}". {suggest(name, names) if names else ""}'.strip())

    def read(self, kind: Kind, source: Source) -> str:
        real = os.path.realpath(source.path)
        try:
            if not self._stays_inside(kind, source.path):
                raise ToolError(LEADS_OUT)
            user_files.require_readable(self.search.policy, source.path, Path(real))
            return user_files.read_text(source.path, disk.read(Path(real), is_resolved=True).data)
        except (ToolError, OSError) as error:
            raise UsageError(f"{source.path} is not read: {user_files.reason_of(error)}.") from None

    def _untrusted(self, kind: Kind) -> list[Source]:
        """The files of a .galley that is not trusted. What one of its links leads to is not looked at."""
        if not self.project or self.is_trusted:
            return []
        top, own = self.project.root / FOLDER, self.own_folder(kind)
        outside = {top / name for name in self.project.files if not self._stays_inside(kind, top / name)}
        files = {name: b"" if top / name in outside else data for name, data in self.project.files.items()}
        found = kind.find(replace(self.search, project=Project(self.project.root, files))).sources
        sources = (it for it in found if is_within(it.path, own))
        return [replace(it, error=LEADS_OUT if it.path in outside else it.error or UNTRUSTED) for it in sources]

    def _stays_inside(self, kind: Kind, path: Path) -> bool:
        """One of the user's folders may itself be a link. A project's may not, since it may come from a stranger."""
        users = [config_file().parent / kind.folder, *(Path(os.path.expanduser(it)) for it in kind.shared_in_home)]
        if any(is_within(path, folder) for folder in users):
            folders = [real_path(it) for it in users]
        else:
            shared = (folder / name for folder in self.search.folders for name in kind.shared_in_project)
            folders = [self.own_folder(kind), *shared]
        return any(is_within(real_path(path), folder) for folder in folders)


def _policy(rules: Rulebook, data: Path) -> Policy:
    """Only its deny and ask rules for reading are used, so it needs no protected paths and no shell."""
    return Policy(rules, galley_paths=(), scratch=data, is_bash=False)
