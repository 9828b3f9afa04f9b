"""Prints a part of the installed Galley's public surface as JSON: python release_probe.py SUBJECT

The release and the current code each run it in their own environment. The descriptions are made so that a compatible
change only adds keys, which is what `differences` in release.py allows. The exception is `required`, a count that is
there to catch a new required parameter, and that also changes when an old one becomes optional.
"""

import ast
import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import os
import re
import subprocess
import sys
import types
import typing
from pathlib import Path

MODULES = [
    "galley.agent.api",
    "galley.providers.base",
    "galley.providers.model",
    "galley.providers.messages",
    "galley.providers.errors",
]


def exports():
    """Each public module's `__all__` or, without one, the names that it defines and that have no leading underscore."""
    modules = {name: importlib.import_module(name) for name in MODULES}
    return {name: sorted(getattr(module, "__all__", None) or _defined(module)) for name, module in modules.items()}


def _defined(module):
    names = []
    for node in ast.parse(inspect.getsource(module)).body:
        match node:
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                names.append(name)
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                names.append(name)
    return [name for name in names if not name.startswith("_")]


def python_names():
    return {
        module: {name: _describe(getattr(sys.modules[module], name)) for name in names}
        for module, names in exports().items()
    }


def _describe(value):
    origin = typing.get_origin(value)
    if origin in (typing.Literal, typing.Union, types.UnionType):
        return {"one of": {getattr(member, "__name__", member): True for member in typing.get_args(value)}}
    if inspect.isclass(value) and not origin:
        return _class(value)
    return _function(value) if inspect.isfunction(value) else {"value": repr(value)}


def _class(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("galley.")]
    assigned = [name for base in own for name in re.findall(r"self\.(\w+)(?:: .+?)? = ", inspect.getsource(base))]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]} | set(assigned)
    members = {name: getattr(cls, name, None) for name in sorted(names) if not name.startswith("_")}
    description = {
        "bases": {base.__name__: True for base in cls.__mro__[1:]},
        "members": {name: _function(it) if inspect.isroutine(it) else "attribute" for name, it in members.items()},
    }
    if dataclasses.is_dataclass(cls):
        description["dataclass"] = {"frozen": cls.__dataclass_params__.frozen}
    # Only `open_session` makes a Session, so its constructor is internal.
    if inspect.isfunction(cls.__init__) and cls.__name__ != "Session":
        description["constructor"] = _function(cls.__init__)
    return description


def _function(function):
    """Annotations are left out: they do not affect a call, and some name internal classes."""
    parameters = list(inspect.signature(function).parameters.values())
    positional = [it for it in parameters if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)]
    named = [it for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    return {
        "async": inspect.iscoroutinefunction(function),
        "by position": {index: _default(it) | _name(it) for index, it in enumerate(positional)},
        "by name": {it.name: _default(it) for it in named},
        "variadic": {it.kind.name: True for it in parameters if it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD)},
        "required": sum(it.default is it.empty for it in parameters),
    }


def _name(parameter):
    return {} if parameter.kind is parameter.POSITIONAL_ONLY else {"name": parameter.name}


def _default(parameter):
    return {} if parameter.default is parameter.empty else {"default": repr(parameter.default)}


def command_line(*command):
    """What `galley COMMAND --help` lists, and the same for each of its subcommands."""
    description = {"commands": {}, "arguments": {}, "flags": {}, "required": 0}
    for panel, row in re.findall(r"(?m)^╭─ (\w+)|^│ (.*?) *│$", _help(command)):
        if panel:
            section = panel
            continue
        names, _, text = row.lstrip("* ").partition("  ")
        facts = {"default": found[1]} if (found := re.search(r"\[default: (.*?)\]", text)) else {}
        if found := re.search(r"\[choices: (.*?)\]", text):
            facts["choices"] = dict.fromkeys(found[1].split(", "), True)
        description["required"] += "[required]" in text
        if flags := re.findall(r"(?<![\w-])--?[a-z][\w-]*", names):
            value = re.search(r" ([A-Z]+(\.\.\.)?)$", names)
            description["flags"] |= dict.fromkeys(flags, facts | {"value": value and value[1]})
        elif section == "Commands":
            description["commands"][names] = command_line(*command, names)
        else:
            description["arguments"][len(description["arguments"])] = facts
    return description


def _help(command):
    """Calls the entry point in this process, which is many times faster than a process for each command."""
    from galley.agent.cli.main import main

    os.environ |= {"COLUMNS": "1000", "NO_COLOR": "1"}  # wide enough that no row wraps
    os.environ.pop("FORCE_COLOR", None)
    if not command:  # This help may be written straight to the descriptor.
        return subprocess.check_output([Path(sys.executable).with_name("galley"), "--help"], encoding="utf-8")
    sys.argv = ["galley", *command, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main() == 0
    return printed.getvalue()


def released_settings():
    """Every setting's dotted key, and the choices of those that have some. Only the release has these modules."""
    from galley.agent.config.settings import BUILT_IN, DIALECTS, MODES, Section, Settings, ThoughtLevel

    def keys(annotation, prefix):
        if inspect.isclass(annotation) and not typing.get_origin(annotation) and issubclass(annotation, Section):
            fields = annotation.model_fields.items()
            return [key for name, it in fields for key in keys(it.annotation, [*prefix, name]) or [[*prefix, name]]]
        below = [*prefix, "NAME"] if typing.get_origin(annotation) is dict else prefix
        return [key for argument in typing.get_args(annotation) for key in keys(argument, below)]

    choices = {
        "mode": list(MODES),
        "thought_level": typing.get_args(ThoughtLevel),
        "providers.NAME.api": DIALECTS,
        "providers.NAME.like": list(BUILT_IN),
        "mcp_servers.NAME.transport": ["http", "sse"],
    }
    return {"keys": [".".join(key) for key in keys(Settings, [])], "choices": choices}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
