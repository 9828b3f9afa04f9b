"""Recognises the files that the user's own git has checked out while a command ran.

The reflog tells of them, and no command can write to it. A sandboxed git can switch and merge too, but the user is
asked before that brings a protected file.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ....tools.durable import is_folder
from ....tools.programs import query_git
from ....tools.repository import Repository, has_blob_id

LOG_TAIL_BYTES = 64_000
MAX_MOVES = 20  # Of HEAD. Only the latest are looked at.
# The first entry of a new worktree has no message.
MOVE = re.compile(
    rb"^(\w+) (\w+) [^\t\n]*> (\d+) [-+]\d+(?:\t(?:checkout:|merge |pull|rebase)[^\n]*|\t?)$", re.MULTILINE
)


def own_repository(path: Path, repositories: Sequence[Repository]) -> Repository | None:
    """The repository that the path is in, if that is one of these or a worktree of one."""
    found = Repository.around(path.parent)
    is_own = found and any(
        found == it or (found.common == it.common and found.is_linked_worktree) for it in repositories
    )
    return found if is_own else None


def is_checking_out(repository: Repository) -> bool:
    return os.path.lexists(repository.git_dir / "index.lock")


def was_checked_out(path: Path, repository: Repository, since: float) -> bool:
    """Whether each file at or below the path is exactly as a move of HEAD has brought it."""
    files = [it for it in path.rglob("*") if not is_folder(it)] if is_folder(path) else [path]
    brought: dict[Path, set[str]] = {}
    for old, new in _moves(repository, since):
        for file, blob in _added(repository, old, new, path):
            brought.setdefault(file, set()).add(blob)
    return bool(files) and all(_is_one_of(file, brought.get(file, set())) for file in files)


def _moves(repository: Repository, since: float) -> list[tuple[str, str]]:
    with suppress(OSError), (repository.git_dir / "logs/HEAD").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        moves = [(old.decode(), new.decode()) for old, new, time in MOVE.findall(log.read()) if int(time) >= int(since)]
        return moves[-MAX_MOVES:]
    return []


def _added(repository: Repository, old: str, new: str, below: Path) -> Iterator[tuple[Path, str]]:
    def git(*arguments: str) -> bytes:
        return query_git(repository.git_dir, repository.top, "--literal-pathspecs", *arguments)

    old = old if old.strip("0") else git("hash-object", "-t", "tree", os.devnull).decode().strip()
    rows = git("diff-tree", "-r", "-z", "--no-renames", old, new, "--", str(below.relative_to(repository.top)))
    for blob, name in re.findall(rb":\d+ 100\d+ \w+ (\w+) \w\0([^\0]*)\0", rows):
        yield repository.top / os.fsdecode(name), blob.decode()


def _is_one_of(file: Path, blobs: set[str]) -> bool:
    """Another name for the file would let a later command change it."""
    return any(has_blob_id(file, blob) for blob in blobs) and file.stat().st_nlink == 1
