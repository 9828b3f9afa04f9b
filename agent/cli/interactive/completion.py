"""Completes /commands, @files and @agents, and finds the files that a prompt attaches."""

import asyncio
import heapq
import os
import re
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from ....tools.base import ToolError
from ....tools.search.engines import list_files
from ...base.markdown import file_references
from ...base.text import escape_controls, shorten

MAX_MATCHES = 50
MAX_CANDIDATES = 1000  # Words of a prompt that are looked for on the disk.
LISTING_SECONDS = 10  # How long the list of the project's files is used before it is made again.
_MENTION = re.compile(r"(?:^|[\s(])@((?:\\ |\S)*)\Z")
_SUFFIX = r"\.(?:png|jpe?g|gif|webp)"
# As terminals write a file that is dropped on them: in quotes, or with a backslash before each space.
_IMAGE = re.compile(
    rf"""(?i)(['"])([^'"\n]{{1,1000}}{_SUFFIX})\1|(?<!\S)((?:\\.|[^\s\\]){{1,1000}}?{_SUFFIX})(?![\w/])"""
)

Described = dict[str, str]  # For each name, a description.


def attached_files(text: str, cwd: Path) -> list[Path]:
    """Each file or folder that follows an @, and each image that is named by its path."""
    images = (found[2] or _unescaped(found[3]) for found in _IMAGE.finditer(text))
    names = [*islice(file_references(text), MAX_CANDIDATES), *islice(images, MAX_CANDIDATES)]
    paths = (cwd / os.path.expanduser(name.replace("\0", "")) for name in names)
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]  # noqa: PTH110 (Path.exists raises for a long name)


def _unescaped(dropped: str) -> str:
    """On Windows, any backslash that is not before a space separates two folders."""
    return re.sub(r"\\( )" if sys.platform == "win32" else r"\\(\W)", r"\1", dropped)


class PromptCompleter(Completer):
    def __init__(
        self, cwd: Path, commands: Callable[[], Described], agents: Callable[[], Awaitable[Described]]
    ) -> None:
        self._cwd, self._commands, self._agents = cwd, commands, agents
        self._names: list[str] = []
        self._listed_at = -float(LISTING_SECONDS)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        if not re.fullmatch(r"/[\w:.-]*", typed := document.text_before_cursor):
            return []
        commands, word = self._commands(), typed[1:].lower()
        names = sorted(
            (name for name in commands if word in name), key=lambda name: (not name.startswith(word), name != word)
        )
        return [_completion(f"/{name}", typed, commands[name]) for name in names]

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        for completion in self.get_completions(document, complete_event):
            yield completion
        if not (found := _MENTION.search(document.current_line_before_cursor[-1000:])):
            return
        typed, word = f"@{found[1]}", found[1].replace("\\ ", " ").replace(os.sep, "/")
        for name, description in (await self._agents()).items():
            if name.startswith(word.lower()):
                yield _completion(f"@{name}", typed, f"agent: {description}")
        if word.startswith(("/", "~", "./", "../")) or Path(word).is_absolute():
            names = await asyncio.to_thread(self._in_folder, word)
        else:
            names = await asyncio.to_thread(_best_matches, await self._project_names(), word.lower())
        for name in names:
            yield _completion("@" + name.replace(" ", "\\ "), typed)

    async def _project_names(self) -> list[str]:
        """The files that git does not ignore, and their folders."""
        if time.monotonic() - self._listed_at > LISTING_SECONDS:
            with suppress(ToolError, OSError):  # There are too many, as in a home folder. A path can still be typed.
                self._names = await asyncio.to_thread(_with_folders, await list_files(self._cwd, self._cwd, False))
            self._listed_at = time.monotonic()
        return self._names

    def _in_folder(self, word: str) -> list[str]:
        folder, _, start = word.rpartition("/")
        with suppress(OSError, ValueError), os.scandir(self._cwd / os.path.expanduser(f"{folder}/")) as entries:
            names = (it.name + "/" * it.is_dir() for it in entries if it.name.lower().startswith(start.lower()))
            return [f"{folder}/{name}" for name in heapq.nsmallest(MAX_MATCHES, names)]
        return []


def _with_folders(files: list[str]) -> list[str]:
    parents = {name.rpartition("/")[0] for name in files}
    folders = {f"{it}/" for parent in parents if parent for it in (parent, *PurePosixPath(parent).parents[:-1])}
    return [*files, *folders]


def _best_matches(names: list[str], word: str) -> list[str]:
    """A match at the start of a path comes first, then one at the start of a file's name, and then the shortest."""

    def ranked() -> Iterator[tuple[bool, bool, bool, int, str]]:
        for name in names:
            if word in (lower := name.lower()):
                is_hidden = lower.startswith(".")
                yield not lower.startswith(word), f"/{word}" not in lower, is_hidden, name.count("/", 0, -1), name

    return [it[-1] for it in heapq.nsmallest(MAX_MATCHES, ranked())]


def _completion(text: str, typed: str, description: str = "") -> Completion:
    return Completion(text, -len(typed), escape_controls(text), escape_controls(shorten(description)))
