"""Writes a recipe as YAML, and as one of goose's links, and reads such a link."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import yaml

from ....tools.base import JsonObject
from ...base.errors import UsageError
from .filling import read_pairs
from .format import MAX_BYTES, RETRY_NUMBERS, Recipe, parse, plain_fields, require_shallow
from .hidden import HIDDEN, escape_hidden

MAX_LINK = 4 * MAX_BYTES  # Characters, which leaves room for the percent-encoded form and for parameters.
PREFIX = "goose://recipe?"
_NOT_PARAMETERS = ("config", "scheduledJob")
# A smaller number would be written with an exponent, which a recipe's numbers cannot have.
_LITERAL = re.compile(r"true|false|(?!0\.0000)(0|[1-9][0-9]{0,8})(\.[0-9]+)?")


@dataclass(frozen=True)
class Link:
    text: str  # The recipe, as YAML.
    parameters: dict[str, str]
    ignored: list[str]  # The link's other keys.


def as_yaml(recipe: Recipe) -> str:
    """Hidden characters are written as escapes, so that a reader sees them."""
    fields = _goose_fields(recipe)
    text = escape_hidden(yaml.dump(fields, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=MAX_BYTES))
    _require_small(text.encode(), "YAML")
    return text


def encode_link(recipe: Recipe, parameters: Mapping[str, str]) -> str:
    for key in parameters.keys() - _link_parameters(recipe):
        read_pairs(recipe, [f"{key}="])  # If the recipe has no such parameter, this says so.
        raise UsageError(f"A link cannot give the parameter {key}. Whoever opens the link is asked for it.")
    data = json.dumps(_goose_fields(recipe), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    _require_small(data, "JSON")
    pairs = {"config": base64.urlsafe_b64encode(data).decode().rstrip("="), **parameters}
    link = PREFIX + "&".join(f"{quote(key)}={quote(value, safe='')}" for key, value in pairs.items())
    if len(link) > MAX_LINK:
        raise UsageError(f"The link would be over the limit of {MAX_LINK:,} characters. Give shorter parameters.")
    return link


def decode_link(link: str) -> Link:
    """Takes a whole link, or the value of its `config`. A + is never a space, since older links have it in Base64."""
    link = link.strip()
    if link.lower().startswith((PREFIX, "goose://recipe/?")):
        query = (pair.partition("=") for pair in link.partition("?")[2].split("&") if pair)
        pairs = [(unquote(key), unquote(value)) for key, _, value in query]
    elif ":" in link:
        raise UsageError(f"That is not a recipe's link, which starts with {PREFIX}config=.")
    else:
        pairs = [("config", unquote(link))]
    if len(given := dict(pairs)) < len(pairs) or not (config := given.pop("config", "")):
        raise UsageError("A recipe's link must have a `config`, and no key twice. Copy the whole link again.")
    try:
        # Links are in URL-safe Base64 without padding. Older ones are in the standard alphabet, with padding.
        digits = "".join(config.split()).rstrip("=").replace("-", "+").replace("_", "/")
        data = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise UsageError("The link's `config` is not Base64. Copy the whole link again.") from None
    recipe = parse(data, "The link's recipe")
    usable = _link_parameters(recipe)
    ignored = [escape_hidden(key[:100]) for key in given if key not in usable]
    return Link(as_yaml(recipe), {key: value for key, value in given.items() if key in usable}, ignored[:100])


def _link_parameters(recipe: Recipe) -> set[str]:
    """A link does not choose a file, since the file would be read and sent to the model unasked."""
    files = {it.key for it in recipe.parameters if it.input_type == "file"}
    return {it.key for it in recipe.parameters} - files - {*_NOT_PARAMETERS}


def _goose_fields(recipe: Recipe) -> JsonObject:
    """The fields as they were written, in the types that goose requires, and those that it has no default for."""
    fields: JsonObject = {"version": recipe.version, "title": recipe.title, "description": recipe.description}
    fields |= plain_fields(recipe, exclude_unset=True)
    require_shallow(fields)
    fields.pop("recipe", None)  # This is ignored here, but the next reader would take it for the whole recipe.
    for written, parameter in zip(fields.get("parameters", []), recipe.parameters, strict=True):
        written |= parameter.model_dump(include={"input_type", "requirement", "description"})
    for extension in fields.get("extensions", []):
        _restore_types(extension, "timeout", "bundled", "enabled")
        if extension["type"] == "stdio":
            extension.setdefault("args", [])
    for check in fields.get("retry", {}).get("checks", []):
        check.setdefault("type", "shell")
    _restore_types(fields.get("retry", {}), *RETRY_NUMBERS)
    _restore_types(fields.get("settings", {}), "temperature", "max_turns")
    return fields


def _restore_types(fields: JsonObject, *names: str) -> None:
    """Galley reads every value as a template. One that is only a number or a boolean becomes that again."""
    for name in names:
        if isinstance(text := fields.get(name), str) and _LITERAL.fullmatch(text):
            fields[name] = json.loads(text)


def _require_small(data: bytes, form: str) -> None:
    if len(data) > MAX_BYTES:
        raise UsageError(f"As {form}, the recipe would be over the limit of {MAX_BYTES >> 10} KB. Shorten it.")


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Only double quotes can hold escapes."""
        return yaml.ScalarNode(tag, value, style='"' if HIDDEN.search(value) else "|" if "\n" in value else style)
