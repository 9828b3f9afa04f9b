"""Finds the command files: the user's own, and those of a project's `.galley` and `.claude` folders."""

import os
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ....tools.base import ToolError
from ...config import user_files
from ...config.places import config_file
from ...config.project import FOLDER, Project
from ..command_files.file import CommandFile, claude_variables
from .search import LeftOut, Problems, Search

CLAUDE_FOLDER = ".claude/commands"
MAX_COMMANDS = 500
MAX_CHARACTERS = 100_000


@dataclass
class Found:
    commands: dict[Path, CommandFile] = field(default_factory=dict[Path, CommandFile])
    problems: Problems = field(default_factory=Problems)


def find_own_commands(search: Search) -> Found:
    found, files = Found(), _own_files(search.project)
    if len(files) > MAX_COMMANDS:
        found.problems.limits.append(f"Of {len(files)} command files, only {MAX_COMMANDS} are used.")
    for name, (path, data) in sorted(files.items())[:MAX_COMMANDS]:
        try:
            found.commands[path] = parse_own_command(name, user_files.read_text(path, data), data is not None, search)
        except (ToolError, OSError) as error:
            found.problems.left_out.append(LeftOut(name, path, error))
    return found


def parse_own_command(name: str, text: str, of_project: bool, search: Search) -> CommandFile:
    top, cwd = search.folders[0], search.folders[-1]
    return CommandFile.of(name, *_parse(text, search), top if of_project else None, (cwd, top), None)


def find_claude_commands(search: Search) -> Found:
    """Those in `.claude/commands` need no trust, since they grant nothing. The nearest of one name is kept."""
    found, top, cwd = Found(), search.folders[0], search.folders[-1]
    paths = {
        "-".join(_name(path, folder / CLAUDE_FOLDER).split()): (path, folder)
        for folder in search.folders
        for path in islice(user_files.walk(folder / CLAUDE_FOLDER, top, (".md",)), MAX_COMMANDS + 1)
    }
    if len(paths) > MAX_COMMANDS:
        found.problems.limits.append(f"Only {MAX_COMMANDS} commands of `{CLAUDE_FOLDER}` are used.")
    for name, (path, folder) in sorted(paths.items())[:MAX_COMMANDS]:
        try:
            user_files.require_readable(search.policy, path, real := user_files.resolve_inside(path, top))
            fields, body = _parse(user_files.read_text(real), search)
            variables = claude_variables(folder, search.session_id)
            found.commands[path] = CommandFile.of(name, fields, body, top, (cwd, folder), variables)
        except (ToolError, OSError) as error:
            found.problems.left_out.append(LeftOut(name, path, error))
    return found


def _own_files(project: Project) -> dict[str, tuple[Path, bytes | None]]:
    """Each command's file, by name. A project's file replaces the user's, and comes with its trusted content."""
    own, shared = config_file().parent / "commands", project.root / FOLDER / "commands"
    found = [
        *((own, Path(folder, name), None) for folder, _, names in os.walk(own) for name in sorted(names)),
        *((shared, project.root / FOLDER / name, data) for name, data in sorted(project.files.items())),
    ]
    return {
        _name(path, folder): (path, data)
        for folder, path, data in found
        if path.is_relative_to(folder) and path.suffix.lower() == ".md" and not path.name.startswith(".")
    }


def _name(path: Path, folder: Path) -> str:
    return ":".join(path.relative_to(folder).parts).lower().removesuffix(".md")


def _parse(text: str, search: Search) -> tuple[dict[str, object], str]:
    if len(text) > MAX_CHARACTERS:
        raise ToolError(f"it is past the limit of {MAX_CHARACTERS:,} characters")
    return user_files.parse_front_matter(search.secrets.hide(text), user_files.quote_loose_values)
