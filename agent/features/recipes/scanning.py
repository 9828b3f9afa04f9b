"""Lists what a recipe would run or reach, as it is written. Nothing is run, and no parameter is filled in."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import Field

from ...base.errors import UsageError
from ...sessions.methods import Reply
from .files import read_file, sub_recipe_file
from .filling import MAX_SUB_RECIPES
from .format import RETRY_NUMBERS, SERVER_TYPES, Extension, Recipe, load, parse, plain_fields, require_shallow
from .hidden import Hidden, escape_hidden, hidden_in_fields, hidden_in_text, without_hidden
from .template import Templates

MAX_HIDDEN = 1000
_REFUSED_BY_YAML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]")

Kind = Literal[
    "check",
    "on_failure",
    "server_command",
    "server_url",
    "server_setting",
    "variable",
    "file",
    "sub_recipe",
    "setting",
    "value",
]
Found = tuple[Kind, str, str]  # With its field and its value.


class Effect(Reply):
    kind: Kind
    file: str | None = Field(description="A sub-recipe's path, or null for the recipe itself.")
    field: str
    value: str = Field(description="As it is written, with its templates, and with hidden characters as escapes.")


class Scan(Reply):
    effects: list[Effect] = Field(default=[])
    hidden: list[Hidden] = Field(default=[], max_length=MAX_HIDDEN)
    unscanned: list[str] = Field(default=[], description="For each sub-recipe that was not read, the reason.")


def scan_recipe(text: str, path: Path | None, parameters: Mapping[str, str]) -> Scan:
    """`path` is given for a saved recipe, whose sub-recipes are then scanned too. `parameters` are those of a link."""
    scan = Scan()
    recipe = _scan_file(scan, text, None, parameters)
    for entry in recipe.sub_recipes[:MAX_SUB_RECIPES]:
        try:
            if path is None:
                raise UsageError("Only those of a saved recipe are read.")
            written = Templates({"recipe_dir": str(path.parent)}).fill(entry.path, "Its path")
            file, _ = sub_recipe_file(path, written, None)
            _scan_file(scan, read_file(file).decode(errors="replace"), escape_hidden(str(file)), {})
        except UsageError as error:
            scan.unscanned.append(escape_hidden(f'The sub-recipe "{entry.name}" was not scanned. {error}'))
    return scan


def _scan_file(scan: Scan, text: str, file: str | None, parameters: Mapping[str, str]) -> Recipe:
    text, source = text.removeprefix("\ufeff"), file or "The recipe"
    # A raw control character is invalid in YAML. It is reported with its place, and the rest is still scanned.
    recipe = parse(_REFUSED_BY_YAML.sub("\ufffd", text).encode(), source)
    try:
        escaped = load(without_hidden(text).encode())  # All that is hidden in these values was written as an escape.
    except ValueError as error:
        raise UsageError(f"{source}, apart from its hidden characters: {error}.") from None
    require_shallow(escaped)
    for found in (
        hidden_in_text(text, file),
        hidden_in_fields(escaped, file),
        hidden_in_fields({"link": dict(parameters)}, file),
    ):
        scan.hidden += islice(found, MAX_HIDDEN - len(scan.hidden))
    effects = list(_effects(recipe, is_sub_recipe=file is not None))
    for kind, field, value in [*effects, *_values(recipe, parameters, effects)]:
        scan.effects.append(Effect(kind=kind, file=file, field=escape_hidden(field), value=escape_hidden(value)))
    return recipe


def _effects(recipe: Recipe, is_sub_recipe: bool) -> Iterator[Found]:
    for at, check in enumerate(recipe.retry.checks):
        yield "check", f"retry.checks.{at}.command", check.command
    if recipe.retry.on_failure:
        yield "on_failure", "retry.on_failure", recipe.retry.on_failure
    for at, extension in enumerate(recipe.extensions):
        yield from _effects_of_extension(extension, f"extensions.{at}")
    for at, parameter in enumerate(recipe.parameters):
        if parameter.input_type == "file":
            yield "file", f"parameters.{at}", parameter.key
    for at, entry in enumerate([] if is_sub_recipe else recipe.sub_recipes):
        yield "sub_recipe", f"sub_recipes.{at}.path", entry.path
        for key, value in entry.values.items():
            yield "value", f"sub_recipes.{at}.values.{key}", value or ""
    settings = recipe.model_dump(include={"settings": {*type(recipe.settings).model_fields}, "retry": {*RETRY_NUMBERS}})
    for table, values in settings.items():
        for name, value in values.items():
            if value:
                yield "setting", f"{table}.{name}", value
    if recipe.response.json_schema is not None:
        yield "setting", "response.json_schema", json.dumps(plain_fields(recipe)["response"]["json_schema"])


def _effects_of_extension(extension: Extension, field: str) -> Iterator[Found]:
    if extension.type in SERVER_TYPES:
        if extension.type == "stdio":
            yield "server_command", field, shlex.join([extension.cmd or "", *extension.args])
        else:
            yield "server_url", f"{field}.uri", extension.uri or ""
            for key, it in extension.headers.items():
                yield "server_setting", f"{field}.headers.{key}", it
        for key, it in extension.envs.items():
            yield "server_setting", f"{field}.envs.{key}", it
        for at, key in enumerate(extension.env_keys):
            yield "variable", f"{field}.env_keys.{at}", key
    if extension.available_tools and (extension.type in SERVER_TYPES or extension.name == "developer"):
        yield "setting", f"{field}.available_tools", ", ".join(extension.available_tools)


def _values(recipe: Recipe, of_link: Mapping[str, str], effects: list[Found]) -> Iterator[Found]:
    """The values that the recipe's author has chosen for the templates of its effects, and all those of a link."""
    used = {word for _, _, value in effects if "{" in value for word in re.findall(r"\w+", value)}
    for at, parameter in enumerate(recipe.parameters):
        if parameter.default and parameter.key in used:
            yield "value", f"parameters.{at}.default", f"{parameter.key}={parameter.default}"
    for key, value in of_link.items():
        yield "value", f"link.{key}", f"{key}={value}"
