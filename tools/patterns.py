"""Sets of paths, as permission rules and the sandbox name them."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

_WILD = re.compile(r"[*?\[{]")


MAX_LENGTH = 500
MAX_ALTERNATIVES = 64

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Wildcard:
    """Has `*`, `?`, `[a-z]`, `**`, `{a,b}` and a leading `!`. Without a slash, it matches a name at any depth."""

    def __init__(self, pattern: str) -> None:
        self._negated = pattern.startswith("!")
        self._alternatives = [_segments(choice) for choice in _expand(pattern.removeprefix("!"))]

    def matches(self, path: str) -> bool:
        names = path.split("/")
        return any(_match(segments, names) for segments in self._alternatives) != self._negated

    def covers(self, path: str) -> bool:
        """Whether it matches the path, or a folder that the path is in."""
        names = path.split("/")
        return any(_match([*segments, "**"], names) for segments in self._alternatives)


def _expand(pattern: str) -> list[str]:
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
    reached = {0}  # how many names the segments so far can cover
    for segment in segments:
        if segment == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            # Equality is for names such as `[id].tsx`.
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
    """The paths below `base` that `glob` matches, or else `base` itself, each with all that is in it."""

    base: Path  # resolved
    glob: str = ""
    ignore_case: bool = False  # for what is refused, since many disks do not tell .ENV from .env

    @classmethod
    def parse(cls, pattern: str, folder: Path, ignore_case: bool = False) -> "PathPattern":
        """As in .gitignore, a pattern with no slash matches at any depth. `/` and `~` begin absolute ones."""
        if "/" not in pattern.rstrip("/") and pattern not in ("/", "~", "~/", ".", "./", "..", "../"):
            pattern = f"**/{pattern}"
        parts = PurePosixPath(re.sub(r"(/\*\*)+/?$", "/", os.path.expanduser(pattern))).parts
        plain = next((index for index, part in enumerate(parts) if _WILD.search(part)), len(parts))
        return cls(Path(os.path.realpath(folder.joinpath(*parts[:plain]))), "/".join(parts[plain:]), ignore_case)

    def covers(self, path: Path) -> bool:
        base, names = self._folded(self.base), self._folded(path)
        if names[: len(base)] != base:
            return False
        return not self.glob or (len(names) > len(base) and self._wildcard.covers("/".join(names[len(base) :])))

    @cached_property
    def _wildcard(self) -> Wildcard:
        return Wildcard(f"./{self.glob.casefold() if self.ignore_case else self.glob}")

    def _folded(self, path: Path) -> tuple[str, ...]:
        return tuple(map(str.casefold, path.parts)) if self.ignore_case else path.parts
