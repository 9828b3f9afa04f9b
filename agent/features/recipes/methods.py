"""The extension methods for recipes."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ....tools.base import JsonObject
from ....tools.secrets import Secrets
from ...base.errors import StoreError, UsageError
from ...core.parts import RESERVED_COMMANDS
from ...sessions.methods import ExactParams, Host, Params, Reply
from . import own_recipes
from .changes import delete_recipe, save_recipe
from .command import RecipeRunner
from .command_files import own_commands
from .command_names import Choices, choose_command, commands_of, forget_command, read_choices
from .convert import MAX_LINK, as_yaml, decode_link, encode_link
from .files import own_recipe, read_file, read_recipe
from .format import MAX_BYTES, Recipe, parse, plain_fields
from .scanning import Scan, scan_recipe


def _encodable(value: object) -> object:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


Name = Annotated[str, Field(max_length=255)]
Text = Annotated[str, Field(max_length=MAX_BYTES), BeforeValidator(_encodable)]
LinkText = Annotated[str, Field(max_length=MAX_LINK)]


class Named(Params):
    name: Name


class WithText(Params):
    text: Text


class Save(Named, WithText):
    pass


class SetCommand(Named, ExactParams):
    command: Name | None = Field(default=None, description="Leave it out for the recipe's own name.")


class WithLink(Params):
    link: LinkText


class OneRecipe(Params):
    """A recipe's text, or the name of one of the user's own, or a link."""

    text: Text | None = None
    name: Name | None = None
    link: LinkText | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if [self.text, self.name, self.link].count(None) != 2:
            raise ValueError("Give exactly one of text, name and link")
        return self


class Encode(OneRecipe):
    parameters: dict[Name, LinkText] = Field(default={}, max_length=100)


class RecipeFile(Reply):
    name: str
    path: str
    command: str | None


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
    trash_id: str | None = Field(description="The entry of the trash that holds the text that was replaced.")


class Deleted(Reply):
    trash_id: str = Field(description="The entry of the trash that holds the recipe.")


class ChosenCommand(Reply):
    command: str | None


class Encoded(Reply):
    link: str


class Decoded(Reply):
    text: str
    parameters: dict[str, str]
    ignored: list[str] = Field(description="The link's other keys, such as one that names a file.")


class Yaml(Reply):
    text: str


async def list_all(host: Host, request: Params) -> Recipes:
    """Lists the user's own recipes. A broken one has `error` in place of `title` and `description`."""
    return await asyncio.to_thread(lambda: _list(host.backend.known_keys()))


async def parse_text(host: Host, request: WithText) -> Parsed:
    """Parses a recipe. `recipe` has the same field names as the file, and `ignored` names what Galley does not use."""
    recipe = await asyncio.to_thread(parse, request.text.encode(), "The recipe")
    return Parsed(recipe=plain_fields(recipe), ignored=list(recipe.ignored()))


async def save(host: Host, request: Save) -> Saved:
    """Saves a recipe. Any other of that name goes to the trash. A name has letters, digits, `.`, `-` and `_`."""
    path, trash_id = await asyncio.to_thread(save_recipe, request.name, request.text, host.backend.data)
    await _update_open_sessions(host)
    return Saved(path=str(path), trash_id=trash_id)


async def delete(host: Host, request: Named) -> Deleted:
    """Moves one of the user's own recipes to the trash."""
    trash_id = await asyncio.to_thread(delete_recipe, request.name, host.backend.data)
    await asyncio.to_thread(forget_command, request.name)
    await _update_open_sessions(host)
    return Deleted(trash_id=trash_id)


async def set_slash_command(host: Host, request: SetCommand) -> ChosenCommand:
    """Gives one of the user's recipes another slash command, or with null none, also in the sessions that are open.

    It cannot be the name of a built-in command, or the command of another recipe.
    """
    wanted = request.command if "command" in request.model_fields_set else request.name
    command = await asyncio.to_thread(choose_command, request.name, wanted)
    await _update_open_sessions(host)
    return ChosenCommand(command=command)


async def encode(host: Host, request: Encode) -> Encoded:
    """Returns the recipe as a `goose://recipe` link, with any values for its parameters."""
    hide = (await asyncio.to_thread(host.backend.known_keys)).hide
    parameters = {key: hide(value) for key, value in request.parameters.items()}
    return Encoded(link=await asyncio.to_thread(lambda: encode_link(_recipe(host, request), parameters)))


async def decode(host: Host, request: WithLink) -> Decoded:
    """Returns the recipe of a `goose://recipe` link as YAML, and the link's values for its parameters.

    Nothing is run or saved.
    """
    link = await asyncio.to_thread(decode_link, request.link)
    return Decoded(text=link.text, parameters=link.parameters, ignored=link.ignored)


async def to_yaml(host: Host, request: OneRecipe) -> Yaml:
    """Returns the recipe as YAML, without its comments, and with any hidden characters written as escapes."""
    return Yaml(text=await asyncio.to_thread(lambda: as_yaml(_recipe(host, request))))


async def scan(host: Host, request: OneRecipe) -> Scan:
    """Lists what the recipe would run, reach, read or set, and where it has hidden characters. Nothing is run."""
    found, secrets = await asyncio.to_thread(lambda: (scan_recipe(*_read(request)), host.backend.known_keys()))
    return Scan.model_validate_json(secrets.hide(found.model_dump_json()))


def _read(request: OneRecipe) -> tuple[str, Path | None, dict[str, str]]:
    """The recipe's text, its file if it has one, and the parameters that came with it."""
    if request.link is not None:
        link = decode_link(request.link)
        return link.text, None, link.parameters
    if request.name is None:
        return request.text or "", None, {}
    path = own_recipe(request.name)
    return read_file(path).decode(errors="replace"), path, {}


def _recipe(host: Host, request: OneRecipe) -> Recipe:
    """Keys are hidden in its JSON, since YAML would read the mark of a hidden key as a list."""
    text, path, _ = _read(request)
    recipe, hide = parse(text.encode(), source := path or "The recipe"), host.backend.known_keys().hide
    if hide(text) == text:
        return recipe
    return parse(hide(json.dumps(plain_fields(recipe, exclude_unset=True))).encode(), source)


async def _update_open_sessions(host: Host) -> None:
    own = await asyncio.to_thread(own_commands)
    for session in host.manager.sessions.values():
        session.find(RecipeRunner).update_commands(own)


def _list(secrets: Secrets) -> Recipes:
    paths, chosen = own_recipes(), Choices()
    with suppress(StoreError):  # Each session warns of it, and uses the recipes' own names.
        chosen = read_choices()
    commands = {name: it for name, it in commands_of(paths, chosen).items() if it not in RESERVED_COMMANDS}
    return Recipes(recipes=[_listed(name, path, commands.get(name), secrets) for name, path in paths.items()])


def _listed(name: str, path: Path, command: str | None, secrets: Secrets) -> ListedRecipe | BrokenRecipe:
    try:
        recipe = read_recipe(path)
    except UsageError as error:
        return BrokenRecipe(name=name, path=str(path), command=None, error=secrets.hide(str(error)))
    title, description = secrets.hide(recipe.title), secrets.hide(recipe.description)
    return ListedRecipe(name=name, path=str(path), command=command, title=title, description=description)
