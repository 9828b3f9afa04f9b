"""The files that an import adds to Galley's config folder."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ....tools.base import ToolError
from ....tools.spelling import real_path
from ....tools.text import replace_surrogates
from ...base.text import code
from ...config.user_files import find_file, list_folder, read_text
from ...core.parts import RESERVED_COMMANDS
from .files import read_bytes, read_prose, short_path, walk
from .found import Found
from .logins import holds_login
from .scan import READERS
from .texts import declared_name, file_name

# `same` and `different` say that Galley has something of that name, which stays as it is.
Status = Literal["new", "same", "different"]

MAX_SKILL_BYTES, MAX_TOTAL_BYTES = 16 << 20, 256 << 20
MAX_INSTRUCTIONS = 40_000  # Characters. The model gets no more of one file.


@dataclass(frozen=True)
class _Content:
    data: bytes
    is_program: bool = False


class NewFiles:
    def __init__(self, folder: Path, cwd: Path) -> None:
        self._folder, self._cwd = folder, cwd
        self._instructions: list[str] = []
        self._files: dict[Path, _Content] = {}
        self._skills: dict[Path, dict[Path, _Content]] = {}  # For each new folder, the files below it.
        self._size = 0
        # What Galley has under each name, together with what is added here.
        self._commands = {_command_name(it.relative_to(folder / "commands")): _text(it) for it in self._own("commands")}
        self._agents = {declared_name(_text(it)) or file_name(it.stem): _text(it) for it in self._own("agents")}
        mains = filter(None, (find_file(it, "SKILL.md") for it in list_folder(folder / "skills")))
        self._skill_texts = {declared_name(_text(it)) or file_name(it.parent.name): _text(it) for it in mains}

    def _own(self, kind: str) -> list[Path]:
        paths = (Path(folder, name) for folder, _, names in os.walk(self._folder / kind) for name in names)
        return [path for path in paths if path.suffix.lower() == ".md"]

    def add_instructions(self, found: Found, texts: list[str]) -> tuple[str, Status]:
        """The instructions of several agents go into one file."""
        path = self._folder / "AGENTS.md"
        if own := find_file(self._folder, "AGENTS.md", "CLAUDE.md"):
            text = _text(own)
            if all(it.strip() in text for it in texts):
                return own.name, "same"
            found.notes.append(
                f"To use its instructions too, add a line @PATH for each file to {code(short_path(own))}."
            )
            return own.name, "different"
        if not (new := [it.strip() for it in dict.fromkeys(texts) if it.strip() not in self._instructions]):
            return path.name, "same"
        self._add_file(path, whole := "\n\n".join([*self._instructions, *new]) + "\n")
        if len(whole) > MAX_INSTRUCTIONS:
            found.notes.append(
                f"The model gets only the first {MAX_INSTRUCTIONS:,} characters of AGENTS.md. Shorten it."
            )
        self._instructions += new
        return path.name, "new"

    def add_command(self, found: Found, name: str, text: str) -> tuple[str, Status]:
        parts = [file_name(part) for part in name.replace(":", "/").split("/")]
        if ":".join(parts) in RESERVED_COMMANDS:
            parts = [f"my-{parts[0]}"]
            found.notes.append(f"{code(f'/{name}')} is built in, so yours is {code(f'/{parts[0]}')}.")
        path = self._folder / "commands" / f"{'/'.join(parts)}.md"
        return f"/{':'.join(parts)}", self._add_named(self._commands, ":".join(parts), path, text)

    def add_agent(self, name: str, text: str) -> tuple[str, Status]:
        return name, self._add_named(self._agents, name, self._folder / "agents" / f"{name}.md", text)

    def add_skill(self, source: Path) -> tuple[str, Status]:
        text = read_prose(find_file(source, "SKILL.md") or source / "SKILL.md")
        name, folder = declared_name(text) or file_name(source.name), self._folder / "skills" / source.name
        if name in self._skill_texts:
            return name, "same" if self._skill_texts[name] == text else "different"
        if os.path.lexists(folder) or folder in self._skills:
            return name, "different"
        files: dict[Path, _Content] = {}
        size = 0
        for path in filter(os.path.exists, walk(source, skip=lambda it: it in (".git", "__pycache__", ".DS_Store"))):
            if (size := size + path.stat().st_size) > MAX_SKILL_BYTES:
                raise ToolError(f"it is over the limit of {MAX_SKILL_BYTES >> 20} MB. Link to it from {folder.parent}")
            data = read_bytes(path, MAX_SKILL_BYTES)
            _require_no_login(data.decode("latin-1"), code(path.name))
            files[path.relative_to(source)] = _Content(data, bool(path.stat().st_mode & 0o100))
        self._reserve(folder, size)
        self._skills[folder], self._skill_texts[name] = files, text
        return name, "new"

    def _add_named(self, known: dict[str, str], name: str, path: Path, text: str) -> Status:
        text = replace_surrogates(text)
        if name in known:
            return "same" if known[name].strip() == text.strip() else "different"
        if os.path.lexists(path):
            return "different"
        self._add_file(path, text)
        known[name] = text
        return "new"

    def _add_file(self, path: Path, text: str) -> None:
        _require_no_login(text, "it")
        self._reserve(path, len(data := replace_surrogates(text).encode()))
        self._files[path] = _Content(data)

    def _reserve(self, path: Path, size: int) -> None:
        real = real_path(path)
        for reader in READERS.values():
            if real.is_relative_to(os.path.realpath(self._cwd / reader.folder())):
                raise ToolError(
                    f"a link leads from Galley's folder into that of {reader.TITLE}, which is never changed"
                )
        if self._size + size > MAX_TOTAL_BYTES:
            raise ToolError(f"one import copies at most {MAX_TOTAL_BYTES >> 20} MB. Run it again for the rest")
        self._size += size

    def write(self) -> None:
        """Each file, and each skill, appears whole or not at all. So a run that was cut off can be repeated."""
        for path, content in self._files.items():
            _create(path, {Path(): content})
        for folder, files in self._skills.items():
            _create(folder, files)


def _create(target: Path, files: dict[Path, _Content]) -> None:
    """The paths are relative to the target, and only the user can read the files."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".import-") as temporary:
        draft = Path(temporary, "draft")
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content.data)
            (draft / name).chmod(0o700 if content.is_program else 0o600)
        if not os.path.lexists(target):
            draft.rename(target)


def _require_no_login(text: str, subject: str) -> None:
    if holds_login(text):
        raise ToolError(f"{subject} holds a model's key, and no login is copied")


def _command_name(path: Path) -> str:
    return ":".join(path.with_suffix("").parts).lower()


def _text(path: Path) -> str:
    """A file of Galley's that cannot be read still keeps its name."""
    with suppress(ToolError, OSError):
        return read_text(path)
    return ""
