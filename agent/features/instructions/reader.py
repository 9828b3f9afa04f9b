"""Reads the instruction files of a folder and the files that they import, under the read rules."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ....tools.base import ToolError
from ....tools.paths import is_within
from ....tools.secrets import Secrets
from ....tools.spelling import real_path
from ...base.markdown import file_references
from ...base.text import code
from ...config.user_files import find_referenced, left_out_message, read_text, require_readable, resolve_inside
from ...permissions.policy import Policy
from .formats import CURSOR_RULES, Condition, Format, files_in, parse

MAX_CHARACTERS = 40_000  # Of one file.
MAX_FILES = 500  # The instruction files and rules of one folder.
MAX_IMPORTS = 100  # The files that one of those imports, directly or not.
MAX_HOPS = 4
PROSE = ("", ".md", ".mdc", ".mdx", ".markdown", ".txt")  # In an imported file of another kind, `@` is no import.


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    is_cut: bool = False
    is_imported: bool = False


@dataclass(frozen=True)
class Source:
    """An instruction file or a rule."""

    document: Document
    form: Format
    condition: Condition
    folder: Path  # It holds for the files below this folder.
    project: Path | None  # Links and imports must not lead out of this folder. None for the user's own file.

    def covers(self, path: Path) -> bool:
        """Cursor does not say where the globs of a nested rule start, so both its folder and the project are tried."""
        if not self.condition.globs or path == self.folder or not is_within(path, self.folder):
            return False
        starts = {self.folder, self.project or self.folder}
        return any(self.condition.covers(path.relative_to(start).as_posix()) for start in starts)


class Reader:
    """It reads each file once, so it serves for one turn. It blocks, and so is used in a thread."""

    def __init__(self, top: Path, policy: Policy, secrets: Secrets) -> None:
        self.problems: list[str] = []
        self._top, self._policy, self._secrets = top, policy, secrets
        self._texts: dict[Path, str] = {}
        self._sources: dict[tuple[Path, Path | None], list[Source]] = {}
        self._documents: dict[Source, list[Document]] = {}

    def sources(self, folder: Path, project: Path | None) -> list[Source]:
        if (folder, project) not in self._sources:
            self._sources[folder, project] = list(self._read_sources(folder, project))
        return self._sources[folder, project]

    def documents(self, source: Source) -> list[Document]:
        """Each imported file comes before the file that imports it, which so has the last word."""
        if source not in self._documents:
            # Cursor's rules name files from the top of the project.
            more = [source.folder] if source.form is CURSOR_RULES else []
            seen = {os.path.realpath(source.document.path)}
            self._documents[source] = list(self._with_imports(source.document, source.project, more, seen, hops=0))
        return self._documents[source]

    def _read_sources(self, folder: Path, project: Path | None) -> Iterator[Source]:
        files = list(islice(files_in(folder, project), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            self.problems.append(f"Only the first {MAX_FILES} instruction files and rules of {code(folder)} are used.")
        for path, form in files[:MAX_FILES]:
            try:
                condition, text = parse(self._read(path, project), form)
            except (ToolError, OSError) as error:
                self.problems.append(left_out_message(path, error))
            else:
                if text:
                    yield Source(_document(path, text), form, condition, folder, project)

    def _with_imports(
        self, document: Document, project: Path | None, more_folders: list[Path], seen: set[str], hops: int
    ) -> Iterator[Document]:
        is_prose = hops == 0 or document.path.suffix.lower() in PROSE
        folders = [real_path(document.path).parent, document.path.parent, *more_folders]
        imports: set[str] = set()
        for reference in dict.fromkeys(file_references(document.text) if is_prose else ()):
            if not (path := self._find(reference, folders, document.path)):
                continue
            imports.add(reference)
            if (real := os.path.realpath(path)) in seen:
                continue
            try:
                if hops == MAX_HOPS or len(seen) > MAX_IMPORTS:
                    raise ToolError(f"imports are followed for {MAX_HOPS} hops and {MAX_IMPORTS} files at most")
                seen.add(real)
                # A project's file stays a project's file when the user's own file imports it.
                limit = project or (
                    self._top if is_within(path, self._top) or is_within(Path(real), self._top) else None
                )
                imported = _document(path, self._read(path, limit), is_imported=True)
            except (ToolError, OSError) as error:
                self.problems.append(f"{left_out_message(path, error)} It is an import of {code(document.path)}.")
            else:
                yield from self._with_imports(imported, limit, [], seen, hops + 1)
        if not all(word.startswith("@") and word[1:] in imports for word in document.text.split()):
            yield document

    def _find(self, reference: str, folders: list[Path], importer: Path) -> Path | None:
        """Most words that start with `@` and name no file were never meant to, so only a clear path is reported."""
        if (path := find_referenced(reference, folders)) is None and re.fullmatch(r"[\w./~ -]{1,300}\.md", reference):
            self.problems.append(f"{code(importer)} imports {code(reference)}, but there is no such file.")
        return None if path is None or os.path.isdir(path) else path

    def _read(self, path: Path, project: Path | None) -> str:
        require_readable(self._policy, path, real := resolve_inside(path, project))
        if real not in self._texts:
            self._texts[real] = self._secrets.hide(read_text(real)).strip()[: 2 * MAX_CHARACTERS]  # With front matter.
        return self._texts[real]


def _document(path: Path, text: str, is_imported: bool = False) -> Document:
    return Document(path, text[:MAX_CHARACTERS], len(text) > MAX_CHARACTERS, is_imported)
