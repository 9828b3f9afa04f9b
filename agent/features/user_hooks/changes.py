"""Follows what hooks do to the files, so that undo covers it and the model's next edit starts from it."""

import asyncio
import difflib
from collections.abc import AsyncGenerator, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import islice
from pathlib import Path

from ....tools.base import Action
from ....tools.paths import display_path
from ....tools.workspace.base import Snapshot, Version, Workspace
from ...core.feature import Hook, Turn
from ...core.own_commands import own_command
from .versions import DiskVersions

MAX_FILES = 500  # Of those that the model has seen, besides the ones that the call has changed.
MAX_NAMES = 20
MAX_DIFF_CHARACTERS = 2000
MAX_COMPARED_BYTES = 100_000


class HookChanges:
    def __init__(self, cwd: Path, workspace: Workspace, hooks: Iterable[Hook]) -> None:
        self._cwd, self._workspace, self._hooks = cwd, workspace, hooks
        self._disk = DiskVersions()

    @asynccontextmanager
    async def following(self, turn: Turn, call: Action | None, seen: dict[Path, Version]) -> AsyncGenerator[list[str]]:
        """Run hooks in this context. Once it is left, the list that it gives has the news for the model."""
        news: list[str] = []
        edited = [change.path for change in call.changes] if call else []
        before = await self._versions([*edited, *list(seen)[-MAX_FILES:]])
        old = {path: await self._read(path) for path in edited}
        async with own_command(self._hooks, turn, call):
            yield news
        changed = [path for path, now in (await self._versions(list(before))).items() if now != before[path]]
        unshown: list[str] = []
        for path in changed:
            was, now, name = old.get(path), await self._read(path), display_path(self._cwd, path)
            # A file that was stale stays so. It holds somebody else's changes, which the model has not seen.
            if now and path in seen and seen[path] == (was.version if was else before[path]):
                seen[path] = now.version
            if was and now and (diff := await asyncio.to_thread(_short_diff, was.data, now.data)):
                news.append(f"A hook then changed {name}:\n{diff}")
            else:
                unshown.append(name)
        if unshown:
            names = ", ".join(unshown[:MAX_NAMES]) + " and more" * (len(unshown) > MAX_NAMES)
            news.append(f"A hook then changed {names}. Read a file again before you quote from it.")

    async def _versions(self, paths: list[Path]) -> dict[Path, str | None]:
        return await asyncio.to_thread(lambda: {path: self._disk.version(path) for path in paths})

    async def _read(self, path: Path) -> Snapshot | None:
        with suppress(OSError):
            return await self._workspace.read(path)
        return None


def _short_diff(before: bytes, after: bytes) -> str | None:
    if max(len(before), len(after)) > MAX_COMPARED_BYTES:
        return None
    old, new = (data.decode(errors="replace").splitlines() for data in (before, after))
    diff = "\n".join(islice(difflib.unified_diff(old, new, n=0, lineterm=""), 2, None))
    return diff if len(diff) <= MAX_DIFF_CHARACTERS else None
