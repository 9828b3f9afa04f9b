"""The scripts that a hook's command names. The model must not be able to change what a hook does by editing one."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ....tools.base import FileChange
from ....tools.spelling import real_path
from ....tools.workspace.base import version_of
from ....tools.workspace.sandbox.walk import UNSEARCHED
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW
from .versions import DiskVersions


def is_open_to_model(path: Path, policy: Policy) -> bool:
    """Whether the path is in the folders where some mode lets the model write without asking."""
    names = (path, real_path(path))
    return any(name.is_relative_to(it) for name in names for it in (*policy.rules.roots, *policy.sandbox_writable))


class Script:
    """A script as it was when the session was opened."""

    def __init__(self, path: Path, is_watched: bool) -> None:
        self.path, self.is_watched = path, is_watched
        self.edits_need_approval = False
        self._disk = DiskVersions()
        self._accepted = {self._disk.version(path)} if is_watched else set[str | None]()

    def has_changed(self) -> bool:
        """This blocks."""
        return self.is_watched and self._disk.version(self.path) not in self._accepted

    def accept(self, change: FileChange) -> None:
        """Take over an edit that the user has approved."""
        before, after = (None if data is None else version_of(data) for data in (change.before, change.after))
        if self.edits_need_approval and change.path == real_path(self.path) and before in self._accepted:
            self._accepted.add(after)


def protect(scripts: Iterable[Script], policy: Policy) -> None:
    """An ask rule makes the file tools ask in every mode, and makes the file read-only in the sandbox."""
    root = policy.rules.roots[0]
    for script in (it for it in scripts if it.is_watched and not _is_installed(it.path)):
        path = script.path
        name = f"./{path.relative_to(root).as_posix()}" if path.is_relative_to(root) else path.as_posix()
        with suppress(ValueError):  # No rule can hold this name. A change is still noticed before the hook runs.
            policy.rules.add("ask", [f"edit({name})"], root)
            script.edits_need_approval = policy.restriction("edit", real_path(path)) != ALLOW


def _is_installed(path: Path) -> bool:
    """A package manager must stay able to replace a program such as `.venv/bin/ruff`."""
    return not UNSEARCHED.isdisjoint(path.parts[-4:])
