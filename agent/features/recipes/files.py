"""Finds and reads the files of recipes."""

import os
import re
from pathlib import Path

from ....tools.base import ToolError
from ....tools.workspace import disk
from ...base.errors import UsageError
from ...config.project import FOLDER, Project
from ...config.user_files import reason_of
from . import own_folder, own_recipes
from .format import Recipe, parse


def own_recipe(name: str) -> Path:
    if not (path := own_recipes().get(name.lower())):
        raise UsageError(f'There is no recipe "{name[:100]}" in {own_folder()}.')
    return path


def read_file(path: Path) -> bytes:
    try:
        return disk.read(path).data
    except (OSError, ToolError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {reason_of(error)}.") from None


def read_recipe(path: Path, data: bytes | None = None) -> Recipe:
    return parse(read_file(path) if data is None else data, path)


def read_sub_recipe(parent: Path, written: str, project: Project | None) -> tuple[Recipe, Path]:
    """The recipe that `parent` names, and its file. `project` is given if the parent is one of its trusted files."""
    path, data = sub_recipe_file(parent, written, project)
    return read_recipe(path, data), path


def sub_recipe_file(parent: Path, written: str, project: Project | None) -> tuple[Path, bytes | None]:
    """Its path and, if it is a project's, its trusted content. Raises a UsageError if the parent may not name it."""
    folder = Path(os.path.normpath(parent.absolute().parent))
    path = Path(os.path.normpath(folder / os.path.expanduser(written)))
    if project:
        top = project.root / FOLDER
        if not path.is_relative_to(top) or (data := project.files.get(path.relative_to(top).as_posix())) is None:
            raise UsageError(f"{path} is not one of the trusted files in {top}. Put it there, and run `galley trust`.")
        return path, data
    if folder.resolve() == own_folder().resolve() and not path.is_relative_to(folder):
        # A client can save any text in that folder.
        raise UsageError(f"{path} is outside {folder}. Put it there, or a link to it.")
    return path, None


def check_name(name: str, what: str = "recipe") -> str:
    """The name in lower case. Raises a UsageError if it could not be that of a file and of a command."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f'"{name[:100]}" cannot name a {what}. Use up to 100 letters, digits, dots, `-` and `_`.')
    return name.lower()
