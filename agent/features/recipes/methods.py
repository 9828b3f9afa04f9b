"""The extension methods for the user's own recipes."""

import asyncio
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from ....tools.base import JsonObject
from ...base.errors import UsageError
from ...sessions.methods import Host, Params, Reply
from . import delete_recipe, own_recipes, read_recipe, save_recipe
from .format import MAX_BYTES, parse


def _encodable(value: object) -> object:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


class Named(Params):
    name: str = Field(max_length=255)


class WithText(Params):
    text: Annotated[str, Field(max_length=MAX_BYTES), BeforeValidator(_encodable)]


class Save(Named, WithText):
    pass


class RecipeFile(Reply):
    name: str
    path: str


class ListedRecipe(RecipeFile):
    title: str
    description: str


class BrokenRecipe(RecipeFile):
    error: str


class Recipes(Reply):
    recipes: list[ListedRecipe | BrokenRecipe]


class Parsed(Reply):
    recipe: JsonObject
    ignored: list[str]


class Saved(Reply):
    path: str


async def list_all(host: Host, request: Params) -> Recipes:
    """Lists the user's own recipes. A broken one has `error` in place of `title` and `description`."""
    return Recipes(recipes=await asyncio.to_thread(lambda: [_listed(*item) for item in own_recipes().items()]))


async def parse_text(host: Host, request: WithText) -> Parsed:
    """Parses a recipe. `recipe` has the same field names as the file, and `ignored` names what Galley does not use."""
    recipe = await asyncio.to_thread(parse, request.text.encode(), "The recipe")
    return Parsed(recipe=recipe.model_dump(mode="json"), ignored=list(recipe.ignored()))


async def save(host: Host, request: Save) -> Saved:
    """Saves a recipe, and replaces any other of that name. A name consists of letters, digits, `.`, `-` and `_`."""
    return Saved(path=str(await asyncio.to_thread(save_recipe, request.name, request.text.encode())))


async def delete(host: Host, request: Named) -> Reply:
    """Deletes one of the user's own recipes."""
    await asyncio.to_thread(delete_recipe, request.name)
    return Reply()


def _listed(name: str, path: Path) -> ListedRecipe | BrokenRecipe:
    try:
        recipe = read_recipe(path)
    except UsageError as error:
        return BrokenRecipe(name=name, path=str(path), error=str(error))
    return ListedRecipe(name=name, path=str(path), title=recipe.title, description=recipe.description)
