"""Recipes: prompts with parameters, checks and MCP servers, in goose's format.

Every session imports this module and `library`. The others load Jinja and YAML, and so are imported on first use.
"""

from functools import partial

from ...base.errors import UsageError
from ...core.feature import Feature, Part, SessionContext
from ...core.parts import ToolServers
from .library import check_name, read_recipe, recipes_for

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


METHODS = {
    "recipes/list": ".methods:list_all",
    "recipes/parse": ".methods:parse_text",
    "recipes/save": ".methods:save",
    "recipes/delete": ".methods:delete",
}
FEATURE = Feature(setup, METHODS)
