"""Reads a slash command's parameters, and asks the user for those that are missing."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from ....tools.base import JsonObject
from ...base.errors import UsageError
from ...base.text import escape_controls
from ...core.user import Dialogs, Question
from .filling import describe_missing, missing, read_pairs
from .format import Parameter, Recipe

_PAIR = re.compile(r"""([\w-]+=)(?:"([^"]*)"|'([^']*)')(?!\S)|\S+""")


async def ask_for_parameters(
    recipe: Recipe, arguments: str, dialogs: Dialogs, hide_keys: Callable[[str], str]
) -> dict[str, str] | None:
    """The values that were typed and, if one is missing, those from a form. None if the user closes that form."""
    pairs = (it[1] + (it[2] or it[3] or "") if it[1] else it[0] for it in _PAIR.finditer(arguments))
    given = read_pairs(recipe, pairs)
    if not (wanted := missing(recipe, given)):
        return given
    fields = {it.key: _field(it, hide_keys) for it in recipe.parameters if it.key not in given}
    question = Question(escape_controls(hide_keys(recipe.title)), fields, tuple({it.key: None for it in wanted}))
    async with dialogs.open() as user:
        reply = await user.answer(question)
    if isinstance(reply, str):
        return None
    for key, value in (reply or {}).items():
        # A default that comes back unchanged stays as the recipe has written it, so that 1.10 does not become 1.1.
        if key in fields and value is not None and json.dumps(value) != json.dumps(fields[key].get("default")):
            given |= read_pairs(recipe, [f"{key}={_text(key, value)}"])
    if wanted := missing(recipe, given):
        raise UsageError(describe_missing(wanted))
    return given


def _field(parameter: Parameter, hide_keys: Callable[[str], str]) -> JsonObject:
    hint = " Give the path of a text file." if parameter.input_type == "file" else ""
    about = escape_controls(hide_keys(parameter.description + hint)).strip()
    schema: JsonObject = {"type": "string", "title": parameter.key, "description": about}
    if parameter.options:
        schema["enum"] = list(parameter.options)
    elif parameter.input_type in ("number", "boolean"):
        schema["type"] = parameter.input_type
    elif parameter.input_type == "date":
        schema["format"] = "date"
    default = _default(parameter, schema["type"]) if parameter.default else None
    return schema if default is None else schema | {"default": hide_keys(default) if type(default) is str else default}


def _default(parameter: Parameter, kind: str) -> str | float | bool | None:
    """None if the default is not a value that the field can have."""
    text = parameter.default or ""
    if kind == "string":
        return text if text in (parameter.options or [text]) else None
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower())
    with suppress(ValueError):
        if abs(number := float(text)) < 2**53:  # A client in JavaScript would round a larger one.
            return int(number) if number.is_integer() else number
    return None


def _text(key: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise UsageError(f"The answer for {key} is not a single value. Give a text, a number, true or false.")
    return value if isinstance(value, str) else json.dumps(value)
