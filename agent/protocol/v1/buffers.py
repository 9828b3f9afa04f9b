"""The workspace that reads and writes text files through the editor, and so sees changes that are not saved."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.base import ToolError
from ....tools.spelling import real_path
from ....tools.syncing import Unsynced, folders_changed_by_writing, in_sync_thread
from ....tools.text import BOM, TextFile
from ....tools.workspace.base import ChangedError, Snapshot, Version, Workspace, version_of
from .. import Message
from ..forms import Request
from .terminals import EditorWorkspace

MAX_BUFFER_BYTES = 4 * 2**20  # A larger file is read and written on the disk.
REPLY_TIMEOUT = 15  # Seconds to wait for the editor's reply, which may itself wait for a formatter.
RELOAD_TIMEOUT = 1.0  # Seconds that an editor may take to notice a change on the disk.
POLL_INTERVAL = 0.1


@dataclass(frozen=True, slots=True)
class _File:
    disk: Snapshot
    current: Snapshot  # The content with the changes that are not saved.
    buffer: str | None = None  # The editor's text. It is None if the editor has none, or if that is stale.


@dataclass(frozen=True, slots=True)
class _BufferState:
    """A buffer and its file, as last seen when the buffer was not stale."""

    disk: Version
    text_hash: int
    unsaved: bool


class Buffers(EditorWorkspace):
    def __init__(self, inner: Workspace, request: Request, roots: Sequence[Path], reads: bool, writes: bool) -> None:
        super().__init__(inner, request)
        self._roots = {real_path(root): root for root in roots}
        self._reads, self._writes = reads, writes
        self._last_seen: dict[Path, _BufferState] = {}
        self._replaced: set[tuple[Path, Version]] = set()  # Each version of a file that a write has replaced.
        self._changing = asyncio.Lock()
        self._unsynced = Unsynced()  # What the editor has saved, which it may not have synced.

    async def read(self, path: Path) -> Snapshot:
        return (await self._inspect(path)).current

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        async with self._changing:
            text = _as_text(data) if self._writes and self._editor_path(path) else None
            if expected is None:
                # Only a file that is moved or restored comes with a mode, and it is written to the disk. ACP cannot
                # set a mode, and if the user rejected the file in the editor, no copy of it would be left.
                if text is None or mode is not None or os.path.lexists(path):
                    return await self.inner.write(path, data, None, mode)
                self._unsynced.add(*folders_changed_by_writing(path))
                path.parent.mkdir(parents=True, exist_ok=True)
                return await self._save(path, text, "")
            file = await self._require_version(path, expected)
            self._replaced.add((path, expected))
            if text is None or file.buffer is None or _is_read_only(path):
                return await self._write_to_disk(path, data, file.disk)
            return await self._save(path, text, file.buffer)

    async def remove(self, path: Path, expected: Version) -> None:
        async with self._changing:
            await self.inner.remove(path, (await self._require_version(path, expected)).disk.version)
            self._mark_saved(path)

    async def sync(self) -> None:
        await in_sync_thread(self._unsynced.sync)
        await self.inner.sync()

    async def _inspect(self, path: Path) -> _File:
        """Read both the disk and the buffer, and work out which of them is current."""
        # Only the disk is asked whether a file exists, since editors report a missing file in different ways.
        while True:
            disk = await self.inner.read(path)
            saved = _as_text(disk.data) if self._editor_path(path) else None
            if saved is None or (buffer := await self._fetch(path, saved)) is None:
                return _File(disk, disk)
            text = _with_final_newline_of(_normalised(saved.view), _normalised(buffer))
            unsaved = text != _normalised(saved.view)
            if not (unsaved and 0 <= time.time() - path.stat().st_mtime < RELOAD_TIMEOUT):
                break
            await asyncio.sleep(POLL_INTERVAL)  # The file has just changed, and the editor may yet reload it.
        last = self._last_seen.get(path)
        if unsaved and last and last.text_hash == hash(buffer) and last.disk != disk.version:
            if last.unsaved:
                raise ChangedError(
                    f"{path} has changed on the disk, and has other changes in the editor that are not saved. "
                    "Ask the user to save it or to reload it."
                )
            return _File(disk, disk)  # The disk has changed and the buffer has not, so the buffer is stale.
        self._last_seen[path] = _BufferState(disk.version, hash(buffer), unsaved)
        data = saved.rewrite(text) if unsaved else disk.data
        return _File(disk, Snapshot(data, version_of(data), disk.mode) if unsaved else disk, buffer)

    async def _require_version(self, path: Path, expected: Version) -> _File:
        with suppress(FileNotFoundError):
            if (file := await self._inspect(path)).current.version == expected:
                return file
        raise ChangedError(f"{path} has changed meanwhile, and was left alone. Read it again.")

    async def _save(self, path: Path, text: TextFile, buffer: str) -> Version:
        """Write through the editor. Returns the version that results, since a formatter may change the text."""
        # An editor that keeps the BOM and the line endings out of its buffer puts them back itself.
        content = text.data.decode() if "\r\n" in buffer or buffer.startswith(BOM) else text.view
        self._unsynced.add(path, path.parent)
        await self._call("fs/write_text_file", path, {"content": content})
        self._last_seen.pop(path, None)
        if not path.exists():  # This editor does not save what it is sent, but commands need the file on the disk.
            return await self.inner.write(path, text.data, None)
        file = await self._inspect(path)
        if (result := _as_text(file.current.data)) is None:
            return file.current.version
        # A formatter's changes are kept, unless this write restores an earlier version, as /undo does.
        # The newlines at the end are always ours, since some editors add one to whatever they are sent.
        formatted = result.view.rstrip("\n") + "\n" * _final_newlines(text.view)
        keeps_formatting = formatted != text.view and (path, version_of(text.data)) not in self._replaced
        wanted = text.rewrite(formatted) if keeps_formatting else text.data
        return file.current.version if wanted == result.data else await self._write_to_disk(path, wanted, file.disk)

    async def _write_to_disk(self, path: Path, data: bytes, disk: Snapshot) -> Version:
        version = await self.inner.write(path, data, disk.version)
        self._mark_saved(path)
        return version

    def _mark_saved(self, path: Path) -> None:
        if last := self._last_seen.get(path):
            self._last_seen[path] = replace(last, unsaved=False)

    async def _fetch(self, path: Path, saved: TextFile) -> str | None:
        if not self._reads:
            return saved.view
        try:
            reply = await self._call("fs/read_text_file", path, {})
        except FileNotFoundError:  # It is on the disk, so the editor does not count it as part of the project.
            return None
        if not isinstance(content := reply.get("content"), str):
            raise OSError(f"The editor gave no text for {path}. Try again, or tell the user.")
        return content

    async def _call(self, method: str, path: Path, params: Message) -> Message:
        try:
            async with asyncio.timeout(REPLY_TIMEOUT):
                return await self._call_editor(method, {"path": self._editor_path(path), **params})
        except TimeoutError:
            raise OSError(f"The editor did not answer {method} in {REPLY_TIMEOUT} s. Read {path} again.") from None

    def _editor_path(self, path: Path) -> str | None:
        """The path as the editor knows it, which may be through a symlink. None if it is outside the project."""
        if os.path.realpath(path) == str(path):
            for real, root in self._roots.items():
                if path.is_relative_to(real):
                    return str(root / path.relative_to(real))
        return None


def _as_text(data: bytes) -> TextFile | None:
    """Returns None if the data is too large, binary or not UTF-8, and so cannot go through a buffer."""
    with suppress(ToolError):
        if len(data) <= MAX_BUFFER_BYTES and (text := TextFile("The file", data)).is_utf8:
            return text
    return None


def _normalised(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def _with_final_newline_of(saved: str, buffer: str) -> str:
    """The buffer as it would be saved. Editors such as Neovim join a buffer's lines, and leave out the last newline."""
    if buffer == saved + "\n":
        return saved
    ours, theirs = _final_newlines(saved), _final_newlines(buffer)
    return buffer + "\n" if ours and theirs in (0, ours - 1) else buffer


def _final_newlines(text: str) -> int:
    return len(text) - len(text.rstrip("\n"))


def _is_read_only(path: Path) -> bool:
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))
