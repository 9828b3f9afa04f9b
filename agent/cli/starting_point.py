"""The flags that say in which folder a command works, and which session it continues."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...tools.spelling import real_path
from ..base.errors import UsageError
from ..config.load import Layer
from ..core.options import existing_folder
from .flags import SessionFlags, absolute_folder, new_backend, stored_sessions
from .terminal.streams import print_err
from .worktree import Worktree


@dataclass(frozen=True)
class StartingPoint:
    """Finding one changes nothing. So call `enter` last, and a mistake in another flag leaves no worktree behind."""

    folder: Path  # The folder that the user has named. With a worktree, the work is done in its counterpart there.
    resume: str | None = None  # The id of the stored session to continue.
    fork: bool = False
    worktree: Worktree | None = None

    def enter(self, settings: Layer) -> Path:
        """Returns the folder to work in. A worktree is created if it is new, and the user is told where it is."""
        if not self.worktree:
            return self.folder
        models = new_backend(settings).models(self.folder)
        if model := models.default():
            models.describe(model)  # This raises for a mistyped provider.
        for notice in self.worktree.prepare():
            print_err(notice)
        return self.worktree.make_folder(self.folder)

    def copies_of(self, files: Iterable[Path]) -> list[Path]:
        """The worktree's own copy of a file is attached, since the model would otherwise try to change the original."""
        return [copy if (copy := self.counterpart(path)).exists() else path for path in files]

    def counterpart(self, path: Path) -> Path:
        """Where a path of the checkout is in the worktree, if there is one. Any other path is returned as it is."""
        return (self.worktree and self.worktree.counterpart(real_path(path))) or path


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StartFlags(SessionFlags):
    cwd: Annotated[Path | None, Parameter(help="The project's folder, if not the current one.")] = None
    latest: Annotated[bool, Parameter(name=("--continue", "-c"), help="Continue this folder's last session.")] = False
    session: Annotated[str | None, Parameter(help="Continue the session that has this id, or start of an id.")] = None
    fork: Annotated[bool, Parameter(help="With --continue or --session: continue in a copy of the session.")] = False
    worktree: Annotated[str | None, Parameter(help="Work in a git worktree, on a new branch of this name.")] = None

    def starting_point(self, may_fork: bool = False) -> StartingPoint:
        """With `may_fork`, the session to copy is chosen later."""
        if self.session is not None and self.latest:
            raise UsageError("Give either --continue or --session, not both.")
        if self.session is not None:
            return self._with_session(stored_sessions().full_id(self.session))
        if self.latest:
            return self._with_latest(absolute_folder(self.cwd))
        if self.fork and not may_fork:
            raise UsageError("--fork needs a session to copy. Add --continue, or --session ID.")
        return StartingPoint(folder := absolute_folder(self.cwd), worktree=self._worktree_for(folder))

    def _with_session(self, session_id: str) -> StartingPoint:
        """The session's own folder is the default."""
        own = stored_sessions().folder_of(session_id)
        folder = own if own and not self.cwd else absolute_folder(self.cwd)
        worktree = self._worktree_for(folder)
        if own and worktree and own != worktree.counterpart(folder) and not self.fork:
            raise UsageError(f"This session belongs to {own}. Add --fork, to continue a copy of it in the worktree.")
        return StartingPoint(folder, session_id, self.fork, worktree)

    def _with_latest(self, folder: Path) -> StartingPoint:
        """If a worktree has no session yet, the last one of the folder itself can be forked into it."""
        stored, worktree = stored_sessions(), self._worktree_for(folder)
        working_folder = (worktree and worktree.counterpart(folder)) or folder
        if session_id := stored.latest(working_folder) or (self.fork and stored.latest(folder)):
            return StartingPoint(folder, session_id, self.fork, worktree)
        advice = "`galley sessions list` shows all of them."
        if stored.latest(folder):
            advice = f"Add --fork, to continue a copy of the last session of {folder} there."
        raise UsageError(f"There is no session to continue in {working_folder}. {advice}")

    def _worktree_for(self, folder: Path) -> Worktree | None:
        return None if self.worktree is None else Worktree.named(self.worktree, existing_folder("--cwd", folder))
