"""The workspace whose text files are the editor's buffers."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....tools.base import ToolError
from ....tools.text import BOM, TextFile
from ....tools.workspace.base import ChangedError, Snapshot, Version, Workspace, version_of
from ..lines import Message
from .overlay import Overlay, Send

MAX_BUFFER_BYTES = 4 * 2**20  # a larger file is not worth carrying over the wire
PATIENCE = 15  # seconds for an answer, which may have to wait for a formatter
RELOAD = 1.0  # seconds that an editor may take to notice a change on the disk
POLL = 0.1


@dataclass(frozen=True, slots=True)
class _File:
    disk: Snapshot
    current: Snapshot  # with the changes that are not saved
    buffer: str | None = None  # as the editor gave it; None if it has none, or one that is behind the disk


@dataclass(frozen=True, slots=True)
class _Sighting:
    """How a buffer stood to the disk, the last time that it was not behind."""

    disk: Version
    buffer: int  # a hash of its text
    unsaved: bool


class Buffers(Overlay):
    def __init__(self, below: Workspace, send: Send, roots: Sequence[Path], reads: bool, writes: bool) -> None:
        super().__init__(below, send)
        self._roots = {root.resolve(): root for root in roots}
        self._reads, self._writes = reads, writes
        self._sightings: dict[Path, _Sighting] = {}
        self._replaced: set[tuple[Path, Version]] = set()
        self._changing = asyncio.Lock()

    async def read(self, path: Path) -> Snapshot:
        return (await self._look(path)).current

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        async with self._changing:
            text = _text(data) if self._writes and self._address(path) else None
            if expected is None:
                # The protocol has no modes. And were a moved file rejected in the editor, no copy would be left.
                if text is None or mode is not None or os.path.lexists(path):
                    return await self._below.write(path, data, None, mode)
                path.parent.mkdir(parents=True, exist_ok=True)
                return await self._save(path, text, "")
            file = await self._require(path, expected)
            self._replaced.add((path, expected))
            if text is None or file.buffer is None or _is_read_only(path):
                return await self._write_past(path, data, file.disk)
            return await self._save(path, text, file.buffer)

    async def remove(self, path: Path, expected: Version) -> None:
        async with self._changing:
            await self._below.remove(path, (await self._require(path, expected)).disk.version)
            self._count_as_saved(path)

    async def _look(self, path: Path) -> _File:
        # Only the disk is asked whether a file exists: each client has its own way to say that it does not.
        while True:
            disk = await self._below.read(path)
            saved = _text(disk.data) if self._address(path) else None
            if saved is None or (buffer := await self._fetch(path, saved)) is None:
                return _File(disk, disk)
            unsaved = _plain(buffer) != _plain(saved.view)
            if not (unsaved and 0 <= time.time() - path.stat().st_mtime < RELOAD):
                break
            await asyncio.sleep(POLL)
        last = self._sightings.get(path)
        if unsaved and last and last.buffer == hash(buffer) and last.disk != disk.version:
            if last.unsaved:
                raise ChangedError(
                    f"{path} has changed on the disk, and has other changes in the editor that are not saved. "
                    "Ask the user to save it or to reload it."
                )
            return _File(disk, disk)
        self._sightings[path] = _Sighting(disk.version, hash(buffer), unsaved)
        data = saved.rewrite(_plain(buffer)) if unsaved else disk.data
        return _File(disk, Snapshot(data, version_of(data), disk.mode) if unsaved else disk, buffer)

    async def _require(self, path: Path, expected: Version) -> _File:
        with suppress(FileNotFoundError):
            if (file := await self._look(path)).current.version == expected:
                return file
        raise ChangedError(f"{path} has changed meanwhile, and was left alone. Read it again.")

    async def _save(self, path: Path, text: TextFile, buffer: str) -> Version:
        """Write through the editor, and learn what it made of the text."""
        # An editor that keeps the BOM and the line endings out of its buffer puts them back itself.
        content = text.data.decode() if "\r\n" in buffer or buffer.startswith(BOM) else text.view
        await self._ask("fs/write_text_file", path, {"content": content})
        self._sightings.pop(path, None)
        if not path.exists():  # It does not save, and commands need the file.
            return await self._below.write(path, text.data, None)
        file = await self._look(path)
        if (result := _text(file.current.data)) is None:
            return file.current.version
        # A change that is taken back must leave the file as it was, whatever the formatter thinks of that.
        is_exact = result.view == text.view or (path, version_of(text.data)) in self._replaced
        wanted = text.data if is_exact else text.rewrite(result.view)
        return file.current.version if wanted == result.data else await self._write_past(path, wanted, file.disk)

    async def _write_past(self, path: Path, data: bytes, disk: Snapshot) -> Version:
        """Write to the disk, and leave the editor to notice."""
        version = await self._below.write(path, data, disk.version)
        self._count_as_saved(path)
        return version

    def _count_as_saved(self, path: Path) -> None:
        if last := self._sightings.get(path):
            self._sightings[path] = replace(last, unsaved=False)

    async def _fetch(self, path: Path, saved: TextFile) -> str | None:
        if not self._reads:
            return saved.view
        try:
            reply = await self._ask("fs/read_text_file", path, {})
        except FileNotFoundError:  # It is on the disk, so the editor does not count it as part of the project.
            return None
        if not isinstance(content := reply.get("content"), str):
            raise OSError(f"The editor gave no text for {path}. Try again, or tell the user.")
        return content

    async def _ask(self, method: str, path: Path, params: Message) -> Message:
        try:
            async with asyncio.timeout(PATIENCE):
                return await self._send(method, {"path": self._address(path), **params})
        except TimeoutError:
            raise OSError(f"The editor did not answer {method} in {PATIENCE} s. Read {path} again.") from None

    def _address(self, path: Path) -> str | None:
        """The path as the editor knows it, which may be through a link. None for one that is not the editor's."""
        if os.path.realpath(path) == str(path):
            for real, root in self._roots.items():
                if path.is_relative_to(real):
                    return str(root / path.relative_to(real))
        return None


def _text(data: bytes) -> TextFile | None:
    """None for what a buffer cannot hold."""
    with suppress(ToolError):
        if len(data) <= MAX_BUFFER_BYTES and (text := TextFile("The file", data)).is_utf8:
            return text
    return None


def _plain(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def _is_read_only(path: Path) -> bool:
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))
