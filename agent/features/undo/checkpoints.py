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
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ....tools import durable
from ....tools.base import FileChange
from ....tools.disk_names import DiskNames
from ....tools.secrets import Secrets
from ....tools.syncing import sync
from ....tools.workspace.base import Workspace
from .attribution import Attribution, Effects
from .changes import Present, State, mode_of
from .claims import Claims
from .git import merged
from .repository import SnapshotRepository
from .snapshots import Difference, LeftOut, Snapshots, TreeSnapshot
from .storage import KEPT_DAYS, CheckpointError, require_room, to_json, validated
from .user_repository import HeadMove, UserRepository
from .versions import Versions

VERSION = 2
HEARTBEAT = 0.5  # Seconds between two touches of a running call's checkpoint.
KILL_MARGIN = 2 * HEARTBEAT
LATE = 0.5  # A snapshot that is done this many seconds after its command may hold somebody else's changes.


@dataclass(frozen=True)
class Checkpoint:
    """It is open from before its call until its effects are known. An open edit has the effects that it intends."""

    is_open: bool
    effects: Effects = field(default_factory=Effects)
    is_edit: bool = False  # Whether the call is a file tool's. Any other is called a command here.
    began: float = 0.0
    snapshot: TreeSnapshot | None = None  # From before the command, for as long as it is open.
    heads: HeadMove = (None, None)  # The user's HEAD, before and after the command.
    version: int = VERSION


class CheckpointStore:
    def __init__(self, store: Path, root: Path, secrets: Secrets, claims: Claims, private: Sequence[Path] = ()) -> None:
        self.root, self._claims = root, claims
        self._folder = store / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
        self.versions = Versions(self._folder / "versions")
        self.repository = SnapshotRepository(self._folder / "git", root, secrets)
        self.user_repository = UserRepository(root, secrets)
        self.snapshots = Snapshots(self.repository, self.user_repository, root, [store.resolve(), *private])

    # Before a call. Both methods return the checkpoint's id.

    async def begin_command(self) -> str:
        """Take a snapshot, since a command does not say what it will change."""
        self._make_folders()
        began = time.time()
        checkpoint = Checkpoint(is_open=True, began=began, snapshot=await self.snapshots.take())
        return await asyncio.to_thread(self._save, checkpoint)

    def begin_edit(self, changes: Sequence[FileChange]) -> str:
        """Store the files' content before and after. This blocks, so call it in a thread."""
        self._make_folders()
        require_room(self._folder, sum(max(len(it.before or b""), len(it.after or b"")) for it in changes))
        differences: list[Difference] = []
        for change in changes:
            mode = mode_of(change.path.stat()) if os.path.exists(change.path) else stat.S_IFREG  # noqa: PTH110
            name = change.path.relative_to(self.root).as_posix()
            differences.append(Difference(name, self._put(change.before, mode), self._put(change.after, mode)))
        sync(self.versions.folder)
        checkpoint_id = self._save(Checkpoint(is_open=True, effects=Effects(differences), is_edit=True))
        self._claims.will_change((change.path for change in changes), checkpoint_id)
        return checkpoint_id

    # During and after it. The file's mtime, plus KILL_MARGIN, is the latest time at which the call may have ended.

    async def heartbeat(self, checkpoint_id: str) -> None:
        """Keep that time current while the call runs, so that it is known after a kill."""
        with suppress(OSError):
            while True:
                os.utime(self._path(checkpoint_id))
                await asyncio.sleep(HEARTBEAT)

    def mark_ended(self, checkpoint_id: str) -> None:
        with suppress(OSError):
            touched = time.time() - KILL_MARGIN
            os.utime(self._path(checkpoint_id), (touched, touched))

    async def finish(self, checkpoint_id: str, workspace: Workspace, succeeded: bool | None) -> list[Path]:
        """Returns the files that the call changed. `succeeded` is None if the call was interrupted."""
        checkpoint = await asyncio.to_thread(self._load, checkpoint_id)
        if checkpoint.snapshot:
            finished, names = await self._finish_command(checkpoint_id, checkpoint.snapshot, checkpoint.began)
        else:
            finished = await self._finish_edit(checkpoint, workspace, succeeded)
            names = [difference.name for difference in finished.effects.differences]
            if succeeded is None and not names:
                return []  # A cancelled write may yet land, so the checkpoint stays open.
        await asyncio.to_thread(self._save, finished, checkpoint_id)
        paths = [self.root / name for name in names]
        await asyncio.to_thread(self._claims.has_changed, paths, checkpoint_id)
        return paths

    async def _finish_command(
        self, checkpoint_id: str, before: TreeSnapshot, began: float
    ) -> tuple[Checkpoint, list[str]]:
        ended = self._path(checkpoint_id).stat().st_mtime + KILL_MARGIN
        after = await self.snapshots.take()
        is_late = time.time() > ended + LATE
        differences = await self.snapshots.compare(before, after)
        claimed = await asyncio.to_thread(self._claims.of_other_sessions, began) if after != before else set[str]()
        attribution = Attribution(self.root, before, after, claimed, began, ended if is_late else None)
        effects = await asyncio.to_thread(attribution.effects, differences)
        grown = [it.name for it in differences if it.before and it.name in after.left_out]
        names = [*(it.name for it in effects.differences), *(it.new for it in effects.renamings), *grown]
        return Checkpoint(is_open=False, effects=effects, heads=(before.head, after.head)), names

    async def _finish_edit(self, edit: Checkpoint, workspace: Workspace, succeeded: bool | None) -> Checkpoint:
        effects, disk = Effects(), DiskNames(self.root)
        names = {it.name for it in edit.effects.differences}
        for intended in edit.effects.differences:
            # After a patch that renames `README.md` to `readme.md`, a disk may find the file under both names.
            has_the_other_name = len(names) > 1 and disk.of(intended.name) in names - {intended.name}
            present = Present() if has_the_other_name else await Present.at(workspace, self.root / intended.name)
            before, after, now = (state and state.id for state in (intended.before, intended.after, present.state))
            if now == after:
                effects.differences.append(intended)
            elif succeeded:  # An editor may format a file as it saves it.
                mode = (intended.after or present.state or State("", stat.S_IFREG)).mode
                saved = await asyncio.to_thread(self._put, present.data if present.state else None, mode)
                effects.differences.append(replace(intended, after=saved))
            elif succeeded is None and now != before:
                effects.uncovered[intended.name] = "its edit was interrupted, and it has been changed since"
        return replace(edit, is_open=False, effects=effects)

    # Reading

    async def read(self, checkpoint_id: str, workspace: Workspace) -> Checkpoint:
        """A checkpoint that a crash has left open is finished now. Raises an OSError if it cannot be undone."""
        checkpoint = await asyncio.to_thread(self._load, checkpoint_id)
        if checkpoint.is_open:
            if checkpoint.snapshot:
                checkpoint, _ = await self._finish_command(checkpoint_id, checkpoint.snapshot, checkpoint.began)
            else:
                checkpoint = await self._finish_edit(checkpoint, workspace, succeeded=None)
            await asyncio.to_thread(self._save, checkpoint, checkpoint_id)
        ids = {state.id for it in checkpoint.effects.differences for state in (it.before, it.after) if state}
        if not (all(map(self.versions.has, ids)) if checkpoint.is_edit else await self.repository.has_all(ids)):
            self.repository.suspect_damage()
            raise CheckpointError("the saved copies of its files are damaged, or no longer kept")
        return checkpoint

    async def content(self, state: State) -> bytes:
        """Call `repository.stop_reading` after the last use."""
        data = await asyncio.to_thread(self.versions.get, state.id) if self.versions.has(state.id) else None
        if data is None and self.repository.folder.exists():
            data = await self.repository.read(state.id)
        if data is None:
            raise CheckpointError("its saved copy is damaged")
        return data

    async def merge(self, present: bytes, base: State, goal: State) -> str | None:
        """Store `present` with the changes from `base` to `goal`, and return its id. None if they conflict."""
        self._make_folders()
        data = await merged(
            self.repository.git, self._folder, present, await self.content(base), await self.content(goal)
        )
        return None if data is None else await asyncio.to_thread(self.versions.put, data)

    # The files

    def _put(self, data: bytes | None, mode: int) -> State | None:
        return None if data is None else State(self.versions.put(data), mode)

    def _make_folders(self) -> None:
        for folder in (self._folder.parent, self._folder, self._folder / "steps", self.versions.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _path(self, checkpoint_id: str) -> Path:
        return self._folder / "steps" / checkpoint_id

    def _save(self, checkpoint: Checkpoint, checkpoint_id: str | None = None) -> str:
        path = self._path(checkpoint_id or os.urandom(16).hex())
        durable.write_whole(path, to_json(checkpoint))
        if not checkpoint.is_open:
            sync(path.parent)
        return path.name

    def _load(self, checkpoint_id: str) -> Checkpoint:
        if not (re.fullmatch("[0-9a-f]{32}", checkpoint_id) and self._path(checkpoint_id).exists()):
            raise CheckpointError(f"its checkpoint was made elsewhere, or has expired (they last {KEPT_DAYS} days)")
        try:
            stored = validated(dict[str, Any], json.loads(self._path(checkpoint_id).read_bytes()))
            if stored.get("version", 1) > VERSION:
                raise CheckpointError("its checkpoint was made by a newer Galley")
            return validated(Checkpoint, stored if "version" in stored else self._upgraded(stored))
        except (ValueError, KeyError, TypeError):
            raise CheckpointError("its checkpoint is damaged") from None

    def _upgraded(self, old: dict[str, Any]) -> dict[str, Any]:
        """Version 1 has no version field, and holds the content of an edit's files itself, in base64."""
        if "commit" in old:
            left_out = dict.fromkeys(old["left_out"], LeftOut("ignored, huge or unreadable", None))
            return {"is_open": True, "snapshot": {"commit": old["commit"], "left_out": left_out}}
        if "edits" not in old:
            return {"is_open": False, "effects": {"differences": old["differences"], "uncovered": old["missed"]}}
        self._make_folders()
        for edit in old["edits"]:
            for side in ("before", "after"):
                edit[side] = self._put(None if edit[side] is None else base64.b64decode(edit[side]), edit["mode"])
        return {"is_open": "open" in old, "is_edit": True, "effects": {"differences": old["edits"]}}
