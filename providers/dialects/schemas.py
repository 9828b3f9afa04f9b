"""Rewrites a tool's name and schema so that every vendor accepts them, since one bad tool fails the whole request.

A rewritten schema is never stricter than the original, against which the tool still checks its arguments.
"""

import hashlib
import json
import re
from functools import lru_cache
from typing import Any, cast

from ..base import ToolDefinition
from ..http import encode
from ..messages import JsonObject
from . import without_empty

NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")
ARGUMENT_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Anthropic's rule
PORTABLE_PATTERN = re.compile(r"\^(?!.*(\\[pP]|\(\?[=!<])).*\$")  # anchored, and valid in every regex engine
MAX_LENGTH_LIMIT = 1000  # llama.cpp expands each length limit in a grammar, and drops the grammar if one is large.
MAX_DEPTH = 40
MAX_PARTS = 20_000

TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
BRANCHES = ("anyOf", "oneOf", "allOf")
NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
NOT_AT_ROOT = (*BRANCHES, "$ref", "enum", "const", "not")
PLAIN_KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "anyOf", "minimum", "maximum"}


class _TooLargeError(Exception):
    pass


def schema_problem(schema: Any) -> str | None:
    """The reason why a tool with this schema cannot be offered to a model, or None if it can."""
    if not isinstance(schema, dict):
        return "its schema is not a JSON object"
    root = cast(JsonObject, schema)
    if "object" not in (_types(root) or ["object"]):
        return f"its arguments are of the type {root['type']}, and models can only send an object"
    try:
        names = _Rewriter(root, plain=False).parameters()["properties"]
        _Rewriter(root, plain=True).parameters()
    except _TooLargeError:
        return f"its schema is nested over {MAX_DEPTH} deep or has over {MAX_PARTS} parts"
    if invalid := [name for name in names if not ARGUMENT_NAME.fullmatch(name)]:
        return (
            f"the name of its argument {invalid[0][:80]!r} is not 1 to 64 letters, digits, dots, dashes or underscores"
        )
    return None


def wire_name(name: str) -> str:
    """The tool's name as it is sent. It depends on no other tool, so old calls keep their names when tools change."""
    if NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^a-zA-Z0-9_-]|^(?![a-zA-Z_])(?=[\d-])", "_", name) or "unnamed"
    return f"{stem[:55]}_{digest(name)[:8]}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def portable_schema(tool: ToolDefinition, plain: bool) -> JsonObject:
    """The tool's schema as it is sent. `plain` limits it to OpenAPI's subset of JSON Schema, as Gemini requires."""
    return _rewritten(encode(tool.parameters), plain)


@lru_cache(maxsize=512)
def _rewritten(schema: bytes, plain: bool) -> JsonObject:
    try:
        return _Rewriter(json.loads(schema), plain).parameters()
    except _TooLargeError:  # `schema_problem` should have excluded the tool, but it must not fail the request.
        return _Rewriter({}, plain).parameters()


class _Rewriter:
    def __init__(self, root: JsonObject, plain: bool) -> None:
        self._root = root
        self._plain = plain
        self._parts = 0
        self._inlining: list[str] = []  # the references that are being inlined, to detect a cycle

    def parameters(self) -> JsonObject:
        return self._rewrite(self._flatten(self._root, 0), 0)

    def _check_size(self, depth: int) -> None:
        self._parts += 1
        if depth > MAX_DEPTH or self._parts > MAX_PARTS:
            raise _TooLargeError

    def _flatten(self, node: Any, depth: int) -> JsonObject:
        """Merge a schema's alternatives into one object, since vendors reject alternatives at the root."""
        self._check_size(depth)
        schema = _object(node)
        schema = self._resolve(schema.get("$ref")) | schema
        choices = {name: [value] for name, value in _object(schema.get("properties")).items()}
        required = _strings(schema.get("required"))
        for keyword in BRANCHES:
            branches = [self._flatten(branch, depth + 1) for branch in _list(schema.get(keyword))]
            any_or_all = any if keyword == "allOf" else all
            for branch in branches:
                for name, value in branch["properties"].items():
                    if value not in choices.setdefault(name, []):
                        choices[name].append(value)
            if branches:
                required += [name for name in choices if any_or_all(name in branch["required"] for branch in branches)]
        properties = {name: values[0] if len(values) == 1 else {"anyOf": values} for name, values in choices.items()}
        kept = {name: value for name, value in schema.items() if name not in NOT_AT_ROOT}
        return kept | {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}

    def _resolve(self, reference: Any) -> JsonObject:
        if not (isinstance(reference, str) and reference.startswith("#")):
            return {}
        target = self._root
        for step in reference.split("/")[1:]:
            target = _object(target.get(step.replace("~1", "/").replace("~0", "~")))
        return target

    def _rewrite(self, node: Any, depth: int) -> JsonObject:
        self._check_size(depth)
        schema = _object(node)
        if self._plain and (target := self._resolve(reference := schema.get("$ref"))):
            if reference in self._inlining:
                return {"type": "object"}
            self._inlining.append(str(reference))
            inlined = self._rewrite(target | {name: schema[name] for name in schema if name != "$ref"}, depth + 1)
            self._inlining.pop()
            return inlined
        fields = {name: self._keyword(name, value, depth + 1) for name, value in schema.items()}
        fields = {name: value for name, value in fields.items() if value is not None}
        if "array" in _types(fields):
            fields.setdefault("items", {})
        if (choices := fields.get("enum")) and choices == _strings(choices):
            fields.setdefault("type", "string")  # Moonshot rejects an enum that has no type.
        return _plain(fields) if self._plain else fields

    def _keyword(self, name: str, value: Any, depth: int) -> Any:
        """The keyword's value as it is sent. None leaves it out."""
        if name in NAMED_SCHEMAS:
            return {key: self._rewrite(item, depth) for key, item in _object(value).items()}
        if name in (*BRANCHES, "prefixItems"):
            return [self._rewrite(item, depth) for item in _list(value)] or None
        match name:
            case "items" | "not":
                return self._rewrite(value, depth)
            case "additionalProperties":
                return value if isinstance(value, bool) else self._rewrite(value, depth)
            case "type":
                return value if value in TYPES else _types({name: value}) or None
            case "required":
                return _strings(value) or None
            case "enum":
                return _list(value) or None
            case "$ref":
                return value if self._resolve(value) else None
            case "pattern":
                return value if PORTABLE_PATTERN.fullmatch(str(value)) else None
            case "maxLength" | "maxItems":
                return value if isinstance(value, int) and value <= MAX_LENGTH_LIMIT else None
            case "exclusiveMinimum" | "exclusiveMaximum":
                return None if isinstance(value, bool) else value
            case _:
                return None if name in ("$schema", "$id") else value


def _plain(schema: JsonObject) -> JsonObject:
    """Reduce a schema to what Gemini accepts: one type, enums of strings, and required names that are properties."""
    types = [name for name in _types(schema) if name != "null"]
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    values = values if values == _strings(values) else []
    if len(schema.get("allOf", [])) == 1:
        schema = schema["allOf"][0] | schema
        types = types or _types(schema)
    replaced = {
        "type": next(iter(types), "string" if values else None),
        "enum": values,
        "anyOf": [branch for branch in schema.get("anyOf") or schema.get("oneOf", []) if branch],
        "required": [name for name in schema.get("required", []) if name in schema.get("properties", {})],
    }
    return without_empty({name: value for name, value in (schema | replaced).items() if name in PLAIN_KEYWORDS})


def _types(schema: JsonObject) -> list[str]:
    stated = schema.get("type")
    return [name for name in _list(stated) or [stated] if name in TYPES]


def _object(value: Any) -> JsonObject:
    return cast(JsonObject, value) if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return cast(list[Any], value) if isinstance(value, list) else []


def _strings(value: Any) -> list[str]:
    return [item for item in _list(value) if isinstance(item, str)]
