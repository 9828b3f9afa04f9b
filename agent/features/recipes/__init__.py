"""Recipes: prompts with parameters, checks and MCP servers, in goose's format."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...config.places import config_file
from ...config.project import FOLDER, Project
from ...core.feature import Feature, Part, SessionContext

if TYPE_CHECKING:
    from .command import RecipeRunner

SUFFIXES = (".yaml", ".yml", ".json")


def setup(context: SessionContext) -> list[Part]:
    def new_runner() -> "RecipeRunner":
        from .command import RecipeRunner
        from .command_files import project_commands
        from .services import Services

        return RecipeRunner(Services.of(context), context.dialogs, project_commands(context.config.project))

    if not (own_recipes() or project_recipes(context.config.project)):
        context.parts.defer(lambda: [new_runner()], "RecipeRunner")  # A client may still save a recipe.
        return []
    from .command_files import own_commands

    runner = new_runner()
    context.warnings.extend(runner.set_commands(own_commands()))
    return [runner]


def own_recipes() -> dict[str, Path]:
    """The user's own, by name."""
    return _by_name(sorted(own_folder().glob("*")))


def project_recipes(project: Project) -> dict[str, Path]:
    """Those among the project's trusted files, by name."""
    folder = project.root / FOLDER
    trusted = [folder / name for name in sorted(project.files)]
    return _by_name([path for path in trusted if path.parent == folder / "recipes"])


def own_folder() -> Path:
    return config_file().parent / "recipes"


def _by_name(paths: list[Path]) -> dict[str, Path]:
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
