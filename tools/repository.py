"""Finds a git repository's folders, without running git."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .programs import query_git
from .spelling import real_path
from .workspace import disk


@dataclass(frozen=True)
class Repository:
    top: Path  # The top of the work tree.
    git_dir: Path
    common: Path  # The same as `git_dir`, except in a linked worktree.

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """The user's own repository that the folder is in."""
        for top in (folder, *folder.parents):
            with suppress(OSError, ValueError):
                git_dir = _follow(top / ".git", "gitdir: ") or (top / ".git").resolve()
                common = _follow(git_dir / "commondir") or git_dir
                if (git_dir / "HEAD").is_file():
                    return cls(top, git_dir, common) if git_dir.is_relative_to(common) and _is_ours(common) else None
        return None

    @property
    def is_linked_worktree(self) -> bool:
        """Whether the repository itself lists this work tree."""
        return self.git_dir != self.common and _follow(self.git_dir / "gitdir") == self.top / ".git"

    @property
    def options(self) -> list[str]:
        return [f"--git-dir={self.git_dir}", f"--work-tree={self.top}"]

    def query(self, folder: Path, *arguments: str) -> bytes:
        """As `query_git`, with git started in a folder of the work tree."""
        return query_git(self.git_dir, self.top, "-C", str(folder), f"--work-tree={self.top}", *arguments)


def content_id(data: bytes, algorithm: str = "sha1") -> str:
    """The id that git gives a file with this content."""
    digest = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def has_blob_id(path: Path, blob: str) -> bool:
    """Whether git would give the file's content this id. No link is followed."""
    with suppress(OSError):
        if os.path.realpath(path) == str(path):
            return content_id(disk.read(path).data, "sha1" if len(blob) == 40 else "sha256") == blob
    return False


def _is_ours(folder: Path) -> bool:
    return os.name == "nt" or folder.stat().st_uid == os.getuid()


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    """The folder that a file such as `commondir` names. None if there is no such file."""
    if not pointer.is_file():
        return None
    text = os.fsdecode(disk.read(pointer).data).rstrip("\r\n").removeprefix(prefix)
    return real_path(pointer.parent / text)
