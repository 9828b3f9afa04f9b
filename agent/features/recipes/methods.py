"""The extension methods for the user's own recipes."""

import asyncio
from pathlib import Path

from ....tools.base import JsonObject
from ...base.errors import UsageError
from ...sessions.methods import Host, Params
from . import delete_recipe, own_recipes, read_recipe, save_recipe
from .format import parse


class Named(Params):
    name: str


class WithText(Params):
    text: str

    @property
    def data(self) -> bytes:
        return self.text.encode(errors="replace")


class Save(Named, WithText):
    pass


async def list_all(host: Host, request: Params) -> JsonObject:
    return {"recipes": await asyncio.to_thread(lambda: [_listed(*item) for item in own_recipes().items()])}


async def parse_text(host: Host, request: WithText) -> JsonObject:
    recipe = await asyncio.to_thread(parse, request.data, "The recipe")
    return {"recipe": recipe.model_dump(mode="json"), "ignored": list(recipe.ignored())}


async def save(host: Host, request: Save) -> JsonObject:
    return {"path": str(await asyncio.to_thread(save_recipe, request.name, request.data))}


async def delete(host: Host, request: Named) -> JsonObject:
    delete_recipe(request.name)
    return {}


def _listed(name: str, path: Path) -> JsonObject:
    try:
        recipe = read_recipe(path)
    except UsageError as error:
        return {"name": name, "path": str(path), "error": str(error)}
    return {"name": name, "path": str(path), "title": recipe.title, "description": recipe.description}
