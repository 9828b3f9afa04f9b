"""Checkpoints: one JSON file for each call, which says what the call changed under one root.

The log stores only a checkpoint's random id, so an imported log cannot make undo write files of its choosing.
"""

import asyncio
import base64
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ....tools.base import FileChange
from ....tools.secrets import Secrets
from ....tools.workspace.base import Workspace
from .restore import Change, State, state_of
from .snapshots import Blob, SnapshotError, SnapshotRepo, TreeSnapshot, remove_older, write_whole

KEPT_DAYS = 14
_SIDES = ("before", "after")
SNAPSHOT_TIMEOUT = 10  # Seconds.
HEARTBEAT = 0.5  # Seconds between two touches of a running call's checkpoint.


class CheckpointStore:
    """A checkpoint is begun before its call and finished after it. After a crash, it is finished when it is read."""

    def __init__(self, store: Path, root: Path, secrets: Secrets, private: Sequence[Path] = ()) -> None:
        self.root = root
        self._folder = store / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
        self.snapshots = SnapshotRepo(self._folder / "git", root, secrets, [store.resolve(), *private])

    async def begin_command(self) -> str:
        """Take a snapshot, since a command does not say what it will change. Returns the checkpoint's id."""
        self._make_folders()
        snapshot = await self._snapshot()
        return self._save({"open": True, "commit": snapshot.commit, "left_out": list(snapshot.left_out)})

    def begin_edit(self, changes: Sequence[FileChange]) -> str:
        """Store the files' bytes before and after, which needs no git. Returns the checkpoint's id."""
        self._make_folders()
        return self._save({"open": True, "edits": [self._edit(change) for change in changes]})

    async def heartbeat(self, checkpoint: str) -> None:
        """Touch the checkpoint while its call runs. After a crash, a file that is newer was not changed by the call."""
        with suppress(OSError):
            while True:
                os.utime(self._path(checkpoint))
                await asyncio.sleep(HEARTBEAT)

    async def finish(
        self, checkpoint: str, workspace: Workspace, succeeded: bool = False, late: bool = False
    ) -> list[Path]:
        """Returns the files that the call changed. `late` means that the call ended some time ago."""
        stored = self._load(checkpoint)
        if "edits" in stored:
            if succeeded:
                edits = [await self._as_saved(edit, workspace) for edit in stored["edits"]]
            else:
                edits = [edit for edit in stored["edits"] if await self._was_made(edit, workspace)]
            self._save({"edits": edits}, checkpoint)
            return [self.root / edit["name"] for edit in edits]
        last_alive = self._path(checkpoint).stat().st_mtime + 2 * HEARTBEAT
        before, after = TreeSnapshot(stored["commit"], frozenset(stored["left_out"])), await self._snapshot()
        differences = await self.snapshots.compare(before, after)
        uncovered: dict[str, str] = {}
        for name in (difference.name for difference in differences):
            if before.leaves_out(name) or after.leaves_out(name):
                uncovered[name] = "it was ignored, huge or unreadable"
            elif late and os.path.lexists(self.root / name) and (self.root / name).lstat().st_ctime > last_alive:
                uncovered[name] = "it changed after the command was interrupted"
        covered = [asdict(it) for it in differences if it.name not in uncovered]
        self._save({"differences": covered, "missed": uncovered}, checkpoint)
        return [self.root / it.name for it in differences if not before.leaves_out(it.name)]

    async def read(self, checkpoint: str, workspace: Workspace) -> tuple[list[Change], dict[Path, str]]:
        """The changes, and the files that are not covered, each with the reason."""
        if self._load(checkpoint).get("open"):
            await self.finish(checkpoint, workspace, late=True)
        stored = self._load(checkpoint)
        if "edits" in stored:
            return [self._change(edit) for edit in stored["edits"]], {}
        rows = stored["differences"]
        contents = await self.snapshots.read(Blob(**row[side]) for row in rows for side in _SIDES if row[side])
        changes: list[Change] = []
        for row in rows:
            before, after = (row[side] and State(contents[row[side]["id"]], row[side]["mode"]) for side in _SIDES)
            changes.append(Change(self.root, self.root / row["name"], before, after))
        return changes, {self.root / name: reason for name, reason in stored["missed"].items()}

    async def _snapshot(self) -> TreeSnapshot:
        try:
            async with asyncio.timeout(SNAPSHOT_TIMEOUT):
                return await self.snapshots.snapshot()
        except TimeoutError:
            raise SnapshotError(f"a snapshot takes over {SNAPSHOT_TIMEOUT} s; list big folders in .gitignore") from None

    def _edit(self, change: FileChange) -> dict[str, Any]:
        mode = change.path.stat().st_mode if os.path.exists(change.path) else stat.S_IFREG  # noqa: PTH110
        before, after = _encoded(change.before), _encoded(change.after)
        return {"name": change.path.relative_to(self.root).as_posix(), "mode": mode, "before": before, "after": after}

    def _change(self, edit: dict[str, Any]) -> Change:
        before, after = (None if edit[it] is None else State(base64.b64decode(edit[it]), edit["mode"]) for it in _SIDES)
        return Change(self.root, self.root / edit["name"], before, after)

    async def _as_saved(self, edit: dict[str, Any], workspace: Workspace) -> dict[str, Any]:
        """The edit with the bytes that are really there, since an editor may format a file as it saves it."""
        present, _ = await state_of(workspace, self.root / edit["name"])
        return edit | {"after": _encoded(present.data if present else None)}

    async def _was_made(self, edit: dict[str, Any], workspace: Workspace) -> bool:
        change = self._change(edit)
        present, _ = await state_of(workspace, change.path)
        return (present and present.data) == (change.after and change.after.data)

    def _make_folders(self) -> None:
        for folder in (self._folder.parent, self._folder, self._folder / "steps"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _path(self, checkpoint: str) -> Path:
        return self._folder / "steps" / checkpoint

    def _save(self, stored: dict[str, Any], checkpoint: str | None = None) -> str:
        checkpoint = checkpoint or os.urandom(16).hex()
        write_whole(self._path(checkpoint), json.dumps(stored).encode())
        return checkpoint

    def _load(self, checkpoint: str) -> dict[str, Any]:
        if re.fullmatch("[0-9a-f]{32}", checkpoint):
            with suppress(FileNotFoundError, ValueError):
                return json.loads(self._path(checkpoint).read_bytes())
        raise SnapshotError(f"its checkpoint is over {KEPT_DAYS} days old, or was made elsewhere")


def _encoded(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


async def prune(store: Path, secrets: Secrets) -> None:
    """Remove old checkpoints and snapshots. This covers every root, since some are never opened again."""
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for steps in store.glob("*/steps"):
        with suppress(OSError):
            await asyncio.to_thread(remove_older, steps, oldest)
            await SnapshotRepo(steps.with_name("git"), steps, secrets).prune(oldest)
