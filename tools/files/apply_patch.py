"""The apply_patch tool."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ..base import Access, Action, Location, ToolContext, ToolError, ToolResult
from ..output import Output
from ..paths import resolve
from ..text import TextFile, require_unicode
from ..typed import TypedTool
from .changes import Target, save_all
from .patches import Add, Delete, Operation, Update, apply_hunks, parse


class Args(BaseModel):
    input: str


async def prepare(args: Args, context: ToolContext) -> Action:
    require_unicode("input", args.input)
    draft = _Draft(context)
    for operation in parse(args.input):
        await draft.apply(operation)
    changed = draft.changed()
    if not changed:
        raise ToolError("This patch would leave every file as it is. Mark lines to remove with -, and new ones with +.")

    async def run(output: Output) -> ToolResult:
        await save_all(changed, output)
        return ToolResult("\n".join(draft.report))

    return Action(
        f"Patch {', '.join(target.name for target, _ in changed)}",
        tuple(Access("edit", str(target.path)) for target, _ in changed),
        run,
        tuple(Location(str(target.path)) for target, data in changed if data is not None),
        tuple(target.change(data) for target, data in changed),
    )


class _Draft:
    """The files as the operations so far would leave them, since a patch may name a file more than once."""

    def __init__(self, context: ToolContext) -> None:
        self.report: list[str] = []
        self._context = context
        self._targets: dict[Path, Target] = {}
        self._data: dict[Path, bytes | None] = {}

    def changed(self) -> list[tuple[Target, bytes | None]]:
        return [(target, self._data[path]) for path, target in self._targets.items() if self._data[path] != target.data]

    async def apply(self, operation: Operation) -> None:
        target = await self._open(operation.path)
        match operation:
            case Add(_, content):
                self._require_absent(target)
                data = content.encode() if target.data is None else TextFile(target.name, target.data).rewrite(content)
                self._data[target.path] = data
                self.report.append(f"Created {target.name}.")
            case Delete(path):
                self._remove(target, path)
                self.report.append(f"Deleted {target.name}.")
            case Update():
                await self._update(target, operation)

    async def _update(self, target: Target, update: Update) -> None:
        data = self._current(target)
        if update.hunks:
            data = await asyncio.to_thread(
                lambda: apply_hunks(TextFile(target.name, self._current(target)), update.hunks)
            )
            kept = " It had changed since you read it; those changes were kept." if target.is_stale else ""
            self.report.append(f"Edited {target.name}.{kept}")
        destination = await self._open(update.move_to) if update.move_to else target
        if destination is not target:
            self._require_absent(destination)
            self._remove(target, update.path)
            self.report.append(f"Moved {target.name} to {destination.name}.")
            self._targets[destination.path] = replace(destination, moved_from=target.snapshot or target.moved_from)
        self._data[destination.path] = data

    async def _open(self, name: str) -> Target:
        if name.endswith("/"):
            raise ToolError(f"{name!r} names a folder. Name a file.")
        path = self._context.gate.resolve(name)
        if path not in self._targets:
            self._targets[path] = await Target.load_if_present(self._context, path)
            self._data[path] = self._targets[path].data
        return self._targets[path]

    def _remove(self, target: Target, name: str) -> None:
        if resolve(self._context.cwd, str(Path(name).parent)) / Path(name).name != target.path:
            raise ToolError(f"{name} is a symbolic link, which a patch cannot delete or move. Use rm or mv.")
        self._current(target)
        target.require_fresh()
        self._data[target.path] = None

    def _current(self, target: Target) -> bytes:
        if (data := self._data[target.path]) is None:
            raise ToolError(f"{target.name} does not exist. Find the file with glob, or create it with Add File.")
        return data

    def _require_absent(self, target: Target) -> None:
        if self._data[target.path] is not None:
            raise ToolError(f"{target.name} already exists. Update it, or delete it earlier in the patch.")


APPLY_PATCH = TypedTool("apply_patch", "edit", Args, prepare)
