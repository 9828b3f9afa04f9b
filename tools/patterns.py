"""Glob patterns for searches, and the path patterns of permission rules and the sandbox."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from .spelling import fold, join, real_path

MAX_GLOB_LENGTH = 500
MAX_ALTERNATIVES = 64

_GLOB_CHARACTER = re.compile(r"[*?\[{]")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")


class Wildcard:
    """A glob with `*`, `?`, `[a-z]`, `**`, `{a,b}` and a leading `!`. Without a slash, it matches at any depth."""

    def __init__(self, pattern: str) -> None:
        self._negated = pattern.startswith("!")
        self._alternatives = [_segments(choice) for choice in _expand_braces(pattern.removeprefix("!"))]

    def matches(self, path: str) -> bool:
        names = path.split("/")
        return any(_match(segments, names) for segments in self._alternatives) != self._negated

    def covers(self, path: str) -> bool:
        """Whether the glob matches the path, or a folder that contains it."""
        names = path.split("/")
        return any(_match([*segments, "**"], names) for segments in self._alternatives)


def _expand_braces(pattern: str) -> list[str]:
    choices: list[str] = []
    pending = [pattern]
    while pending:
        choice = pending.pop()
        if braces := _BRACES.search(choice):
            pending += [choice[: braces.start()] + part + choice[braces.end() :] for part in braces[1].split(",")]
        else:
            choices.append(choice)
        if len(choices) > MAX_ALTERNATIVES:
            raise ValueError(f"The braces make more than {MAX_ALTERNATIVES} patterns. Use * for some of them.")
    return choices


def _segments(pattern: str) -> list[str]:
    if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
        raise ValueError("A glob is relative to the folder that is searched, and stays in it. Give the folder as path.")
    if "/" not in pattern:
        return ["**", pattern]
    if pattern.endswith(("/", "/**")):
        pattern += "/**/*"
    return [segment for segment in pattern.split("/") if segment not in ("", ".")]


def _match(segments: list[str], names: list[str]) -> bool:
    """Match one path segment at a time, without backtracking, so that no pattern can take long."""
    reached = {0}  # each number of leading names that the segments so far can match
    for segment in segments:
        if segment == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            # The test for equality lets a name such as `[id].tsx` match itself, although it looks like a glob.
            reached = {
                count + 1
                for count in reached
                if count < len(names) and (names[count] == segment or fnmatchcase(names[count], segment))
            }
        if not reached:
            return False
    return len(names) in reached


@dataclass(frozen=True)
class PathPattern:
    """The paths below `base` that `glob` matches, or `base` itself if there is no glob. Folders include contents."""

    base: Path  # a resolved path, or the empty path for the top of every drive
    glob: str = ""
    ignore_case: bool = False  # for rules that refuse, since a disk may ignore case and Unicode form

    @classmethod
    def parse(cls, pattern: str, folder: Path, ignore_case: bool = False) -> "PathPattern":
        """Relative to `folder` unless it starts with `/`, `~` or a drive. With no slash, it matches at any depth."""
        is_one_folder = os.path.isabs(pattern) or pattern in ("/", "~", "~/", ".", "./", "..", "../")
        if "/" not in pattern.rstrip("/") and not is_one_folder:
            pattern = f"**/{pattern}"
        names = re.sub(r"(/\*\*)+/?$", "/", os.path.expanduser(pattern)).split("/")
        first_glob = next((index for index, name in enumerate(names) if _GLOB_CHARACTER.search(name)), len(names))
        start = "".join(f"{name}/" for name in names[:first_glob])
        try:
            base = real_path(join(folder, start))
        except ValueError:  # Such a path is not looked at. A config that several systems share may still name it.
            base = folder / start
        return cls(base, "/".join(name for name in names[first_glob:] if name not in ("", ".")), ignore_case)

    def covers(self, path: Path) -> bool:
        base, names = self._parts(self.base), self._parts(path)
        if names[: len(base)] != base:
            return False
        return not self.glob or (len(names) > len(base) and self._wildcard.covers("/".join(names[len(base) :])))

    @cached_property
    def _wildcard(self) -> Wildcard:
        return Wildcard(f"./{fold(self.glob) if self.ignore_case else self.glob}")

    def _parts(self, path: Path) -> tuple[str, ...]:
        return tuple(map(fold, path.parts)) if self.ignore_case else path.parts
