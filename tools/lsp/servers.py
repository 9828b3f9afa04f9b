"""The language servers that Galley knows, and the search for their programs."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ...system.search_path import programs_for
from ..base import JsonObject
from ..patterns import Wildcard
from ..work_tree import folders_up_to_top

OFF_VARIABLE = "GALLEY_LSP"
BIN = "Scripts" if sys.platform == "win32" else "bin"
ENVIRONMENTS = (".venv", "venv")
FIRST_TSC_WITH_SERVER = 7
_PROGRAM_FOLDERS = (*(f"{it}/{BIN}" for it in ENVIRONMENTS), "node_modules/.bin")


@dataclass(frozen=True)
class Language:
    name: str
    files: Sequence[str] = ()  # globs for the files that its server checks
    commands: Sequence[Sequence[str]] = ()  # The first one that is installed is used.
    project_files: Sequence[str] = ()  # globs for other files whose changes the server must hear of
    is_configured: bool = False  # whether the user has a table for it, and so expects it to work

    def checks(self, relative: str) -> bool:
        return any(glob.matches(relative) for glob in self._globs)

    @cached_property
    def _globs(self) -> list[Wildcard]:
        return [Wildcard(glob) for glob in self.files]


KNOWN = (
    Language(
        "python",
        ("*.py", "*.pyi"),
        (("ty", "server"), ("pyright-langserver", "--stdio"), ("basedpyright-langserver", "--stdio")),
        ("pyproject.toml", "ty.toml", "pyrightconfig.json"),
    ),
    Language(
        "typescript",
        ("*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}",),
        (("tsc", "--lsp", "--stdio"), ("typescript-language-server", "--stdio")),
        ("*.json",),
    ),
    Language("go", ("*.go",), (("gopls",),), ("go.mod", "go.sum", "go.work")),
    Language("rust", ("*.rs",), (("rust-analyzer",),), ("Cargo.toml", "Cargo.lock")),
)


@dataclass(frozen=True)
class Quirks:
    options: JsonObject = field(default_factory=JsonObject)  # its `initializationOptions`
    reports_status: bool = False  # whether it answers before it has loaded the project, and says when it has


QUIRKS = {
    "gopls": Quirks({"pullDiagnostics": True}),
    # `cargo check` rarely ends in the time that an edit waits. Cache priming only delays the first answer.
    "rust-analyzer": Quirks({"checkOnSave": False, "cachePriming": {"enable": False}}, reports_status=True),
    "typescript-language-server": Quirks(
        {"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}}
    ),
}


class Table(Protocol):
    """An `[lsp.NAME]` table of the settings."""

    command: list[str] | None
    files: list[str] | None
    enabled: bool


def languages(tables: Mapping[str, Table]) -> tuple[list[Language], list[str]]:
    """The languages that are turned on, with the user's own first, and a message for each table that is not usable."""
    if os.environ.get(OFF_VARIABLE, "").lower() in ("0", "off", "false"):
        return [], []
    known = {it.name: it for it in KNOWN}
    usable: list[Language] = []
    mistakes: list[str] = []
    for name, table in tables.items():
        base = known.pop(name, Language(name))
        commands = [table.command] if table.command else base.commands
        language = replace(base, files=table.files or base.files, commands=commands, is_configured=True)
        if not table.enabled:
            continue
        if not (language.files and language.commands):
            names = ", ".join(it.name for it in KNOWN)
            mistakes.append(f"[lsp.{name}] is ignored. Give it `command` and `files`, or name it one of {names}.")
            continue
        try:
            language.checks("")
            usable.append(language)
        except ValueError:
            mistakes.append(f"[lsp.{name}] is ignored. Its `files` must be simple globs, relative to the project.")
    return [*usable, *known.values()], mistakes


def find_command(language: Language, cwd: Path, path: Sequence[str]) -> list[str] | None:
    """The command with its program's full path. A server in the project comes before one in the folders of `path`.

    It may be a program that the model has written, so run it only in the sandbox or with the user's permission.
    """
    in_project = [str(it / sub) for it in folders_up_to_top(cwd) for sub in _PROGRAM_FOLDERS]
    # What was installed along with Galley, as in a checkout of Galley, was not chosen for this project.
    own = Path(sys.prefix, BIN) if sys.prefix != sys.base_prefix else None
    on_path = [it for it in path if Path(it) != own]
    for folders in (in_project, on_path):
        for name, *arguments in language.commands:
            for program in programs_for(os.path.expanduser(name), cwd, folders):
                if name != "tsc" or _has_server(Path(program)):
                    return [program, *arguments]
    return None


def environments(cwd: Path) -> Iterator[Path]:
    """The Python environments that the project may use."""
    candidates = [it / name for it in folders_up_to_top(cwd) for name in ENVIRONMENTS]
    candidates += [Path(it) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (it := os.environ.get(name))]
    return (it for it in candidates if os.path.isdir(it / BIN))


def _has_server(tsc: Path) -> bool:
    # npm links to the program in its package. pnpm writes a script, which has the package beside its folder.
    for package in (Path(os.path.realpath(tsc)).parent.parent, tsc.parent.parent / "typescript"):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if (manifest := package / "package.json").is_file():
                return int(json.loads(manifest.read_bytes())["version"].split(".")[0]) >= FIRST_TSC_WITH_SERVER
    return False
