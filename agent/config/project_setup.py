"""All the settings that a project brings: its .galley folder, and its files for other agents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.errors import UsageError
from .project import MCP_FILE, Project, ProjectDecisions, find_other_settings

if TYPE_CHECKING:
    from .other_agents.project_files import SettingsFile


@dataclass(frozen=True)
class ProjectSetup:
    """It is read once, so that the user trusts what they were shown."""

    project: Project
    others: Sequence[SettingsFile]
    problems: Sequence[str]  # A sentence for each file that cannot be used.
    lost_rules: Sequence[str] = ()  # Those of the `problems` that may have dropped a deny rule or a hook.

    @classmethod
    def find(cls, cwd: Path) -> ProjectSetup:
        """A stranger's repository must not keep Galley from starting, so a bad file only causes a warning."""
        try:
            project, problems = Project.find(cwd), []
        except UsageError as error:
            project, problems = Project(cwd), [f"{error} It is ignored."]
        if not (found := find_other_settings(cwd)):
            return cls(project, (), problems, problems)
        from .other_agents.project_files import read_files

        files, unreadable = read_files(found)
        with_rules = (problem for path, problem in unreadable.items() if path.name != MCP_FILE)
        return cls(project, files, [*problems, *unreadable.values()], [*problems, *with_rules])

    @property
    def warnings(self) -> list[str]:
        return [*self.problems, *filter(None, (file.warning for file in self.others))]

    @property
    def needs_trust(self) -> bool:
        return bool(self.project.files) or any(file.grants for file in self.others)

    def is_trusted(self, data: Path) -> bool:
        others = (file.trusting(data) for file in self.others if file.grants)
        return all(others) and (not self.project.files or self.project.is_trusted(data))

    def trust(self, data: Path) -> None:
        if self.project.files:
            with ProjectDecisions(data, self.project.root).edit() as decisions:
                decisions.trusted = self.project.digest
        for file in (it for it in self.others if it.grants):
            with ProjectDecisions(data, file.folder).edit() as decisions:
                decisions.trusted_files[file.name] = file.digest

    def revoke(self, data: Path) -> None:
        """In a linked worktree, this also takes back the main one's trust in the same content."""
        for stored in (ProjectDecisions(data, self.project.root), *self.project.trusting(data)):
            with stored.edit() as decisions:
                decisions.trusted = None
        for file in self.others:
            for stored in (ProjectDecisions(data, file.folder), *file.trusting(data)):
                with stored.edit() as decisions:
                    decisions.trusted_files.pop(file.name, None)
