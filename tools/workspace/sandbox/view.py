"""The disk as a sandboxed command sees it, so that the file tools can see the same."""

import errno
import os
import sys
from functools import cached_property
from pathlib import Path

from ...spelling import fold, real_path
from ..base import Confinement
from .layout import SCRATCH_PREFIX, TMP, PathAccess, Scratch, hidden_paths, is_in_any, needed_in_tmp

MAX_LINKS = 40  # in one path, as on Linux
OWN_MOUNTS = (Path("/proc"), Path("/dev"))  # A command has its own. Those of the machine show other processes.


class SandboxView:
    """On Linux, /tmp is the session's own. Only a folder in it that leads to a root or the like is the machine's."""

    def __init__(self, confinement: Confinement, scratch: Scratch) -> None:
        self._confinement, self._scratch = confinement, scratch

    def resolve(self, path: Path) -> Path:
        """Each link is followed by hand, since the system would lead one that names /tmp to the machine's own."""
        reached, pending, links = Path("/"), [*reversed(path.parts[1:])], 0
        while pending:
            name = pending.pop()
            step = reached.parent if name == ".." else reached / name
            if not os.path.islink(real := self._real(step)):  # noqa: PTH114
                reached = step
            elif (links := links + 1) > MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
            else:
                reached, pending = Path("/"), [*pending, *reversed((reached / real.readlink()).parts[1:])]
        return self._real(reached) if sys.platform == "linux" else real_path(reached)

    def name_of(self, real: Path) -> Path:
        return self._scratch.name_of(real)

    def is_private(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self._scratch.writable))

    def can_read(self, real: Path) -> bool:
        if self.is_private(real):
            return True
        if self._is_covered(real) and not is_in_any(real, self._shown_in_tmp):
            return False
        if sys.platform == "darwin" and fold(str(real)).startswith(f"{self._scratch.folder.parent}/{SCRATCH_PREFIX}"):
            return False  # It is another session's.
        return not is_in_any(Path(fold(str(real))), self._folded_hidden)

    def _real(self, path: Path) -> Path:
        is_private = self._is_covered(path) and Path(*path.parts[:3]) not in self._machines_in_tmp
        return self._scratch.slash_tmp / path.relative_to(TMP) if is_private else path

    def _is_covered(self, path: Path) -> bool:
        has_own_tmp = sys.platform == "linux" and not is_in_any(TMP, self._shown_in_tmp)
        return has_own_tmp and path.is_relative_to(TMP)

    @cached_property
    def _hidden(self) -> set[Path]:
        return {*hidden_paths(self._confinement), *OWN_MOUNTS, self._scratch.folder}

    @cached_property
    def _folded_hidden(self) -> set[Path]:
        """Where the disk ignores case, ~/.SSH is ~/.ssh."""
        return {Path(fold(str(path))) for path in self._hidden}

    @cached_property
    def _shown_in_tmp(self) -> set[Path]:
        named = dict.fromkeys([*self._confinement.roots, *self._confinement.writable], PathAccess.READ)
        return {*named, *needed_in_tmp(named)}

    @cached_property
    def _machines_in_tmp(self) -> set[Path]:
        mounted = (*self._shown_in_tmp, *filter(os.path.lexists, self._hidden))
        return {Path(*path.parts[:3]) for path in mounted if TMP in path.parents}
