"""The apply_patch tool, which adds, changes, moves and deletes several files in one call."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from .. import durable
from ..base import Access, Action, FileChange, Location, ToolContext, ToolError, ToolResult
from ..disk_names import are_spellings
from ..output import Output
from ..paths import resolve
from ..spelling import fold, real_path
from ..syncing import sync
from ..text import require_unicode
from ..typed import TypedTool
from ..workspace.process import uninterrupted
from .changes import STALE_NOTE, TargetFile, save_all
from .notebook import as_json, editable
from .patches import Add, Delete, Hunk, Operation, Update, apply_hunks, parse


class Args(BaseModel):
    input: str


async def prepare(args: Args, context: ToolContext) -> Action:
    require_unicode("input", args.input)
    pending = _PendingChanges(context)
    for operation in parse(args.input):
        await pending.apply(operation)
    changed, renames = pending.changed(), pending.renames()
    if not (changed or renames):
        raise ToolError("This patch would leave every file as it is. Mark lines to remove with -, and new ones with +.")

    async def run(output: Output) -> ToolResult:
        await uninterrupted(asyncio.to_thread(_rename_all, renames))
        try:
            await save_all(changed, output)
        except ToolError:
            await uninterrupted(asyncio.to_thread(_rename_all, [(new, old) for old, new in renames]))
            raise
        for old, new in renames:
            if version := context.seen.pop(old, None):
                context.seen.setdefault(new, version)
        return ToolResult("\n".join(pending.report))

    changes = pending.file_changes()
    return Action(
        f"Patch {', '.join(context.gate.display(it.path) for it in changes)}",
        tuple(Access("edit", str(it.path)) for it in changes),
        run,
        tuple(Location(str(it.path)) for it in changes if it.after is not None),
        tuple(changes),
    )


class _PendingChanges:
    """Applies a patch's operations in memory. A patch may name a file twice, so each sees the earlier ones' results."""

    def __init__(self, context: ToolContext) -> None:
        self.report: list[str] = []
        self._context = context
        self._targets: dict[Path, TargetFile] = {}
        self._data: dict[Path, bytes | None] = {}
        self._spellings: dict[Path, Path] = {}  # A file's new name, if the disk takes that and its old one for one.

    def changed(self) -> list[tuple[TargetFile, bytes | None]]:
        """Each file that would change, with its new content, or with None if it would be deleted."""
        renamed = dict(self.renames())
        differing = ((path, target) for path, target in self._targets.items() if self._data[path] != target.data)
        return [(replace(target, path=renamed.get(path, path)), self._data[path]) for path, target in differing]

    def renames(self) -> list[tuple[Path, Path]]:
        """Those like `README.md` to `readme.md`, where to write the one and remove the other would leave neither."""
        return [(old, new) for old, new in self._spellings.items() if self._data[old] is not None]

    def file_changes(self) -> list[FileChange]:
        """Each rename counts as a removal and a creation."""
        renamed, changes = dict(self.renames()), list[FileChange]()
        for path, target in self._targets.items():
            if path in renamed:
                changes += (
                    target.change(None),
                    replace(target.change(self._data[path]), path=renamed[path], before=None),
                )
            elif self._data[path] != target.data:
                changes.append(target.change(self._data[path]))
        return changes

    async def apply(self, operation: Operation) -> None:
        target = await self._open(operation.path, may_create=isinstance(operation, Add))
        match operation:
            case Add(path, content):
                self._require_absent(target)
                self._data[target.path] = await asyncio.to_thread(target.new_content, content)
                self.report.append(f"Created {self._spell(target, path)}.")
            case Delete(path):
                await self._remove(target, path)
                self.report.append(f"Deleted {target.name}.")
            case Update():
                await self._update(target, operation)

    async def _update(self, target: TargetFile, update: Update) -> None:
        data = self._require_data(target)
        if update.hunks:
            data = await asyncio.to_thread(_patched, target.name, data, update.hunks)
            kept = f" {STALE_NOTE}" if target.is_stale else ""
            self.report.append(f"Edited {target.name}.{kept}")
        move_to = update.move_to or update.path
        destination = await self._open(move_to, may_create=True) if update.move_to else target
        if destination is target:
            await self._move_to_same_file(target, update.path, move_to)
        else:
            self._require_absent(destination)
            await self._remove(target, update.path)
            self.report.append(f"Moved {target.name} to {self._spell(destination, move_to)}.")
            self._targets[destination.path] = replace(destination, moved_from=target.snapshot or target.moved_from)
        self._data[destination.path] = data

    async def _move_to_same_file(self, target: TargetFile, name: str, new_name: str) -> None:
        old, new = Path(name), Path(new_name)
        if are_spellings(target.path.parent / old.name, target.path.parent / new.name):
            await self._remove(target, name)
            self.report.append(f"Moved {name} to {self._spell(target, new_name)}.")
        elif str(old.parent) != str(new.parent) and fold(str(old.parent)) == fold(str(new.parent)):
            raise ToolError(f"On this disk, {name} and {new_name} are one file. Rename the folder with a command.")

    def _spell(self, target: TargetFile, name: str) -> str:
        """Have the file end up with the last part of `name` as it is written. Returns the name to report."""
        self._spellings.pop(target.path, None)
        if are_spellings(target.path, written := target.path.parent / Path(name).name):
            self._spellings[target.path] = written
        return self._context.gate.display(self._spellings.get(target.path, target.path))

    async def _open(self, name: str, may_create: bool) -> TargetFile:
        if name.endswith("/"):
            raise ToolError(f"{name!r} names a folder. Name a file.")
        path = real_path(await self._context.gate.resolve(name, may_create))
        if path not in self._targets:
            self._targets[path] = await TargetFile.load_if_present(self._context, path)
            self._data[path] = self._targets[path].data
        return self._targets[path]

    async def _remove(self, target: TargetFile, name: str) -> None:
        parent = str(Path(name).parent)
        folders = [await self._context.gate.resolve(parent)]
        with suppress(ToolError):  # In the sandbox, /tmp is another folder than that of Galley's own process.
            folders.append(resolve(self._context.cwd, parent))
        named = (folder / Path(name).name for folder in folders)
        if not any(path == target.path or are_spellings(path, target.path) for path in named):
            raise ToolError(f"{name} is a symbolic link, which a patch cannot delete or move. Use rm or mv.")
        self._require_data(target)
        target.require_fresh()
        self._data[target.path] = None

    def _require_data(self, target: TargetFile) -> bytes:
        if (data := self._data[target.path]) is None:
            raise ToolError(f"{target.name} does not exist. Find the file with glob, or create it with Add File.")
        return data

    def _require_absent(self, target: TargetFile) -> None:
        if self._data[target.path] is not None:
            raise ToolError(f"{target.name} already exists. Update it, or delete it earlier in the patch.")


def _rename_all(renames: list[tuple[Path, Path]]) -> None:
    """All of them or none."""
    for count, (old, new) in enumerate(renames):
        try:
            durable.move(old, new)
        except OSError as error:
            _rename_all([(new, old) for old, new in renames[:count]])
            raise ToolError(f"Cannot rename {old} to {new.name}: {durable.why_it_failed(error)}.") from error
    sync(*{new.parent for _, new in renames})


def _patched(name: str, data: bytes, hunks: list[Hunk]) -> bytes:
    file = editable(name, data)
    try:
        return file.encode(apply_hunks(file.text, hunks))
    except ToolError:
        if file.is_notebook:
            with suppress(ToolError):  # The patch may be for the JSON itself, as for the notebook's metadata.
                file = as_json(name, data)
                return file.encode(apply_hunks(file.text, hunks))
        raise


APPLY_PATCH = TypedTool("apply_patch", "edit", Args, prepare)
