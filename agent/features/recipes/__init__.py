"""Recipes: prompts with parameters, checks and MCP servers, in goose's format.

Every session imports this module, which finds the files. Those that load Jinja and YAML are imported late.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ....tools.base import ToolError
from ....tools.spelling import is_windows_device
from ....tools.workspace import disk
from ...base.errors import StoreError, UsageError
from ...config.places import config_file, replace_file
from ...config.project import FOLDER, Project
from ...config.user_files import reason_of
from ...core.feature import Feature, Part, SessionContext

if TYPE_CHECKING:
    from .format import Recipe

SUFFIXES = (".yaml", ".yml", ".json")


def setup(context: SessionContext) -> list[Part]:
    from .command import RecipeRunner
    from .command_files import own_commands, project_commands
    from .services import Services

    runner = RecipeRunner(Services.of(context), context.dialogs, project_commands(context.config.project))
    context.warnings.extend(map(context.secrets.hide, runner.set_commands(own_commands())))
    return [runner]


def own_recipes() -> dict[str, Path]:
    """The user's own, by name."""
    return by_name(sorted(own_folder().glob("*")))


def own_recipe(name: str) -> Path:
    if not (path := own_recipes().get(name.lower())):
        raise UsageError(f'There is no recipe "{name[:100]}" in {own_folder()}.')
    return path


def read_file(path: Path) -> bytes:
    try:
        return disk.read(path).data
    except (OSError, ToolError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {reason_of(error)}.") from None


def read_recipe(path: Path, data: bytes | None = None) -> "Recipe":
    from .format import parse

    return parse(read_file(path) if data is None else data, path)


def read_sub_recipe(parent: Path, written: str, project: Project | None) -> tuple["Recipe", Path]:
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


def save_recipe(name: str, data: bytes) -> Path:
    """Replace any recipe of that name. Nothing is written unless the new one is valid."""
    if not (path := own_recipes().get(check_name(name))):
        if is_windows_device(name):
            raise UsageError(f'"{name}" cannot name a recipe, because Windows has a device of that name.')
        path = own_folder() / f"{check_name(name)}.yaml"
    read_recipe(path, data)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data.decode())
    except OSError as error:
        raise StoreError(f"Cannot save {path}: {error.strerror or error}.") from None
    return path


def delete_recipe(name: str) -> None:
    path = own_recipe(name)
    try:
        path.unlink()
    except OSError as error:
        raise StoreError(f"Cannot delete {path}: {error.strerror}.") from None


def check_name(name: str, what: str = "recipe") -> str:
    """The name in lower case. Raises a UsageError if it could not be that of a file and of a command."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f'"{name[:100]}" cannot name a {what}. Use up to 100 letters, digits, dots, `-` and `_`.')
    return name.lower()


def own_folder() -> Path:
    return config_file().parent / "recipes"


def by_name(paths: list[Path]) -> dict[str, Path]:
    return {it.stem.lower(): it for it in paths if it.suffix.lower() in SUFFIXES and not it.name.startswith(".")}


METHODS = {
    "recipes/list": ".methods:list_all",
    "recipes/parse": ".methods:parse_text",
    "recipes/save": ".methods:save",
    "recipes/delete": ".methods:delete",
    "recipes/slash-command": ".methods:set_slash_command",
    "recipes/encode": ".methods:encode",
    "recipes/decode": ".methods:decode",
    "recipes/to-yaml": ".methods:to_yaml",
    "recipes/scan": ".methods:scan",
}
FEATURE = Feature(setup, METHODS)
