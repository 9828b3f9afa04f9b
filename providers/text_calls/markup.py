"""Reads a tool call from the markup that open models are trained to write, and that their server should have read."""

import json
import re
from collections.abc import Mapping
from typing import Any, cast

from ..messages import JsonObject, ToolCall

Schemas = Mapping[str, JsonObject]  # of each known tool's parameters

CLOSERS = {"<tool_call>": "</tool_call>", "<function=": "</function>"}
_FUNCTION = re.compile(r"<function=([^\s>]+)>(.*)", re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^\s>]+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|\Z))", re.DOTALL)


def may_become_call(text: str, schemas: Schemas) -> bool:
    """Whether more text could make a call of this, which begins with `<`."""
    starts = [f"<function={name}>" for name in schemas]
    if text.startswith("<tool_call>"):
        text, starts = text.removeprefix("<tool_call>").lstrip(), [*starts, "{"]
    else:
        starts.append("<tool_call>")
    return any(start.startswith(text[: len(start)]) for start in starts)


def read_call(markup: str, schemas: Schemas) -> ToolCall | None:
    """The last closing tag may be absent, since servers stop on it. None if this is no whole call to a known tool."""
    inner = markup.removeprefix("<tool_call>").removesuffix("</tool_call>").strip()
    if function := _FUNCTION.match(inner):
        name, body = function[1], function[2].removesuffix("</function>")
        arguments = _json(body) or _parameters(body, schemas.get(name, {}))
        if not (arguments or inner.endswith("</function>")):
            return None
    else:
        fields = _json(inner) or {}
        name, arguments = str(fields.get("name")), fields.get("arguments", fields.get("parameters", {}))
    if name not in schemas or arguments is None:
        return None
    return ToolCall(name, arguments if isinstance(arguments, str) else json.dumps(arguments))


def _json(text: str) -> JsonObject | None:
    value = _value(text)
    return cast(JsonObject, value) if isinstance(value, dict) else None


def _value(text: str) -> Any:
    try:
        return json.loads(text, strict=False)  # models write line breaks into strings
    except (ValueError, RecursionError):
        return {"True": True, "False": False, "None": None}.get(text.strip(), text)


def _parameters(body: str, schema: JsonObject) -> JsonObject | None:
    """This form has no quotes, so only the schema can tell 1 from "1"."""
    arguments: JsonObject = {}
    position = 0
    while parameter := _PARAMETER.match(body, position):
        name, text = parameter.groups()
        arguments[name] = text if _takes_text(schema.get("properties", {}).get(name, {})) else _value(text)
        position = parameter.end()
    return None if body[position:].strip() else arguments


def _takes_text(schema: Any) -> bool:
    fields = cast(JsonObject, schema) if isinstance(schema, dict) else {}  # a schema may be just `true`
    if options := fields.get("anyOf"):
        return any(map(_takes_text, options))
    return "string" in (fields.get("type") or "string")


_SPECIAL = re.compile(r"[`~\n]")
_TOKEN = re.compile(r"`+|~+|\n|[^`~\n]+")


class CodeSpans:
    def __init__(self) -> None:
        self._opener = ""
        self._fenced = False  # the code has gone on past its first line
        self._run = ""  # of backticks or tildes, which the next piece may lengthen
        self._line_start = True

    def is_open(self) -> bool:
        self._end_run()
        return bool(self._opener)

    def read(self, text: str) -> None:
        if not (self._run or self._line_start or _SPECIAL.search(text)):
            return
        for token in _TOKEN.findall(text):
            if token[0] != self._run[:1]:
                self._end_run()
            if token[0] in "`~":
                self._run += token
            elif token == "\n":
                self._line_start, self._fenced = True, len(self._opener) >= 3
                self._opener = self._opener if self._fenced else ""
            elif not token.isspace():
                self._line_start = False

    def _end_run(self) -> None:
        run, self._run = self._run, ""
        if not run:
            return
        if not self._opener:
            self._opener = "" if run in ("~", "~~") else run
        elif (self._line_start and run.startswith(self._opener)) if self._fenced else run == self._opener:
            self._opener, self._fenced = "", False
        self._line_start = False
