"""Finds the recipe of each slash command."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from ...base.errors import StoreError, UsageError
from ...config.project import FOLDER, Project
from . import own_recipes, project_recipes
from .command_names import commands_of, read_choices
from .files import check_name, read_recipe
from .format import Recipe

MAX_RECIPES = 200  # Of the user, and as many of a project.


@dataclass(frozen=True)
class CommandFile:
    recipe: Recipe
    path: Path
    project: Project | None  # It is given if the recipe is one of its trusted files.


@dataclass
class CommandFiles:
    files: dict[str, CommandFile | None] = field(default_factory=dict[str, CommandFile | None])  # None if it is broken.
    warnings: list[str] = field(default_factory=list[str])
    read_at: float = field(default_factory=time.monotonic)

    def read(self, paths: dict[str, Path], project: Project | None = None) -> None:
        if len(paths) > MAX_RECIPES:
            self.warnings.append(f"Of {len(paths)} recipes, only {MAX_RECIPES} are used.")
        for name, path in sorted(paths.items())[:MAX_RECIPES]:
            data = project.files[path.relative_to(project.root / FOLDER).as_posix()] if project else None
            try:
                self.files[check_name(name)] = CommandFile(read_recipe(path, data), path, project)
            except UsageError as error:
                self.files[name] = None
                self.warnings.append(f"A recipe is left out. {error}")


def project_commands(project: Project) -> CommandFiles:
    found = CommandFiles()
    found.read(project_recipes(project), project)
    return found


def own_commands() -> CommandFiles:
    found = CommandFiles()
    if paths := own_recipes():
        try:
            chosen = read_choices()
        except StoreError as error:
            chosen = {}
            found.warnings.append(f"{error} Until then, each recipe's command has the recipe's name.")
        commands = commands_of(paths, chosen)
        for name in sorted(paths.keys() - commands.keys() - chosen.keys()):
            found.warnings.append(f"`/{name}` runs another recipe. Rename {paths[name]} to use it.")
        found.read({command: paths[name] for name, command in commands.items()})
    return found
