"""The slash commands that the user has chosen for recipes. Any other recipe's command has the recipe's name."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from ...base.errors import StoreError, UsageError
from ...config.places import locked, replace_file
from ...core.parts import RESERVED_COMMANDS
from . import own_folder, own_recipes
from .files import check_name, own_recipe

VERSION = 1
# The built-in commands that are not reserved. A recipe keeps one of these only if it is its file's name.
LATER_COMMANDS = ("agents", "context", "fork", "jobs", "trash", "trust")

Choices = dict[str, str | None]  # For a recipe's name, its command, or None if it is to have none.


def commands_of(recipes: Collection[str], chosen: Mapping[str, str | None]) -> dict[str, str]:
    """The command of each recipe that has one. A chosen command wins over a recipe that only has that name."""
    given = {name: command for name, command in chosen.items() if command and name in recipes}
    taken = {*chosen, *given.values()}
    return {name: name for name in recipes if name not in taken} | given


def choose_command(name: str, command: str | None) -> str | None:
    """Give one of the user's recipes this command, or with None no command. Returns the command as it is stored."""
    own_recipe(name)
    name = name.lower()
    if command is not None:
        command = check_name(command.removeprefix("/"), "command")
        if command in RESERVED_COMMANDS or (command in LATER_COMMANDS and command != name):
            raise UsageError(f"/{command} is built in. Choose another name.")
    with locked(_file()):
        chosen = read_choices()
        for other, taken in commands_of(own_recipes(), chosen).items():
            if taken == command and other != name:
                raise UsageError(f'/{command} runs the recipe "{other}". Change its command, or choose another name.')
        _write_choices(chosen | {name: command})
    return command


def forget_command(name: str) -> None:
    """Call it when a recipe is deleted, so that a later one of that name does not inherit its command."""
    with suppress(StoreError):  # The recipe is gone, whether or not this works.
        if name.lower() in read_choices():
            with locked(_file()):
                _write_choices(read_choices())


def read_choices() -> Choices:
    path = _file()
    try:
        match json.loads(path.read_bytes()):
            case {"version": int(version)} if version > VERSION:
                raise StoreError(f"{path} was written by a newer Galley, and is left as it is. Upgrade to use it.")
            case {"version": int(), "commands": commands}:
                return TypeAdapter(Choices).validate_python(commands)
            case _:
                raise ValueError
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise StoreError(f"{path} is damaged, and is left as it is. Correct it, or delete it.") from None


def _write_choices(chosen: Choices) -> None:
    recipes = own_recipes()
    kept = {name: command for name, command in chosen.items() if name in recipes}
    replace_file(_file(), json.dumps({"version": VERSION, "commands": kept}, indent=2) + "\n")


def _file() -> Path:
    return own_folder() / ".commands.json"  # The dot keeps it from being taken for a recipe.
