"""Takes snapshots of a root, and lists the differences between two of them."""

import asyncio
import json
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.disk_names import DiskNames, may_have_other_spellings
from ....tools.durable import DRAFTS, is_behind_link
from ....tools.spelling import fold, is_allowed_on_windows
from .changes import Identity, State, mode_of
from .git import GitError, join, split
from .repository import SnapshotRepository
from .storage import CheckpointError, require_room
from .user_repository import Head, UserRepository

MAX_FILE_MIB = 10
MAX_NEW_GIB = 4  # Of the files that one snapshot adds.
MAX_NEW_FILES = 500_000
BATCH_FILES = 25_000  # Files that one git process adds. Progress is counted between two of them.
PACKED_FROM = 200  # This many new files go into one pack, which is much faster to write and sync than a file each.
PACKING_GIT = (2, 37)  # An older git would make a pack of each file.
USUAL_MODE = 0o100666 if sys.platform == "win32" else 0o100644

# Why something is left out.
IGNORED = "ignored"
HUGE = f"over {MAX_FILE_MIB} MiB"
UNREADABLE = "unreadable"
REPOSITORY = "a repository's own data"
MISNAMED = "under a name that Windows does not allow"

_UNREADABLE_FOLDER = re.compile(r"^warning: could not open directory '(.*?)/?': [^\n']*$", re.DOTALL | re.MULTILINE)


class TooLargeError(CheckpointError):
    """The root is past a limit, so there is no use in trying again."""


@dataclass(frozen=True)
class LeftOut:
    """A file or a folder that exists, but that a snapshot does not hold."""

    reason: str
    identity: Identity | None


@dataclass(frozen=True)
class TreeSnapshot:
    commit: str
    left_out: dict[str, LeftOut]
    mounts: tuple[str, ...] = ()  # The mount points below the root.
    head: Head | None = None  # That of the user's repository.

    def why_left_out(self, name: str) -> str | None:
        return next((self.left_out[it].reason for it in with_parents(name) if it in self.left_out), None)


@dataclass(frozen=True)
class Difference:
    name: str
    before: State | None
    after: State | None


def with_parents(name: str) -> Iterator[str]:
    """For "a/b/c", that name, "a/b" and "a"."""
    while name:
        yield name
        name = name.rpartition("/")[0]


class Snapshots:
    def __init__(
        self, repository: SnapshotRepository, user_repository: UserRepository, root: Path, private: Sequence[Path]
    ) -> None:
        """No snapshot holds the `private` paths, or the temporary files of Galley's own writes."""
        self._repository, self._git, self._user, self._root = repository, repository.git, user_repository, root
        inside = [path.relative_to(root).as_posix() for path in private if path.is_relative_to(root)]
        self._excluded = [f":(exclude,glob)**/{DRAFTS}", *(f":(exclude,literal){it}" for it in inside)]
        self.progress: tuple[int, int] | None = None  # While new files are added, how many are done, and of how many.

    async def take(self) -> TreeSnapshot:
        async with self._repository.writing():
            try:
                commit, left_out = await self._commit()
            except (GitError, FileNotFoundError, ValueError) as error:
                if not await self._repository.set_aside_if_damaged(thorough=True):
                    raise CheckpointError(str(error)) from error
                commit, left_out = await self._commit()
        identified = await asyncio.to_thread(self._identified, left_out)
        return TreeSnapshot(commit, identified, _mounts_below(self._root), await self._user.head())

    async def compare(self, before: TreeSnapshot, after: TreeSnapshot) -> list[Difference]:
        if before.commit == after.commit:
            return []
        options = ("-r", "-z", "--no-renames")
        try:
            fields = split(await self._repository.reading_git("diff-tree", *options, before.commit, after.commit))
            modes = self._repository.modes()
        except (GitError, ValueError) as error:
            self._repository.suspect_damage()
            raise CheckpointError("its snapshot is damaged") from error

        def state(name: str, git_mode: str, blob: str) -> State | None:
            mode, exact = USUAL_MODE if git_mode == "100644" else int(git_mode, 8), modes.get(name, 0)
            agrees = stat.S_IFMT(mode) == stat.S_IFMT(exact) and not (mode ^ exact) & stat.S_IXUSR
            return State(blob, exact if agrees else mode) if mode else None

        rows = zip((field[1:].split() for field in fields[::2]), fields[1::2], strict=True)
        return [Difference(name, state(name, row[0], row[2]), state(name, row[1], row[3])) for row, name in rows]

    def _identified(self, reasons: dict[str, str]) -> dict[str, LeftOut]:
        repositories = (f"{folder}.git" for folder in ("", *self._repository.nested_repositories()))
        reasons = reasons | dict.fromkeys(filter(DiskNames(self._root).has, repositories), REPOSITORY)
        return {
            name: LeftOut(reason, None if reason == MISNAMED else Identity.of(self._root / name))
            for name, reason in reasons.items()
        }

    async def _commit(self) -> tuple[str, dict[str, str]]:
        """Bring the index up to date, and commit it if it has changed. Also returns what was left out, and why."""
        rules = await self._user.outer_ignore_rules()
        await self._repository.store("info/exclude", os.fsencode("\n".join(rules)))
        rows, unreadable = await self._status()
        ignored = {name.rstrip("/") for code, name in rows if code == "!!"}
        indexed = {name for code, name in rows if code[0] not in "?!"}
        stale = {name for code, name in rows if code != "!!" and code[1] != " "}
        respelled = await self._old_spellings([name for code, name in rows if code == "??"])
        stale -= respelled

        tracked = await self._user.tracked_though_ignored()
        newly_ignored = await self._ignored_among((stale & indexed) - tracked)
        wrongly_ignored = {name for name in tracked if not ignored.isdisjoint(with_parents(name))}
        wanted, skipped = await asyncio.to_thread(self._examine, (stale | wrongly_ignored) - newly_ignored)

        if gone := ((stale & indexed) - wanted.keys()) | respelled:
            await self._git("update-index", "--force-remove", "-z", "--stdin", stdin=join(gone))
        if wanted:
            await self._add(wanted)
        commit = self._repository.head
        if wanted or indexed or gone or not commit:
            commit = await self._git.line("commit-tree", "-m", "Snapshot", await self._git.line("write-tree"))
        await self._repository.keep(commit)
        skipped |= dict.fromkeys((ignored - wanted.keys()) | newly_ignored, IGNORED)
        return commit, skipped | dict.fromkeys(unreadable, UNREADABLE)

    async def _status(self) -> tuple[list[tuple[str, str]], list[str]]:
        """The code and the name of each row of `git status`, and the folders that git could not read."""
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
        entered: set[str] = set()
        while True:
            output, warnings = await self._git.with_warnings("status", *options, "--", *self._excluded)
            rows = [(row[:2], row[3:]) for row in split(output)]
            if not (nested := {name for code, name in rows if code == "??" and name.endswith("/")} - entered):
                return rows, _UNREADABLE_FOLDER.findall(warnings)
            # Git looks into a nested repository only if the index has an entry inside it. So a placeholder is added,
            # which the next status reports as deleted, and which is then removed.
            entered |= nested
            known = sorted({*self._repository.nested_repositories(), *nested})
            await self._repository.store("nested", json.dumps(known).encode())
            empty = await self._git.line("hash-object", "-w", "--stdin")
            entries = (f"100644 {empty}\t{name}.galley-placeholder" for name in nested)
            await self._git("update-index", "-z", "--index-info", stdin=join(entries))

    async def _old_spellings(self, new: list[str]) -> set[str]:
        """On a disk that ignores case, git reports `readme.md` as new, and still finds it as `README.md` too."""

        def may_be_respelled() -> bool:
            paths = {it for name in new for it in with_parents(name)}
            return any(may_have_other_spellings(self._root, it) for it in paths)

        def find(indexed: list[str]) -> set[str]:
            folded, disk = set(map(fold, new)), DiskNames(self._root)
            return {name for name in indexed if fold(name) in folded and not disk.has(name)}

        if not (new and self._repository.head and await asyncio.to_thread(may_be_respelled)):
            return set()
        return await asyncio.to_thread(find, split(await self._git("ls-files", "-z")))

    async def _ignored_among(self, names: set[str]) -> set[str]:
        """Git goes on tracking a file once it has it. So this finds those that a rule has come to name since."""
        if not (present := [f"./{name}" for name in names if os.path.lexists(self._root / name)]):
            return set()
        with suppress(GitError):  # It refuses a name that leads through a symbolic link.
            options = ("--no-index", "-z", "--stdin")
            if found := split(await self._git("check-ignore", *options, stdin=join(present), may_find_nothing=True)):
                return {name[2:] for name in found} - await self._user.tracked_though_ignored(refresh=True)
        return set()

    def _examine(self, names: set[str]) -> tuple[dict[str, int], dict[str, str]]:
        """Returns the files to put in the snapshot, each with its mode, and those to leave out, each with why."""
        if len(names) > MAX_NEW_FILES:
            raise TooLargeError(f"it has over {MAX_NEW_FILES:,} new files; list some in .gitignore")
        wanted: dict[str, int] = {}
        skipped: dict[str, str] = {}
        total = 0
        for name in _not_behind_links(self._root, names):
            if sys.platform == "win32" and not all(map(is_allowed_on_windows, name.split("/"))):
                skipped[name] = MISNAMED
                continue
            try:
                status = os.lstat(path := f"{self._root}/{name}")
            except OSError as error:
                if isinstance(error, PermissionError):
                    skipped[name] = UNREADABLE
                continue
            is_file = stat.S_ISREG(status.st_mode)
            if is_file and status.st_size > MAX_FILE_MIB * 2**20:
                skipped[name] = HUGE
            elif is_file and not _can_read(path):
                skipped[name] = UNREADABLE
            elif is_file or stat.S_ISLNK(status.st_mode):
                wanted[name], total = mode_of(status), total + status.st_size
        if total > MAX_NEW_GIB * 2**30:
            raise TooLargeError(f"its new files come to over {MAX_NEW_GIB} GiB; list some in .gitignore")
        require_room(self._repository.folder, total)
        return wanted, skipped

    async def _add(self, wanted: dict[str, int]) -> None:
        modes = {name: mode for name, mode in (self._repository.modes() | wanted).items() if mode != USUAL_MODE}
        await self._repository.store("modes", json.dumps(modes).encode())
        git, names = self._git, sorted(wanted)
        if len(names) >= PACKED_FROM and await self._git_version() >= PACKING_GIT:
            git = replace(git, settings={**git.settings, "core.bigFileThreshold": "0"})
        try:
            for done in range(0, len(names), BATCH_FILES):
                self.progress = done, len(names)
                batch = join(names[done : done + BATCH_FILES])
                await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=batch)
        finally:
            self.progress = None

    async def _git_version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall("[0-9]+", await self._git.line("version"))))


def _can_read(path: str) -> bool:
    """On Windows, `access` knows nothing of rights, or of a program that lets no other open the file."""
    if sys.platform != "win32":
        return os.access(path, os.R_OK)
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        file.read(1)
        return True
    return False


def _not_behind_links(root: Path, names: Iterable[str]) -> Iterator[str]:
    is_real: dict[str, bool] = {}
    for name in names:
        if (folder := name.rpartition("/")[0]) not in is_real:
            is_real[folder] = not is_behind_link(root / name)
        if is_real[folder]:
            yield name


def _mounts_below(root: Path) -> tuple[str, ...]:
    """Only Linux lists them in a file. It writes a space in a name as an octal escape."""
    with suppress(OSError):
        points = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n")[:-1])
        paths = (os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), it)) for it in points)
        return tuple(path.removeprefix(f"{root}/") for path in paths if path.startswith(f"{root}/"))
    return ()
