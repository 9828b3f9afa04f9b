"""The paths that one call names. Where commands run in a sandbox, the file tools see the disk as those do."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ...tools.base import Access
from ...tools.paths import display_path, name_as_written, resolve
from ...tools.workspace.base import View, Workspace
from ..permissions.policy import SANDBOXED_MODES, Policy
from ..permissions.verdict import Mode


class CallPaths:
    def __init__(self, policy: Policy, workspace: Workspace, mode: Callable[[], Mode]) -> None:
        self._policy, self._workspace, self._mode = policy, workspace, mode
        self._cwd = policy.rules.roots[0]
        self._view: View | None = None  # Loaded once a path leads out of the roots.
        self._names: dict[str, list[Path]] = {}  # For each resolved path, the other names that it goes by.
        self._is_unasked = False  # Whether a path outside the roots is open only because the sandbox shows it.

    async def resolve(self, text: str, may_create: bool) -> Path:
        roots = self._policy.rules.roots
        path = resolve(self._cwd, text, roots)
        if not self._policy.rules.within_roots(path) and (confinement := self._policy.confinement(self._mode())):
            self._view = self._view or await self._workspace.sandbox_view(confinement)
        names = [name_as_written(self._cwd, text, roots)]
        if self._view and not self._policy.rules.within_roots(path):
            path = self._choose(self._view.resolve(self._cwd / os.path.expanduser(text)), path, may_create)
            names.append(self._view.name_of(path))
            self._is_unasked |= self._view.can_read(path)
        self._names.setdefault(str(path), []).extend(names)
        return path

    def other_names(self, target: str) -> Sequence[Path]:
        return self._names.get(target, ())

    def display(self, path: Path) -> str:
        return display_path(self._cwd, self._view.name_of(path) if self._view else path)

    def placed(self, access: Access, mode: Mode) -> Access:
        """The access, marked as inside the sandbox if it is to a file that the sandbox leaves open."""
        if self._view and mode in SANDBOXED_MODES and access.kind in ("read", "edit"):
            is_open = self._view.can_read if access.kind == "read" else self._view.is_private
            return replace(access, sandbox="inside" if is_open(Path(access.target)) else "outside")
        return access

    def is_hidden_from_search(self, path: Path) -> bool:
        """A search of the home folder that nobody was asked about must not enter ~/.ssh."""
        if not (self._view and self._is_unasked) or self._policy.rules.within_roots(path):
            return False
        return not self._view.can_read(path)

    def _choose(self, in_sandbox: Path, on_machine: Path, may_create: bool) -> Path:
        """They differ for a path in /tmp. A rule that allows edits in the machine's /tmp keeps meaning that one."""
        if os.path.lexists(in_sandbox):
            return in_sandbox
        if may_create:
            return on_machine if self._policy.rules.covering("allow", "edit", on_machine) else in_sandbox
        return on_machine if os.path.lexists(on_machine) else in_sandbox
