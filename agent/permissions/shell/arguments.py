"""Finds the existing files that the words of a command line name. What a program does with one cannot be known."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ....tools.spelling import join_for_bash, real_path
from .script import Script
from .words import Word
from .wrappers import nested_scripts

MAX_NAMES = 20_000  # The most names that are looked at for one line, including those that its globs are tried on.


class TooManyNamesError(Exception):
    pass


def named_files(script: Script, cwd: Path) -> set[Path]:
    """Returns each file by the name that it was given, and by its real path."""
    scripts = [script, *nested_scripts(script, cwd)]
    folders = {cwd, *(folder for it in scripts for folder in it.folders)}
    names = {name for it in scripts for word in it.words for name in _names_in(word)}
    search = _Search()
    paths = [path for folder in folders for name, is_glob in names for path in search.find(folder, name, is_glob)]
    return {Path(spell(path)) for path in paths for spell in (os.path.normpath, real_path)}


def _names_in(word: Word) -> Iterator[tuple[str, bool]]:
    """Yields each name, and whether it may be a glob. A name may be part of a word: `--file=a`, `@a` or `-fa`."""
    word = word if word.document is None else Word(word.document)
    text, is_expanded = word.text, word.kind != "literal"
    if is_expanded:
        text = re.sub(r"\$(PWD\b|\{PWD\})", ".", re.sub(r"\$(HOME\b|\{HOME\})", "~", text))
        text = re.sub(r"(?<!\$)\{\w*[^{}\w][^{}]*\}", "*", text)  # `a.{txt,md}` names no more than `a.*` does.
    names = {text, *re.split(r"[=:@,{}]", word.text), *re.findall(r"^-\w(.+)", text), *re.findall(r"=(.+)", text)}
    yield from ((os.path.expanduser(name), is_expanded) for name in names if name)


class _Search:
    def __init__(self) -> None:
        self._count = 0

    def find(self, cwd: Path, name: str, is_glob: bool) -> list[Path]:
        self._spend(1)
        try:
            pattern = join_for_bash(cwd, name)
        except ValueError:
            return []
        paths = [Path()] if is_glob else [pattern]
        for part in pattern.parts if is_glob else ():
            paths = [folder / it for folder in paths for it in self._expand(folder, part)]
        return [path for path in paths if os.path.lexists(path)]

    def _expand(self, folder: Path, part: str) -> list[str]:
        """A glob that matches nothing stays as it is. As in bash, only a dot matches the dot of a hidden file."""
        names: list[str] = []
        if re.search(r"[*?[]", part):
            with suppress(OSError):
                names = os.listdir(folder)  # noqa: PTH208
        self._spend(len(names))
        visible = (name for name in names if part.startswith(".") or not name.startswith("."))
        return [part, *(name for name in visible if fnmatchcase(name, part.replace("[^", "[!")))]

    def _spend(self, count: int) -> None:
        self._count += count
        if self._count > MAX_NAMES:
            raise TooManyNamesError
