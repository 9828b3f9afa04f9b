"""Snapshots of a folder, in a git repository of our own that shares nothing with the user's."""

import asyncio
import io
import json
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from ....tools.secrets import Secrets

MAX_FILE_MIB = 10
MAX_TOTAL_MIB = 1024  # Of one snapshot's new files, or of the files that one undo reads.
MAX_NEW_FILES = 100_000

INITIAL_FILES = {
    "config": "[core]\nexcludesFile =\nlooseCompression = 1\nprotectNTFS = false\nlogAllRefUpdates = false\n"
    f"fileMode = {os.name != 'nt'}\n[user]\nname = Galley\nemail = galley@localhost\n",
    "info/attributes": "* -text -eol -filter -ident -working-tree-encoding\n",  # Overrides any .gitattributes.
    "modes": "{}",
    "HEAD": "ref: refs/heads/none",
}


class SnapshotError(OSError):
    """The message says what kept a snapshot from being taken or read."""


@dataclass(frozen=True, slots=True)
class TreeSnapshot:
    commit: str
    left_out: frozenset[str]  # Files and folders that exist, but are ignored, too large or unreadable.

    def leaves_out(self, name: str) -> bool:
        return name in self.left_out or any(it.as_posix() in self.left_out for it in Path(name).parents)


@dataclass(frozen=True, slots=True)
class Blob:
    id: str
    mode: int


@dataclass(frozen=True, slots=True)
class Difference:
    name: str
    before: Blob | None
    after: Blob | None


class SnapshotRepo:
    def __init__(self, folder: Path, root: Path, secrets: Secrets, private: Sequence[Path] = ()) -> None:
        """No snapshot holds the `private` paths."""
        self._folder, self._root, self._secrets = folder, root, secrets
        inside = [path.relative_to(root) for path in (folder.resolve(), *private) if path.is_relative_to(root)]
        self._excluded = [f":(exclude,literal){path.as_posix()}" for path in inside]

    async def snapshot(self) -> TreeSnapshot:
        async with self._locked():
            self._set_up()
            left_out, changed = await self._update_index()
            commit = (self._folder / "HEAD").read_text()
            if changed or commit == INITIAL_FILES["HEAD"]:
                tree = (await self._git("write-tree")).decode().strip()
                commit = (await self._git("commit-tree", "-m", "Snapshot", tree)).decode().strip()
            write_whole(self._folder / "refs/kept" / commit, commit.encode())  # `prune` goes by this file's age.
            write_whole(self._folder / "HEAD", commit.encode())
            return TreeSnapshot(commit, left_out)

    async def compare(self, before: TreeSnapshot, after: TreeSnapshot) -> list[Difference]:
        if before.commit == after.commit:
            return []
        fields = _split(await self._git("diff-tree", "-r", "-z", "--no-renames", before.commit, after.commit))
        modes = self._modes()

        def blob(name: str, git_mode: str, blob_id: str) -> Blob | None:
            mode, exact = int(git_mode, 8), modes.get(name, 0)
            agrees = stat.S_IFMT(mode) == stat.S_IFMT(exact) and not (mode ^ exact) & stat.S_IXUSR
            return Blob(blob_id, exact if agrees else mode) if mode else None

        rows = zip((field[1:].split() for field in fields[::2]), fields[1::2], strict=True)
        return [Difference(name, blob(name, row[0], row[2]), blob(name, row[1], row[3])) for row, name in rows]

    async def read(self, blobs: Iterable[Blob]) -> dict[str, bytes]:
        """The content of each, by its id."""
        if not (ids := list({blob.id for blob in blobs})):
            return {}
        request = "\n".join(ids).encode()
        answers = (await self._git("cat-file", "--batch-check=%(objectsize)", stdin_data=request)).split()
        if b"missing" in answers:
            raise SnapshotError("its snapshot is no longer kept")
        _require_small(sum(sizes := list(map(int, answers))))
        stream = io.BytesIO(await self._git("cat-file", "--batch=", stdin_data=request))
        return {blob_id: stream.read(size + 2)[1:-1] for blob_id, size in zip(ids, sizes, strict=True)}

    async def merge(self, present: bytes, base: bytes, other: bytes) -> bytes | None:
        """`present` with the changes from `base` to `other`. None unless they merge cleanly."""
        with tempfile.TemporaryDirectory(dir=self._folder.parent) as folder, suppress(SnapshotError):
            paths = [Path(folder, name) for name in ("present", "base", "other")]
            for path, data in zip(paths, (present, base, other), strict=True):
                path.write_bytes(data)
            return await self._git("merge-file", "--stdout", *map(str, paths))
        return None

    async def prune(self, oldest: float) -> None:
        """Forget the snapshots that were last used before that time."""
        if not self._folder.exists():
            return
        async with self._locked():
            removed = remove_older(self._folder / "refs/kept", oldest)
            if not any((self._folder / "refs/kept").iterdir()):
                await asyncio.to_thread(shutil.rmtree, self._folder)
            elif removed:
                await self._git("prune")

    @asynccontextmanager
    async def _locked(self) -> AsyncGenerator[None]:
        # The lock is polled on the event loop, because a thread could still take it after a cancel.
        async with AsyncFileLock(self._folder.with_suffix(".lock"), mode=0o600, run_in_executor=False):
            yield

    def _set_up(self) -> None:
        (self._folder / "index.lock").unlink(missing_ok=True)  # A git that was cancelled leaves this behind.
        if not (self._folder / "HEAD").exists():
            for name in ("objects", "refs/kept", "info"):
                (self._folder / name).mkdir(parents=True, exist_ok=True)
            for name, text in INITIAL_FILES.items():
                write_whole(self._folder / name, text.encode())

    async def _update_index(self) -> tuple[frozenset[str], bool]:
        """Returns what was left out, and whether the index now differs from HEAD."""
        rows = await self._status()
        stale = [name for code, name in rows if code != "!!" and code[1] != " "]
        wanted, left_out = await asyncio.to_thread(self._examine, stale)
        if gone := {name for code, name in rows if code[0] not in "?!"} & set(stale) - wanted.keys():
            await self._git("update-index", "--force-remove", "-z", "--stdin", stdin_data=_join(gone))
        if wanted:
            # Git keeps only whether a file is executable, so other modes are stored beside it.
            modes = {name: mode for name, mode in (self._modes() | wanted).items() if mode != stat.S_IFREG | 0o644}
            write_whole(self._folder / "modes", json.dumps(modes).encode())
            await self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin_data=_join(wanted))
        ignored = (name.rstrip("/") for code, name in rows if code == "!!")
        return frozenset([*ignored, *left_out]), bool(wanted) or any(code[0] not in "?!" for code, _ in rows)

    async def _status(self) -> list[tuple[str, str]]:
        entered: set[str] = set()
        while True:
            options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
            rows = [(row[:2], row[3:]) for row in _split(await self._git("status", *options, "--", *self._excluded))]
            if not (nested := {name for code, name in rows if code == "??" and name.endswith("/")} - entered):
                return rows
            # Git looks into a nested repository only if the index has an entry inside it. So a placeholder is added,
            # which the next status reports as deleted, and which is then removed.
            entered |= nested
            empty = (await self._git("hash-object", "-w", "--stdin")).decode().strip()
            entries = (f"100644 {empty}\t{name}.galley-placeholder" for name in nested)
            await self._git("update-index", "-z", "--index-info", stdin_data=_join(entries))

    def _examine(self, names: list[str]) -> tuple[dict[str, int], list[str]]:
        """Returns the files to put in the snapshot, each with its mode, and the names of those to leave out."""
        if len(names) > MAX_NEW_FILES:
            raise SnapshotError(f"it has over {MAX_NEW_FILES:,} new files; list some in .gitignore")
        wanted: dict[str, int] = {}
        left_out: list[str] = []
        total = 0
        real = {it for it in {(self._root / name).parent for name in names} if os.path.realpath(it) == str(it)}
        for name in names:
            path = self._root / name
            with suppress(FileNotFoundError, NotADirectoryError):
                status = path.lstat()
                if path.parent not in real or stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
                    continue
                if status.st_size <= MAX_FILE_MIB * 2**20 and (os.access(path, os.R_OK) or path.is_symlink()):
                    wanted[name], total = status.st_mode, total + status.st_size
                else:
                    left_out.append(name)
        _require_small(total)
        return wanted, left_out

    def _modes(self) -> dict[str, int]:
        return json.loads((self._folder / "modes").read_bytes())

    async def _git(self, *arguments: str, stdin_data: bytes = b"") -> bytes:
        if not (program := shutil.which("git")):
            raise SnapshotError("git is not installed")
        environment = {name: value for name, value in self._secrets.environment().items() if name[:4] != "GIT_"}
        environment |= {"GIT_DIR": str(self._folder.absolute()), "GIT_WORK_TREE": str(self._root)}
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            program, *arguments, cwd=self._root, env=environment, stdin=pipe, stdout=pipe, stderr=pipe
        )
        try:
            output, errors = await process.communicate(stdin_data)
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
            raise
        if process.returncode:
            raise SnapshotError(f"git {arguments[0]} failed: {errors.decode(errors='replace').strip()[-300:]}")
        return output


def write_whole(path: Path, data: bytes) -> None:
    """Write the file atomically."""
    draft = path.with_name(f".{os.urandom(6).hex()}")
    draft.write_bytes(data)
    draft.replace(path)


def remove_older(folder: Path, oldest: float) -> bool:
    """Remove the folder's files that were last changed before that time. Returns whether there were any."""
    old = [path for path in folder.iterdir() if path.stat().st_mtime < oldest]
    for path in old:
        path.unlink(missing_ok=True)
    return bool(old)


def _require_small(size: int) -> None:
    if size > MAX_TOTAL_MIB * 2**20:
        raise SnapshotError(f"its files come to over {MAX_TOTAL_MIB} MiB; list some in .gitignore")


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _join(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))
