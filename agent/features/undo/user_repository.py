"""What the user's own repository ignores and tracks, and where its HEAD is. Nothing in it is changed or run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ....system.stamp import stamp_from
from ....tools.secrets import Secrets
from ....tools.work_tree import repository_top
from .git import Git, GitError, split


@dataclass(frozen=True)
class Head:
    commit: str
    branch: str | None  # None if HEAD is detached.


HeadMove = tuple[Head | None, Head | None]
"""Where HEAD was before and after. None means that there was no commit."""


@dataclass(frozen=True)
class _Layout:
    top: Path
    index: Path
    exclude_files: tuple[Path, ...]  # The user's global one, and the repository's `info/exclude`.


class UserRepository:
    """The repository that a root is in. Without one, each method returns an empty answer."""

    def __init__(self, root: Path, secrets: Secrets) -> None:
        self._root = root
        self._git = Git(root, secrets, {"core.fsmonitor": ""}, {"GIT_ALLOW_PROTOCOL": "none"})
        self._layouts: dict[Path, _Layout | None] = {}  # By the folder that has the `.git`.
        self._tracked: tuple[object, frozenset[str]] = None, frozenset()

    async def head(self) -> Head | None:
        """None if there is no commit yet."""
        with suppress(GitError):
            if await self._layout():
                commit, name = (await self._git.line("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")).split("\n")
                return Head(commit, None if name == "HEAD" else name.removeprefix("refs/heads/"))
        return None

    async def is_intact(self, head: Head) -> bool:
        """Whether its branch, if it has one, still points at its commit."""
        with suppress(GitError):
            return not head.branch or await self._git.line("rev-parse", f"refs/heads/{head.branch}") == head.commit
        return False

    async def outer_ignore_rules(self) -> list[str]:
        """The ignore rules from outside the root, rewritten to be relative to it. A later rule beats an earlier one."""
        if not (layout := await self._layout()):
            return []
        above = [folder for folder in reversed(self._root.parents) if folder.is_relative_to(layout.top)]
        files = [*((file, layout.top) for file in layout.exclude_files), *((it / ".gitignore", it) for it in above)]
        return [rule for file, folder in files for rule in _rules(file, self._root.relative_to(folder).parts)]

    async def tracked_though_ignored(self, refresh: bool = False) -> frozenset[str]:
        """The answer is reused until the index changes. Pass `refresh` if the ignore rules may have changed."""
        with suppress(GitError, FileNotFoundError):
            if layout := await self._layout():
                version = stamp_from(layout.index.stat())
                if refresh or version != self._tracked[0]:
                    names = await self._git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
                    self._tracked = version, frozenset(split(names))
                return self._tracked[1]
        return frozenset()

    async def _layout(self) -> _Layout | None:
        if not (top := repository_top(self._root)):
            return None
        if top not in self._layouts:
            self._layouts[top] = await self._read_layout(top)
        return self._layouts[top]

    async def _read_layout(self, top: Path) -> _Layout | None:
        try:
            paths = await self._git.line("rev-parse", "--git-path", "index", "--git-path", "info/exclude")
            # A repository that ignores the whole root, such as one of dotfiles in the home folder, is not its own.
            if top != self._root and await self._git("check-ignore", "--no-index", ".", may_find_nothing=True):
                return None
            configured = await self._git.line("config", "--type=path", "core.excludesFile", may_find_nothing=True)
            index, excludes = (self._root / path for path in paths.split("\n"))
        except (GitError, ValueError):
            return None
        default = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
        return _Layout(top, index, (top / (configured or default), excludes))


def _rules(file: Path, root: Sequence[str]) -> Iterator[str]:
    """The rules of an ignore file, as they apply to the folder that is at `root` below the file's own."""
    with suppress(OSError):
        text = os.fsdecode(file.read_bytes()).removeprefix("\ufeff") if file.is_file() else ""
        for line in text.replace("\r\n", "\n").split("\n"):
            negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
            if "/" not in pattern.rstrip("/ ") or line.startswith("#"):  # It applies at any depth, or is a comment.
                yield line
            else:
                yield from (f"{negation}/{rest}" for rest in _below(pattern.removeprefix("/").split("/"), root))


def _below(pattern: Sequence[str], root: Sequence[str]) -> Iterator[str]:
    """What remains of the pattern, in each way that its first parts can match the parts of `root`."""
    if not any(pattern):
        return
    if not root:
        yield "/".join(pattern)
    elif pattern[0] == "**":
        yield from _below(pattern, root[1:])
        yield from _below(pattern[1:], root)
    elif fnmatchcase(root[0], pattern[0]):
        yield from _below(pattern[1:], root[1:])
