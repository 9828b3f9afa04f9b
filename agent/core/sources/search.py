"""What a search for sources starts from, and what it reports besides those that it finds."""

from dataclasses import dataclass, field
from pathlib import Path

from ....tools.base import ToolError
from ....tools.secrets import Secrets
from ...config.project import Project, folders_from_repo_root
from ...config.user_files import left_out_message
from ...permissions.policy import Policy
from ..context import SessionContext


@dataclass(frozen=True)
class Search:
    folders: list[Path]  # From the top of the repository down to the cwd.
    project: Project
    policy: Policy
    secrets: Secrets
    session_id: str = ""

    @classmethod
    def of(cls, context: SessionContext) -> "Search":
        folders, policy = folders_from_repo_root(context.cwd), context.access.policy
        return cls(folders, context.config.project, policy, context.secrets, context.log.header.id)


@dataclass(frozen=True)
class LeftOut:
    name: str  # The name that its path gives it.
    path: Path
    error: ToolError | OSError


@dataclass
class Problems:
    limits: list[str] = field(default_factory=list[str])  # A sentence for each limit that was passed.
    left_out: list[LeftOut] = field(default_factory=list[LeftOut])

    def messages(self) -> list[str]:
        return [*self.limits, *(left_out_message(it.path, it.error) for it in self.left_out)]

    def take(self) -> list[str]:
        """The messages, which are then forgotten, so that the user is told only once."""
        messages, self.limits, self.left_out = self.messages(), [], []
        return messages
