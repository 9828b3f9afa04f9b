"""The git repository that holds one root's snapshots. It shares nothing with the user's own repository."""

import asyncio
import json
import os
import re
import time
from collections.abc import AsyncGenerator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from ....tools import durable
from ....tools.repository import content_id
from ....tools.secrets import Secrets
from ....tools.syncing import sync
from ....tools.workspace.process import uninterrupted
from .git import Git, GitError, stop
from .storage import remove_older, size_of, validated

LOCK_POLL = 0.05  # Seconds between two tries to take the lock.
SETTINGS = {
    "core.excludesFile": "",
    "core.fileMode": str(os.name != "nt"),
    "core.fsync": "objects,pack-metadata,index",
    "core.ignoreCase": "false",  # So a name that has changed only in case is reported as new.
    "core.logAllRefUpdates": "false",
    "core.longPaths": "true",
    "core.looseCompression": "1",
    "core.precomposeUnicode": "false",
    "core.protectNTFS": "false",
    "core.symlinks": "true",
    "pack.compression": "1",
    "pack.threads": "1",
    "pack.windowMemory": "32m",
    "user.email": "galley@localhost",
    "user.name": "Galley",
}
NO_COMMIT = "ref: refs/heads/none"
ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"  # Overrides any .gitattributes.
MAX_LOOSE_BYTES = 2**20  # Past this, objects are packed, which stores similar ones as differences.


class SnapshotRepository:
    def __init__(self, folder: Path, root: Path | None, secrets: Secrets) -> None:
        """Without a `root`, it can only be read and pruned."""
        root = root or folder.parent
        self.folder = folder.absolute()
        variables = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(root)}
        # Git knows the name /dev/null on Windows too.
        variables |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        self.git = Git(root, secrets, SETTINGS, variables)
        self._suspect = self.folder / "suspect"  # This file has the next snapshot, in any session, check for damage.
        self._was_checked = False
        self._reader: asyncio.subprocess.Process | None = None

    # Writing

    @asynccontextmanager
    async def writing(self) -> AsyncGenerator[None]:
        """Hold the lock, with the repository set up and not known to be damaged."""
        async with self._locked():
            (self.folder / "index.lock").unlink(missing_ok=True)  # A git that was killed leaves this behind.
            if self._suspect.exists() or not self._was_checked:
                await self.set_aside_if_damaged(thorough=self._suspect.exists())
            await self._set_up()
            yield

    async def set_aside_if_damaged(self, thorough: bool) -> bool:
        """Returns whether it was. The objects that are still whole stay readable, for the older checkpoints."""
        is_damaged = (self.folder / "HEAD").exists() and await asyncio.to_thread(self._looks_damaged)
        if thorough and not is_damaged:
            try:
                await self.git("fsck", "--no-dangling")
            except GitError:
                is_damaged = self.folder.exists()
        self._was_checked = True
        self._suspect.unlink(missing_ok=True)
        if is_damaged:
            aside = self.folder.rename(self.folder.with_name(f"damaged-{time.time_ns()}"))
            os.utime(aside)  # It is removed by its age.
            await self._set_up()
        return is_damaged

    @property
    def head(self) -> str | None:
        """The last snapshot's commit."""
        commit = (self.folder / "HEAD").read_text()
        return None if commit == NO_COMMIT else commit

    async def keep(self, commit: str) -> None:
        """Make the commit the head, and count its age from now."""
        reference = self.folder / "refs/kept" / commit
        if commit == self.head and reference.exists():
            os.utime(reference)
            return

        def write() -> None:
            for path in (reference, self.folder / "HEAD"):
                durable.write_whole(path, commit.encode())
                sync(path.parent)

        await uninterrupted(asyncio.to_thread(write))  # The lock must be held until the thread is done.

    def modes(self) -> dict[str, int]:
        """Git keeps only whether a file is executable, so unusual modes are stored beside it, by the file's name."""
        return validated(dict[str, int], json.loads((self.folder / "modes").read_bytes()))

    def nested_repositories(self) -> list[str]:
        """The folders that had a `.git` of their own when a snapshot first met them."""
        with suppress(FileNotFoundError, ValueError):
            return validated(list[str], json.loads((self.folder / "nested").read_bytes()))
        return []

    async def store(self, name: str, data: bytes) -> None:
        """Write one of the repository's own small files, unless it is already so."""
        with suppress(FileNotFoundError):
            if (self.folder / name).read_bytes() == data:
                return
        await uninterrupted(asyncio.to_thread(durable.write_whole, self.folder / name, data))

    async def prune(self, oldest: float) -> None:
        """Forget the snapshots that were last used before that time, and pack the rest."""
        for aside in self._set_aside():
            if aside.stat().st_mtime < oldest:
                await asyncio.to_thread(durable.remove_tree, aside)
        if not self.folder.exists():
            return
        async with self._locked():
            removed = await asyncio.to_thread(remove_older, self.folder / "refs/kept", oldest)
            if not any(self.folder.glob("refs/kept/*")):
                await asyncio.to_thread(durable.remove_tree, self.folder)
            elif removed:
                await self.git("repack", "-a", "-d", "-n", "-q")
                await self.git("prune")
            elif await asyncio.to_thread(lambda: sum(map(size_of, self.folder.glob("objects/??")))) > MAX_LOOSE_BYTES:
                await self.git("repack", "-d", "-n", "-q")

    # Reading

    @property
    def reading_git(self) -> Git:
        """A git that also finds the objects of repositories that were set aside."""
        folders = os.pathsep.join(json.dumps(str(it / "objects"), ensure_ascii=False) for it in self._set_aside())
        return replace(self.git, variables={**self.git.variables, "GIT_ALTERNATE_OBJECT_DIRECTORIES": folders})

    async def has_all(self, ids: Collection[str]) -> bool:
        request = "\n".join(ids).encode()
        return not ids or b"missing" not in await self.reading_git("cat-file", "--batch-check=", stdin=request)

    async def read(self, blob: str) -> bytes | None:
        """None if it is missing or damaged. One git process answers all reads, until `stop_reading`."""
        process = self._reader = self._reader or await self.reading_git.start("cat-file", "--batch=%(objectsize)")
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(ValueError, EOFError):
            process.stdin.write(f"{blob}\n".encode())
            data = await process.stdout.readexactly(int(await process.stdout.readline()))
            await process.stdout.readline()
            if content_id(data) == blob:
                return data
        await self.stop_reading()
        self.suspect_damage()
        return None

    async def stop_reading(self) -> None:
        if process := self._reader:
            self._reader = None
            await stop(process)

    def suspect_damage(self) -> None:
        with suppress(OSError):
            self._suspect.touch()

    @asynccontextmanager
    async def _locked(self) -> AsyncGenerator[None]:
        # The lock is polled on the event loop, because a thread could still take it after a cancel. filelock has an
        # AsyncFileLock that does the same, but it takes 14 ms to import.
        lock = FileLock(self.folder.with_suffix(".lock"), blocking=False, mode=0o600)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                await asyncio.sleep(LOCK_POLL)
        try:
            yield
        finally:
            lock.release()

    async def _set_up(self) -> None:
        if not (self.folder / "HEAD").exists():
            for name in ("objects", "refs/kept", "info"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            for name, text in {"info/attributes": ATTRIBUTES, "modes": "{}", "HEAD": NO_COMMIT}.items():
                await self.store(name, text.encode())

    def _looks_damaged(self) -> bool:
        """A quick check for what a power cut leaves. Git takes an empty object for a whole one until it reads it."""
        try:
            self.modes()
            objects = (*self.folder.glob("objects/??/[0-9a-f]*"), *self.folder.glob("objects/pack/pack-*"))
            files = (*objects, *self.folder.glob("refs/kept/[0-9a-f]*"), *self.folder.glob("index"))
            return not (
                all(path.stat().st_size for path in files)
                and (self.folder / "info/attributes").read_text() == ATTRIBUTES
                and (self.head is None or re.fullmatch("[0-9a-f]{40}", self.head))
            )
        except (FileNotFoundError, ValueError):
            return True

    def _set_aside(self) -> list[Path]:
        return sorted(self.folder.parent.glob("damaged-*"))
