"""Recipes: prompts with parameters, checks and MCP servers, in goose's format.

Every session imports this module, which finds the files. The others load Jinja and YAML, so they are imported late.
"""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ....tools.base import ToolError
from ....tools.workspace import disk
from ...base.errors import StoreError, UsageError
from ...config.places import config_file, replace_file
from ...config.project import FOLDER, Project
from ...core.feature import Feature, Part, SessionContext
from ...core.parts import ToolServers

if TYPE_CHECKING:
    from .format import Recipe

SUFFIXES = (".yaml", ".yml", ".json")
MAX_RECIPES = 200


def setup(context: SessionContext) -> list[Part]:
    if not (files := recipes_for(context.config.project)):
        return []
    from .command import RecipeRunner

    servers = partial(context.parts.find, ToolServers)
    check, models = context.config.settings.check, context.model.models
    runner = RecipeRunner(context.cwd, check, models, servers, context.dialogs, context.emit, context.secrets)
    if len(files) > MAX_RECIPES:
        context.warnings.append(f"Of {len(files)} recipes, only {MAX_RECIPES} are used.")
    parts: list[Part] = [runner]
    for name, (path, data) in sorted(files.items())[:MAX_RECIPES]:
        try:
            parts.append(runner.command(check_name(name), read_recipe(path, data), path))
            if name in context.parts.commands:
                context.warnings.append(f"`/{name}` is another command. Rename your recipe's file to use it.")
        except UsageError as error:
            context.warnings.append(context.secrets.hide(f"A recipe is left out. {error}"))
    return parts


def own_recipes() -> dict[str, Path]:
    """The user's own, by name."""
    return _by_name(sorted(_folder().glob("*")))


def recipes_for(project: Project) -> dict[str, tuple[Path, bytes | None]]:
    """Each recipe's file, by name. A project's file replaces the user's, and comes with its trusted content."""
    folder = project.root / FOLDER
    trusted = {folder / name: data for name, data in sorted(project.files.items())}
    paths = own_recipes() | _by_name([path for path in trusted if path.parent == folder / "recipes"])
    return {name: (path, trusted.get(path)) for name, path in paths.items()}


def read_recipe(path: Path, data: bytes | None = None) -> "Recipe":
    from .format import parse

    try:
        return parse(disk.read(path).data if data is None else data, path)
    except (OSError, ToolError) as error:
        raise UsageError(f"Cannot read {path}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.") from None


def save_recipe(name: str, data: bytes) -> Path:
    """Replace any recipe of that name. Nothing is written unless the new one is valid."""
    path = own_recipes().get(check_name(name)) or _folder() / f"{check_name(name)}.yaml"
    read_recipe(path, data)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data.decode())
    except OSError as error:
        raise StoreError(f"Cannot save {path}: {error.strerror}.") from None
    return path


def delete_recipe(name: str) -> None:
    if not (path := own_recipes().get(name.lower())):
        raise UsageError(f'There is no recipe "{name[:100]}" in {_folder()}.')
    try:
        path.unlink()
    except OSError as error:
        raise StoreError(f"Cannot delete {path}: {error.strerror}.") from None


def check_name(name: str) -> str:
    """The name in lower case. Raises a UsageError if it could not be that of a file and of a command."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f'"{name[:100]}" cannot name a recipe. Use up to 100 letters, digits, dots, `-` and `_`.')
    return name.lower()


def _folder() -> Path:
    return config_file().parent / "recipes"


def _by_name(paths: list[Path]) -> dict[str, Path]:
    return {it.stem.lower(): it for it in paths if it.suffix.lower() in SUFFIXES and not it.name.startswith(".")}


METHODS = {
    "recipes/list": ".methods:list_all",
    "recipes/parse": ".methods:parse_text",
    "recipes/save": ".methods:save",
    "recipes/delete": ".methods:delete",
}
FEATURE = Feature(setup, METHODS)
