"""Moves new protected paths to the trash, and writes the report for the user."""

import os
import stat
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....tools.paths import display_path
from ....tools.secrets import Secrets
from ....tools.text import clip
from ....tools.trash import Batch, Trash
from ...base.text import code, escape_controls

MAX_NAMED = 5
MAX_CLOSED_DEPTH = 10  # Of closed folders inside one another. Each level takes a search.
MAX_COMMAND_SHOWN = 80  # Characters.


@dataclass
class Findings:
    new: list[Path] = field(default_factory=list[Path])
    closed: list[Path] = field(default_factory=list[Path])  # Folders that can no longer be searched.
    may_change: bool = False  # There is a new repository, which is harmless so far and is not read-only.
    error: str | None = None  # Why the search is incomplete.

    @property
    def has_any(self) -> bool:
        return bool(self.new or self.closed)


@dataclass(frozen=True)
class SetAside:
    trash: Trash
    roots: Sequence[Path]
    secrets: Secrets

    def run(self, look: Callable[[], Findings]) -> str | None:
        """Deal with what `look` finds. Returns a report for the user, if there is anything to say."""
        findings, opened = look(), dict[Path, str]()
        for _ in range(MAX_CLOSED_DEPTH):
            if not (closed := [folder for folder in findings.closed if folder not in opened]):
                break
            opened |= {folder: self._open(folder) for folder in closed}
            findings = look()
        sentences = self._move_all(findings.new) if findings.new else []
        sentences += [*opened.values()][:MAX_NAMED]
        if error := findings.error or (findings.closed and f"{self._name(findings.closed[0])} cannot be listed."):
            sentences.append(f"Galley could not search the whole project for new protected paths: {error}")
        return self._shown(" ".join(sentences)) or None

    def job_stopped(self, script: str) -> str:
        command = code(clip(" ".join(self.secrets.hide(script).split()), MAX_COMMAND_SHOWN))
        return self._shown(f"The background job {command} was stopped, because a protected path appeared while it ran.")

    def _move_all(self, paths: Sequence[Path]) -> list[str]:
        batch = self.trash.batch("the sandbox")
        problems = {path: self._move(path, batch) for path in paths}
        moved = [path for path, problem in problems.items() if not problem]
        return [*([self._moved(moved, batch)] if moved else []), *[*filter(None, problems.values())][:MAX_NAMED]]

    def _move(self, path: Path, batch: Batch) -> str | None:
        """Returns what went wrong, if anything did.

        A rename in place comes first. It needs no space, and no running job can lead it elsewhere with a link.
        """
        renamed = path.with_name(f".galley-set-aside-{os.urandom(4).hex()}")
        try:
            with _opened_for_writing(path.parent) as folder:
                os.rename(path.name, renamed.name, src_dir_fd=folder, dst_dir_fd=folder)
        except FileNotFoundError:
            return None  # The guard of another command was quicker.
        except OSError as error:
            return f"{self._name(path)} is protected and new, and could not be moved ({error}). Check it yourself."
        root = next((root for root in self.roots if root in path.parents), path.parent)
        try:
            with _opened_for_writing(path.parent):
                batch.take(root, path, now_at=renamed)
        except OSError as error:
            problem = f"is protected and new, and could not be put in the trash ({error.strerror or error})"
            return f"{self._name(path)} {problem}. It is now named {self._name(renamed)}."
        return None

    def _open(self, folder: Path) -> str:
        try:
            if os.path.realpath(folder) == str(folder):
                folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)
        except OSError as error:
            return f"{self._name(folder)} could not be searched for new protected paths ({error.strerror})."
        return f"{self._name(folder)} was made readable again, so that it could be searched for new protected paths."

    def _moved(self, paths: Sequence[Path], batch: Batch) -> str:
        names = ", ".join(map(self._name, paths[:MAX_NAMED]))
        names += f" and {len(paths) - MAX_NAMED:,} more" if len(paths) > MAX_NAMED else ""
        report = (
            f"A sandboxed command may not create a protected path, so Galley moved what is new to the trash: {names}."
        )
        ways = [f"`/trash restore {entry.id}`" for entry in batch.entries if entry.names()]
        return f"{report} If it is yours, {' and '.join(ways)} brings it back." if ways else report

    def _name(self, path: Path) -> str:
        return code(display_path(self.roots[0], path))

    def _shown(self, text: str) -> str:
        return escape_controls(self.secrets.hide(text))


@contextmanager
def _opened_for_writing(folder: Path) -> Generator[int]:
    """Open the folder without following any link. If a command has made it read-only, that is lifted meanwhile."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        status = os.fstat(descriptor)
        if os.path.realpath(folder) != str(folder) or not os.path.samestat(status, folder.lstat()):
            raise OSError("its folder is now a symbolic link")
        if status.st_mode & stat.S_IWUSR:
            yield descriptor
            return
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        try:
            yield descriptor
        finally:
            with suppress(OSError):
                os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    finally:
        os.close(descriptor)
