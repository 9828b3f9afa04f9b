"""Loads and saves the files that write, edit and apply_patch change."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import Access, Action, FileChange, Location, ToolContext, ToolError, ToolResult
from ..output import Output
from ..secrets import HIDDEN
from ..text import TextFile
from ..workspace.base import Snapshot, Version, version_of
from ..workspace.process import wait_despite_cancel
from .line_endings import encode_new_file
from .notebook import from_cells

STALE_NOTE = "It had changed since you read it; those changes were kept."
FORMATTED_NOTE = "The editor formatted the file on saving it. Read it before you change those lines again."


@dataclass(frozen=True, slots=True)
class TargetFile:
    """A file that a call is about to change, as it was when the call was prepared."""

    context: ToolContext
    path: Path
    snapshot: Snapshot | None  # None if there is no file
    moved_from: Snapshot | None = None  # the file that a patch moves to this path

    @classmethod
    async def load(cls, context: ToolContext, path: Path) -> "TargetFile":
        await context.gate.permit(Access("read", str(path)))
        try:
            return cls(context, path, await context.workspace.read(path))
        except FileNotFoundError:
            return cls(context, path, None)

    @classmethod
    async def load_if_present(cls, context: ToolContext, path: Path) -> "TargetFile":
        """Like `load`, but does not ask for permission to read a file that does not exist."""
        return await cls.load(context, path) if path.exists() else cls(context, path, None)

    @property
    def data(self) -> bytes | None:
        return self.snapshot.data if self.snapshot else None

    @property
    def mode(self) -> int | None:
        """The permission bits to give the file if it has to be created."""
        source = self.snapshot or self.moved_from
        return source.mode if source else None

    @property
    def name(self) -> str:
        return self.context.gate.display(self.path)

    @property
    def is_stale(self) -> bool:
        """Whether the file has changed since the model last read or wrote it."""
        seen = self.context.seen.get(self.path)
        return seen is not None and self.snapshot is not None and seen != self.snapshot.version

    def new_content(self, content: str) -> bytes:
        """The bytes for content that is to be all of the file. This blocks, so call it in a thread."""
        if notebook := from_cells(self.name, content, self.data):
            return notebook
        if self.data is None:
            return encode_new_file(self.path, content)
        return TextFile(self.name, self.data).rewrite(content)

    def require_fresh(self) -> None:
        if self.is_stale:
            raise ToolError(f"{self.name} has changed since you read it. Read it again, and keep those changes.")

    def change(self, data: bytes | None) -> FileChange:
        if HIDDEN.encode() in (data or b"") and HIDDEN.encode() not in (self.data or b""):
            raise ToolError(
                f"{HIDDEN} only stands for a secret, and writing it to {self.name} would lose the real one. "
                "Replace only the text around it, or ask the user to put the secret in."
            )
        return FileChange(self.path, self.data, data)

    async def save(self, data: bytes) -> Version:
        version = await self.context.workspace.write(self.path, data, self.snapshot.version if self.snapshot else None)
        self.mark_seen(version)
        return version

    def mark_seen(self, version: Version | None) -> None:
        """Record the version that the model has just written, or None if it has removed the file."""
        if version is None:
            self.context.seen.pop(self.path, None)
        # A stale file stays stale: it holds changes that the model has not seen, and that a write would erase.
        elif not self.is_stale:
            self.context.seen[self.path] = version

    def action(self, verb: str, data: bytes, report: str, line: int | None = None) -> Action:
        """An Action that saves `data` to this file, and gives the model `report` as its result."""

        async def run(_: Output) -> ToolResult:
            is_exact = await self.save(data) == version_of(data)
            return ToolResult(report if is_exact else f"{report}\n{FORMATTED_NOTE}")

        path, title = str(self.path), f"{verb} {self.name}"
        return Action(title, (Access("edit", path),), run, (Location(path, line),), (self.change(data),))


async def save_all(changes: Sequence[tuple[TargetFile, bytes | None]], output: Output) -> None:
    """Write all of the files or none; None as the data removes a file.

    A cancel does not interrupt this. It waits, and the outcome is written to `output` for the model.
    """
    task = asyncio.create_task(_save_all(changes))
    try:
        await wait_despite_cancel(task)
    except asyncio.CancelledError:
        output.write(str(task.exception() or "All of the changes were made.").encode(errors="replace"))
        raise


async def _save_all(changes: Sequence[tuple[TargetFile, bytes | None]]) -> None:
    done: list[tuple[TargetFile, Version | None]] = []
    # Removals come last, because rolling one back cannot restore the file's owner and hard links.
    for target, data in sorted(changes, key=lambda change: change[1] is None):
        try:
            expected = target.snapshot.version if target.snapshot else None
            done.append((target, await _write_or_remove(target, data, expected)))
        except OSError as error:
            raise ToolError(f"Cannot change {target.name}: {error}\n{await _roll_back(done)}") from error
    for target, version in done:
        target.mark_seen(version)


async def _roll_back(done: list[tuple[TargetFile, Version | None]]) -> str:
    remarks: list[str] = []
    for target, version in reversed(done):
        try:
            await _write_or_remove(target, target.data, version)
        except OSError as error:
            remarks.append(f"{target.name} was changed and could not be put back: {error}")
    return "\n".join([*remarks, "No other file was changed." if remarks else "No file was changed."])


async def _write_or_remove(target: TargetFile, data: bytes | None, expected: Version | None) -> Version | None:
    if data is not None:
        return await target.context.workspace.write(target.path, data, expected, target.mode)
    if expected is not None:
        await target.context.workspace.remove(target.path, expected)
    return None
