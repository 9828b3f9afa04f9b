"""Finds and opens other agents' files. A file that cannot be read is named, and the others are still read."""

import os
import tomllib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import cast

import yaml

from ....tools.base import ToolError
from ....tools.workspace import disk
from ...base.errors import UsageError
from ...base.text import code
from ...config.other_agents.translation import MAX_JSON_BYTES, Table, parse_json
from ...config.user_files import left_out_message, read_text, reason_of
from .found import Found, Gap

MAX_TEXT_BYTES = 1 << 20
MAX_FILES = 500  # Of commands, agents, rules or policies in one folder.
MAX_ENTRIES = 10_000  # Files and folders that are looked at below one folder.


def folder_from(variable: str, default: Path) -> Path:
    """The result may be relative to the folder in which the import runs."""
    return Path(os.path.expanduser(value)) if (value := os.environ.get(variable)) else default


def current_folder() -> Path:
    """The user's own set-up can be read even if the current folder has been removed."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path.home()


def xdg_config() -> Path:
    """Unlike Galley, the other agents use this folder on macOS too."""
    return folder_from("XDG_CONFIG_HOME", Path.home() / ".config")


def short_path(path: Path) -> str:
    return f"~/{path.relative_to(Path.home()).as_posix()}" if path.is_relative_to(Path.home()) else str(path)


def read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise ToolError(f"it is over the limit of {limit >> 20} MB")
    return disk.read(path).data


def read_prose(path: Path) -> str:
    return read_text(path, read_bytes(path, MAX_TEXT_BYTES))


def parse_toml(text: str) -> Table:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"it is not valid TOML ({error})") from None


def _parse_yaml(text: str) -> Table:
    try:
        document: object = yaml.safe_load(text) or {}
    except Exception as error:  # A bad date or tag can raise any exception.
        # The error's text may quote a key, so only its line is shown.
        mark = getattr(error, "problem_mark", None)
        raise ToolError(f"it is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None
    if not isinstance(document, dict):
        raise ToolError("it has to be lines of the form `key: value`")
    return cast(Table, document)


def read_settings(found: Found, path: Path, *, may_restrict: bool = True) -> Table:
    """The table in a JSON, TOML or YAML file, which is empty if the file is missing or cannot be read."""
    try:
        if path.suffix in (".json", ".jsonc"):
            return parse_json(read_bytes(path, MAX_JSON_BYTES))
        return (parse_toml if path.suffix.lower() == ".toml" else _parse_yaml)(read_prose(path))
    except (ToolError, UsageError, OSError) as error:
        if os.path.lexists(path):
            name_unreadable(found, path, error, may_restrict=may_restrict)
        return {}


def name_unreadable(found: Found, path: Path, error: Exception, *, may_restrict: bool = True) -> None:
    found.errors.append(f"{code(short_path(path))} cannot be read: {reason_of(error)}.")
    if may_restrict:
        found.warn(f"Any deny or ask rule in {code(short_path(path))} is left out, as the file cannot be read.", Gap())


def walk(top: Path, skip: Callable[[str], bool]) -> Iterator[Path]:
    """Every file below the folder. Links are followed, as dotfile managers make many, but never in a circle."""
    entries = 0
    for folder, folders, names in os.walk(top, followlinks=True):
        if (entries := entries + len(folders) + len(names)) > MAX_ENTRIES:
            raise ToolError(f"it is over the limit of {MAX_ENTRIES:,} files and folders")
        above = {os.path.realpath(it) for it in (folder, *Path(folder).parents)}
        folders[:] = sorted(it for it in folders if not skip(it) and os.path.realpath(Path(folder, it)) not in above)
        yield from (Path(folder, name) for name in sorted(names) if not skip(name))


def files_in(found: Found, folder: Path, suffix: str, *, may_restrict: bool = False) -> list[Path]:
    """The files with this suffix at any depth, except for hidden ones and a README."""
    try:
        visible = walk(folder, skip=lambda name: name.startswith("."))
        wanted = (path for path in visible if path.suffix.lower() == suffix and path.stem.lower() != "readme")
        if len(paths := list(islice(wanted, MAX_FILES + 1))) > MAX_FILES:
            raise ToolError(f"it is over the limit of {MAX_FILES} files")
    except ToolError as error:
        name_unreadable(found, folder, error, may_restrict=may_restrict)
        return []
    return paths


def for_each_file(found: Found, folder: Path, suffix: str, take: Callable[[str, str], None]) -> None:
    """`take` gets each file's name below the folder, without the suffix, and its text. It may raise a ToolError."""
    for path in files_in(found, folder, suffix):
        try:
            take(path.relative_to(folder).with_suffix("").as_posix(), read_prose(path))
        except (ToolError, OSError) as error:
            found.left_out.append(left_out_message(Path(short_path(path)), error))


def text_in(value: object) -> str:
    return value if isinstance(value, str) else ""
