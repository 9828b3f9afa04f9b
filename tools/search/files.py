"""Chooses the files that grep and glob look at, and says what was skipped if they find nothing."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..base import Access, Action, ToolContext, ToolError, ToolResult
from ..durable import is_behind_link
from ..output import Output
from ..paths import resolve
from ..patterns import Wildcard
from ..repository import Repository
from . import engines
from .scanner import is_in_ignored_folder

TIME_LIMIT = 60  # seconds
MAX_LISTED = 300  # files in a result
MAX_SKIPPED_NAMED = 6


@dataclass
class Files:
    root: Path
    names: list[str] = field(default_factory=list[str])
    hidden: int = 0  # how many files the permission rules left out
    has_ignored: bool = True  # whether the files that .gitignore names are among them
    skipped: list[str] = field(default_factory=list[str])  # what else was left out, in words


Report = Callable[[Files], Awaitable[list[str]]]
"""Returns the lines of the tool's result, or none if nothing was found."""


async def search_action(
    title: str, path: str | None, glob: str | None, ignored: bool, report: Report, nothing: str, context: ToolContext
) -> Action:
    given = target = await context.gate.resolve(path or ".")
    folder, glob = _split_folder(glob.replace(os.sep, "/")) if glob else ("", None)
    if folder:
        target = await context.gate.resolve(os.path.join(path or ".", os.path.expanduser(folder)))  # noqa: PTH118
    try:
        wildcard = Wildcard(glob) if glob else None
    except ValueError as error:
        raise ToolError(str(error)) from None

    async def run(output: Output) -> ToolResult:
        if not (given.is_file() or given.is_dir()):
            raise ToolError(f"There is no folder or ordinary file at {context.gate.display(given)}. Check the path.")
        if folder and not target.is_dir():
            return ToolResult(f"{nothing}\n[There is no folder {context.gate.display(target)}.]")
        try:
            async with asyncio.timeout(TIME_LIMIT):
                files = await _list_files(target, wildcard, ignored, context, _named_file(target, glob))
                lines = await report(files) or [nothing, *await asyncio.to_thread(_skipped, files, context)]
        except TimeoutError:
            raise ToolError(f"The search took over {TIME_LIMIT} s. Narrow the path or simplify the pattern.") from None
        if files.hidden:
            lines.append(f"[Files left out by the permission rules: {files.hidden}]")
        return ToolResult("\n".join(lines))

    # The user decides by the title, so it must say if the glob leads out of the folder.
    place = given if target.is_relative_to(given) else target
    where = f" in {context.gate.display(place)}" if path or place != given else ""
    return Action(title + where, (Access("read", str(target)),), run)


def _split_folder(glob: str) -> tuple[str, str]:
    """The folder that a glob starts with, which is searched like one that is given as path, and the rest."""
    folder = re.match(r"(?:[^*?\[{!/]*/)*", glob)
    if not folder or folder[0] in ("", "./"):
        return "", glob
    return folder[0], f"./{glob[folder.end() :]}"


def _named_file(folder: Path, glob: str | None) -> list[str]:
    """A file that the glob names in full is wanted even if it is ignored, as `.env.local` may be."""
    name = (glob or "").removeprefix("./")
    is_file = name and "/" not in name and os.path.isfile(folder / name) and not os.path.islink(folder / name)  # noqa: PTH113, PTH114
    return [name] if is_file else []


async def _list_files(
    target: Path, wildcard: Wildcard | None, ignored: bool, context: ToolContext, named: list[str]
) -> Files:
    if target.is_file():  # The gate has already permitted this file, as the call's own access.
        return Files(target.parent, [target.name] if not wildcard or wildcard.matches(target.name) else [])
    project = resolve(context.cwd, ".")
    # Whoever names an ignored folder wants all of it. A folder such as .venv has a .gitignore that names everything.
    ignored = ignored or (target != project and await asyncio.to_thread(is_in_ignored_folder, target, project))
    listed = await _names(target, project, ignored)
    if not (listed or ignored):
        listed = await _names(target, project, ignored := True)
    files = Files(target, has_ignored=ignored)
    for count, name in enumerate(sorted({*listed, *named})):
        if count % 100 == 0:
            await asyncio.sleep(0)  # A long list must not block other sessions, a cancel or the time limit.
        if wildcard and not wildcard.matches(name):
            continue
        # Hidden files are counted without being searched. A count of only those that match would reveal their content.
        if context.gate.hides(target / name):
            files.hidden += 1
        else:
            files.names.append(name)
    return files


async def _names(root: Path, project: Path, with_ignored: bool) -> list[str]:
    if with_ignored:
        return await engines.list_files(root, project, with_ignored)
    listing = engines.list_files(root, project, with_ignored)
    listed, tracked = await asyncio.gather(listing, asyncio.to_thread(_tracked_though_ignored, root))
    return listed + tracked


def _tracked_though_ignored(root: Path) -> list[str]:
    paths = ((name, root / name) for name in _ignored_by_git(root, "--cached"))
    return [name for name, path in paths if path.is_file() and not path.is_symlink() and not is_behind_link(path)]


def _ignored_by_git(root: Path, *options: str) -> list[str]:
    """The names are relative to `root`."""
    with suppress(OSError):
        if repository := Repository.around(root):
            listing = ("ls-files", "-z", "--ignored", "--exclude-per-directory=.gitignore", *options)
            return os.fsdecode(repository.query(root, *listing)).split("\0")[:-1]
    return []


def _skipped(files: Files, context: ToolContext) -> list[str]:
    """The notes for an empty result."""
    root, skipped, notes = files.root, files.skipped, list[str]()
    if not files.has_ignored:
        names = [
            name for name in _ignored_by_git(root, "--others", "--directory") if not context.gate.hides(root / name)
        ]
        names.sort(key=lambda name: (name.count("/") - name.endswith("/"), not name.endswith("/")))
        shown = [context.gate.display(root / name) + "/" * name.endswith("/") for name in names[:MAX_SKIPPED_NAMED]]
        if shown or ((root / ".gitignore").exists() and not Repository.around(root)):
            examples = f" ({', '.join(shown)}{', ...' * (len(names) > len(shown))})" if shown else ""
            notes.append(f"[Skipped what .gitignore names{examples}. Give one as path, or set ignored.]")
        with suppress(OSError):
            paths = (path for path in root.iterdir() if path.is_symlink() and not context.gate.hides(path))
            links = sorted(map(context.gate.display, paths))
            skipped = [*skipped, f"the symbolic links {', '.join(links[:MAX_SKIPPED_NAMED])}"] if links else skipped
    return [*notes, f"[Skipped {' and '.join(skipped)}.]"] if skipped else notes
