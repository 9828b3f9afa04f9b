"""Parses the tool call markup that open models write, and tracks Markdown code, in which markup is only quoted."""

import json
import re
from collections.abc import Mapping
from typing import Any, cast

from ..messages import JsonObject, ToolCall

Schemas = Mapping[str, JsonObject]  # the schema of each tool's parameters, by the tool's name

CLOSING_TAGS = {"<tool_call>": "</tool_call>", "<function=": "</function>"}
_FUNCTION = re.compile(r"<function=([^\s>]+)>(.*)", re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^\s>]+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|\Z))", re.DOTALL)


_CODE_SYNTAX = re.compile(r"[`~\n]")
_MARKDOWN_TOKEN = re.compile(r"`+|~+|\n|[^`~\n]+")


def may_become_call(text: str, schemas: Schemas) -> bool:
    """Whether this text, which begins with `<`, could be the start of a call."""
    starts = [f"<function={name}>" for name in schemas]
    if text.startswith("<tool_call>"):
        text, starts = text.removeprefix("<tool_call>").lstrip(), [*starts, "{"]
    else:
        starts.append("<tool_call>")
    return any(start.startswith(text[: len(start)]) for start in starts)


def read_call(markup: str, schemas: Schemas) -> ToolCall | None:
    """Parse a complete call to a known tool, or return None. The last tag is optional, since servers may stop at it."""
    inner = markup.removeprefix("<tool_call>").removesuffix("</tool_call>").strip()
    if function := _FUNCTION.match(inner):
        name, body = function[1], function[2].removesuffix("</function>")
        arguments = _parse_object(body) or _parse_parameters(body, schemas.get(name, {}))
        if not (arguments or inner.endswith("</function>")):
            return None
    else:
        fields = _parse_object(inner) or {}
        name, arguments = str(fields.get("name")), fields.get("arguments", fields.get("parameters", {}))
    if name not in schemas or arguments is None:
        return None
    return ToolCall(name, arguments if isinstance(arguments, str) else json.dumps(arguments))


def _parse_object(text: str) -> JsonObject | None:
    value = _parse_value(text)
    return cast(JsonObject, value) if isinstance(value, dict) else None


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text, strict=False)  # Models write raw line breaks into strings.
    except (ValueError, RecursionError):
        return {"True": True, "False": False, "None": None}.get(text.strip(), text)


def _parse_parameters(body: str, schema: JsonObject) -> JsonObject | None:
    """Parse `<parameter=NAME>` tags. Their values have no quotes, so only the schema can tell 1 from "1"."""
    arguments: JsonObject = {}
    position = 0
    while parameter := _PARAMETER.match(body, position):
        name, text = parameter.groups()
        arguments[name] = text if _accepts_string(schema.get("properties", {}).get(name, {})) else _parse_value(text)
        position = parameter.end()
    return None if body[position:].strip() else arguments


def _accepts_string(schema: Any) -> bool:
    fields = cast(JsonObject, schema) if isinstance(schema, dict) else {}  # a schema may be just `true`
    if options := fields.get("anyOf"):
        return any(map(_accepts_string, options))
    return "string" in (fields.get("type") or "string")


class CodeSpans:
    """Follows Markdown as it arrives, to know whether the text so far ends inside a code fence or inline code."""

    def __init__(self) -> None:
        self._opener = ""  # the backticks or tildes that opened the current code; empty outside code
        self._fenced = False  # whether that code has continued past its first line
        self._run = ""  # the backticks or tildes at the end of the text, which the next piece may continue
        self._line_start = True

    def is_open(self) -> bool:
        self._end_run()
        return bool(self._opener)

    def read(self, text: str) -> None:
        if not (self._run or self._line_start or _CODE_SYNTAX.search(text)):
            return
        for token in _MARKDOWN_TOKEN.findall(text):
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
