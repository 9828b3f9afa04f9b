"""Recipes: prompts with parameters, checks and MCP servers, in goose's format.

Every session imports this module and `library`. The others load Jinja and YAML, and so are imported on first use.
"""

from functools import partial

from ...base.errors import UsageError
from ...core.context import Feature, SessionContext
from ...core.feature import Command, Part, ToolServers
from ...core.warnings import SetupWarnings
from .library import check_name, read_recipe, recipes_for

MAX_RECIPES = 200


def setup(context: SessionContext) -> list[Part]:
    if not (files := recipes_for(context.config.project)):
        return []
    from .command import RecipeRunner

    find_servers, check = partial(context.parts.find, ToolServers), context.config.settings.check
    runner = RecipeRunner(
        context.cwd, check, context.model.models, find_servers, context.dialogs, context.emit, context.secrets
    )
    commands: list[Command] = []
    problems = [f"Of {len(files)} recipes, only {MAX_RECIPES} are used."] if len(files) > MAX_RECIPES else []
    for name, (path, data) in sorted(files.items())[:MAX_RECIPES]:
        try:
            commands.append(runner.command(check_name(name), read_recipe(path, data), path))
        except UsageError as error:
            problems.append(context.secrets.hide(f"A recipe is left out. {error}"))
    taken = context.parts.commands
    for name in (command.name for command in commands if command.name in taken):
        problems.append(f"`/{name}` is another command. Rename your recipe's file to use it.")
    return [*commands, runner, SetupWarnings(problems, context.emit)]


FEATURE = Feature(
    setup,
    methods={
        "recipes/list": ".methods:list_all",
        "recipes/parse": ".methods:parse_text",
        "recipes/save": ".methods:save",
        "recipes/delete": ".methods:delete",
    },
)
