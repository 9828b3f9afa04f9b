"""Rewrites the tables and the schema in docs/ that are made from the code: uv run python scripts/generate_reference.py

A table lies between `<!-- generated: NAME -->` and `<!-- end generated -->`. Names, types and defaults come from the
code. What the code does not say, such as the meaning of a setting, comes from docs/reference/descriptions.toml.
"""

import asyncio
import inspect
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from cyclopts import App, Argument
from method_schema import Schema, method_schema

from galley.agent.cli.main import application
from galley.agent.config.settings import Settings
from galley.agent.core.feature import Command, Feature, Hook, Part, Phase, SessionContext
from galley.agent.core.options import SessionOptions
from galley.agent.protocol.content import EXTENSION_PREFIX
from galley.agent.wiring import FEATURES, Wiring, load_feature
from galley.tools.base import ToolSpec
from galley.tools.mcp.search import search_tools
from galley.tools.mcp.tools import resource_tool

ROOT = Path(__file__).parents[1]
DESCRIPTIONS = "docs/reference/descriptions.toml"
SCHEMA = "docs/reference/extensions.schema.json"
BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end generated -->)", re.DOTALL)
KEY_PLACEHOLDERS = {"models": '"MODEL"'}  # How to write the key of a table of tables. Any other is NAME.


class MismatchError(Exception):
    """The hand-written text does not match the code, and generating again would not mend that."""


class Descriptions:
    """Hands out the hand-written text, and keeps track of what is missing and what nothing asked for."""

    def __init__(self, sections: dict[str, dict[str, Any]]) -> None:
        self._sections = sections
        self._unused = {(section, name) for section, entries in sections.items() for name in entries}
        self._missing: list[tuple[str, str]] = []

    def optional(self, section: str, name: str) -> Any:
        self._unused.discard((section, name))
        return self._sections.get(section, {}).get(name, "")

    def required(self, section: str, name: str) -> Any:
        if not (found := self.optional(section, name)):
            self._missing.append((section, name))
        return found

    def check(self) -> None:
        problems = [f"Describe {name} under [{section}]." for section, name in self._missing]
        problems += [f"Remove {name} from [{section}]: the code has none." for section, name in sorted(self._unused)]
        if problems:
            raise MismatchError("\n".join([f"{DESCRIPTIONS} does not match the code.", *problems]))


# Markdown


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in map(one_cell, cells))

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])


def one_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def escaped(text: str) -> str:
    """Text from the code, with the characters escaped that Markdown would take for emphasis or HTML."""
    return re.sub(r"(`[^`]*`)|([*<])", lambda found: found[1] or f"\\{found[2]}", text)


def summary(docstring: str | None) -> str:
    """A docstring without its `Args:` section, and with each paragraph on one line."""
    paragraphs = inspect.cleandoc(docstring or "").partition("\nArgs:")[0].strip().split("\n\n")
    return escaped("\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs))


def alternatives(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


# JSON Schemas, which describe the settings, the tools' arguments and the methods' parameters


def resolved(schema: Schema, root: Schema) -> Schema:
    """The schema with its reference followed, and without the alternative null that an optional field has."""
    if "$ref" in schema:
        return root["$defs"][schema["$ref"].rpartition("/")[2]]
    others = [it for it in schema.get("anyOf", ()) if it.get("type") != "null"]
    return resolved(others[0], root) if len(others) == 1 else schema


def type_of(schema: Schema, root: Schema, mapping: str = "object") -> str:
    """The type in words. `mapping` is the word for a JSON object, which TOML calls a table."""
    match schema := resolved(schema, root):
        case {"enum": choices}:
            return alternatives([f"`{choice}`" for choice in choices])
        case {"anyOf": others}:
            return alternatives([type_of(other, root, mapping) for other in others])
        case {"type": "array", "items": item}:
            kind = type_of(item, root, mapping)
            return f"list of {kind}s" if kind.isalpha() else f"list of {kind}"
        case {"properties": _}:
            return f"({'; '.join(fields_of(schema, root))})"
        case {"type": "object", "additionalProperties": {"type": kind}}:
            return f"{mapping} of {kind}s"
        case {"type": "object"}:
            return mapping
        case {"type": kind, "exclusiveMinimum": bound}:
            return f"{kind} > {bound}"
        case {"type": kind, "minimum": bound}:
            return f"{kind} ≥ {bound}"
        case _:
            return schema.get("type", "any JSON value")


def fields_of(schema: Schema, root: Schema) -> Iterator[str]:
    for name, value in schema.get("properties", {}).items():
        mark = "" if name in schema.get("required", ()) else "?"
        default = "" if value.get("default") is None else f", default `{json.dumps(value['default'])}`"
        or_null = " or null" if not mark and {"type": "null"} in value.get("anyOf", ()) else ""
        yield f"`{name}{mark}`: {type_of(value, root)}{or_null}{default}"


# The command line


def command_line(app: App, prefix: str = "galley") -> Iterator[str]:
    for name in (name for name in app if not name.startswith("-")):
        command, words = app[name], f"{prefix} {name}"
        if function := command.default_command:
            arguments = [it for it in command.assemble_argument_collection(parse_docstring=True) if it.show]
            yield f"### `{words}`\n\n{summary(function.__doc__)}"
            if arguments:
                yield table(["argument", "default", "meaning"], map(argument_row, arguments))
        yield from command_line(command, words)


def argument_row(argument: Argument) -> list[str]:
    usage, choices, default = argument.name, "|".join(argument.get_choices() or ()), argument.field_info.default
    if not usage.startswith("-"):
        usage = choices or usage
    elif not argument.is_flag():
        usage += f" {choices or 'VALUE'}"
    has_none = default is None or default is False or default is argument.field_info.empty
    shown = "required" if argument.required else "" if has_none else f"`{default}`"
    return [f"`{usage}`", shown, escaped(argument.parameter.help or "")]


# Settings


def settings(schema: Schema, root: Schema, path: str, descriptions: Descriptions) -> Iterator[str]:
    """A heading and a table for this section of the config file, and then for each section inside it."""
    rows: list[list[str]] = []
    sections: dict[str, Schema] = {}
    for name, value in schema["properties"].items():
        key, inner = f"{path}.{name}".lstrip("."), resolved(value, root)
        each = inner.get("additionalProperties")
        if "properties" in inner:
            sections[key] = inner
        elif isinstance(each, dict) and "properties" in resolved(each, root):
            sections[f"{key}.{KEY_PLACEHOLDERS.get(name, 'NAME')}"] = resolved(each, root)
        elif "properties" in resolved(inner.get("items", {}), root):
            sections[key] = resolved(inner["items"], root) | {"repeats": True}
        else:
            default = "" if value.get("default") is None else f"`{json.dumps(value['default'])}`"
            default = "required" if name in schema.get("required", ()) else default
            rows.append([f"`{name}`", type_of(value, root, "table"), default, descriptions.required("settings", key)])
    if path:
        heading = f"[[{path}]]" if schema.get("repeats") else f"[{path}]"
        yield f"### `{heading}`\n\n{descriptions.required('settings', path).strip()}"
    yield table(["key", "type", "default", "meaning"], rows)
    for key, section in sections.items():
        yield from settings(section, root, key, descriptions)


# Extension methods


def method_sections(schema: Schema, descriptions: Descriptions) -> Iterator[str]:
    """A heading and a table for the built-in methods, and then for each feature that has methods."""
    owners = {
        name: feature.name
        for feature in Wiring().features
        for name in (*(EXTENSION_PREFIX + it for it in feature.methods), *feature.unprefixed_methods)
    }
    for owner in ("built_in", *sorted(set(owners.values()))):
        names = [name for name in schema["methods"] if owners.get(name, "built_in") == owner]
        yield f"### `{owner}`\n\n{descriptions.required('methods', owner).strip()}"
        yield table(["method", "parameters", "result", "what it does"], (method_row(it, schema) for it in names))


def method_row(name: str, root: Schema) -> list[str]:
    method = root["methods"][name]
    parameters = resolved(method["params"], root)
    shown = (field for field in fields_of(parameters, root) if not field.startswith("`_meta"))
    result = ", ".join(f"`{it}`" for it in outline(resolved(method["result"], root), root)) or "`{}`"
    return [f"`{name.removeprefix(EXTENSION_PREFIX)}`", "<br>".join(shown), result, escaped(method["description"])]


def outline(schema: Schema, root: Schema) -> Iterator[str]:
    """The names of a result's fields, with those of the objects in them. The schema has the rest."""
    for name, value in schema.get("properties", {}).items():
        each = resolved(value, root).get("items")
        forms = resolved(each or value, root).get("anyOf") or [each or value]
        if inner := ", ".join({key: None for form in forms for key in resolved(form, root).get("properties", ())}):
            yield f"{name}: [{{{inner}}}]" if each else f"{name}: {{{inner}}}"
        else:
            yield name


# What a session has: slash commands, tools, and the hooks of each feature


@dataclass
class SessionContents:
    commands: list[Command] = field(default_factory=list[Command])
    tools: list[ToolSpec] = field(default_factory=list[ToolSpec])
    parts: dict[str, Sequence[Part]] = field(default_factory=dict[str, Sequence[Part]])  # By feature.


async def look_at_a_session(home: Path) -> SessionContents:
    """Open a real session, set up so that it also has the tools that only some sessions have."""
    found = SessionContents()

    def watched(name: str) -> Feature:
        def setup(context: SessionContext) -> Sequence[Part]:
            with mock.patch.object(context.parts, "defer") as defer:
                parts = [*feature.setup(context)]
            parts += [part for call in defer.call_args_list for part in call.args[0]()]
            return found.parts.setdefault(name, parts)

        return replace(feature := load_feature(name), setup=setup)

    (home / "project").mkdir()
    (home / "skills/example").mkdir(parents=True)
    (home / "skills/example/SKILL.md").write_text("---\ndescription: An example.\n---\n")
    config = {
        "model": "demo/echo",
        "providers": {"demo": {"models": {"patches": {"apply_patch": True}}}},
        "search": {"searxng_url": "http://127.0.0.1:8888"},
        "dictation": {"model": "openai/whisper-1"},
        "hooks": [{"event": "stop", "command": "true"}],
    }
    manager = Wiring(settings=Settings.model_validate(config), features=[*map(watched, FEATURES)]).manager()
    try:
        session = manager.create(SessionOptions(str(home / "project")))
        found.commands, found.tools = session.commands, await session.tools()
        session.choose("model", "demo/patches")
        for position, spec in enumerate(await session.tools()):
            if spec not in found.tools:
                found.tools.insert(position + 1, spec)
    finally:
        await manager.close()
    # A session would need running MCP servers to offer these.
    found.tools += [tool.spec for tool in (resource_tool({}), *search_tools([]))]
    return found


def command_row(command: Command, descriptions: Descriptions) -> list[str]:
    usage = f"/{command.name} {command.hint or ''}".strip()
    return [f"`{usage}`", escaped(command.description), descriptions.optional("commands", command.name)]


def tool_row(spec: ToolSpec, descriptions: Descriptions) -> list[str]:
    arguments = "<br>".join(fields_of(spec.parameters, spec.parameters))
    return [f"`{spec.name}`", arguments, descriptions.required("tools", spec.name)]


def phase_row(phase: Phase, session: SessionContents, descriptions: Descriptions) -> list[str]:
    users = [
        f"`{name}`"
        for name, parts in session.parts.items()
        if any(isinstance(part, Hook) and part.phase == phase for part in parts)
    ]
    return [f"`{phase.name}`", descriptions.required("phases", phase.name), ", ".join(users)]


def feature_row(name: str) -> list[str]:
    module = import_module(f"galley.agent.features.{name}")
    path = f"agent/features/{name}{'/' if hasattr(module, '__path__') else '.py'}"
    return [f"[`{name}`](../../{path})", summary(module.__doc__).partition("\n")[0]]


# The pages


def blocks(descriptions: Descriptions, methods: Schema) -> dict[str, str]:
    # An empty home folder keeps the commands, skills and recipes of whoever runs this out of the tables.
    with TemporaryDirectory() as home, mock.patch.dict(os.environ, GALLEY_HOME=home, HOME=home):
        session, schema = asyncio.run(look_at_a_session(Path(home).resolve())), Settings.model_json_schema()
        commands = (command_row(it, descriptions) for it in session.commands)
        tools = (tool_row(it, descriptions) for it in session.tools)
        phases = (phase_row(it, session, descriptions) for it in Phase)
        return {
            "command-line": "\n\n".join(command_line(application())),
            "settings": "\n\n".join(settings(schema, schema, "", descriptions)),
            "slash-commands": table(["command", "what it does", "more"], commands),
            "tools": table(["tool", "arguments", "what it does, and its limits"], tools),
            "methods": "\n\n".join(method_sections(methods, descriptions)),
            "phases": table(["phase", "what its hooks do", "features with a hook in it"], phases),
            "features": table(["feature", "what it does"], map(feature_row, FEATURES)),
        }


def read_descriptions() -> dict[str, dict[str, Any]]:
    return tomllib.loads((ROOT / DESCRIPTIONS).read_text(encoding="utf-8"))


def generate(sections: dict[str, dict[str, Any]]) -> dict[Path, str]:
    """The text that the schema, and each page with a generated table, should have."""
    methods = method_schema(Wiring())
    tables = blocks(descriptions := Descriptions(sections), methods)
    descriptions.check()
    pages = {page: page.read_text(encoding="utf-8") for page in sorted((ROOT / "docs").rglob("*.md"))}
    marked = [found[2] for text in pages.values() for found in BLOCK.finditer(text)]
    if sorted(marked) != sorted(tables):
        raise MismatchError(f"The pages must mark each of {sorted(tables)} once, but they mark {sorted(marked)}.")
    return {ROOT / SCHEMA: json.dumps(methods, indent=1) + "\n"} | {
        page: BLOCK.sub(lambda found: f"{found[1]}\n{tables[found[2]]}\n\n{found[3]}", text)
        for page, text in pages.items()
        if BLOCK.search(text)
    }


def main() -> None:
    try:
        pages = generate(read_descriptions())
    except MismatchError as error:
        sys.exit(str(error))
    for page, text in pages.items():
        if page.read_text(encoding="utf-8") != text:
            page.write_text(text, encoding="utf-8", newline="\n")
            print(f"Rewrote {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
