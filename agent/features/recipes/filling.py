"""Fills in a recipe's parameters, and translates what it asks for into Galley's settings."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from ....tools.base import ToolError, ToolKind
from ....tools.secrets import Secrets
from ...base.errors import UsageError, suggest
from ...config.credentials import Keys
from ...config.load import Layer, SessionConfig, validate_layer
from ...config.models import Models
from ...config.places import data_folder
from ...config.project import Project
from ...config.settings import Check
from ...config.user_files import read_text, reason_of
from ...core.turn import Goal, OnFailure, usable_schema
from .files import read_recipe, read_sub_recipe
from .format import SERVER_TYPES, Parameter, Recipe
from .servers import fill_servers
from .template import Templates, fill_command

MAX_SUB_RECIPES = 50  # Each is a tool, and some vendors take no more than 128 tools.
ON_FAILURE_TIMEOUT = 600  # Seconds.

_PROVIDERS = {"google": "gemini"}  # goose's names, where they differ from Galley's.
# For each kind of tool that changes things, its names in goose's `developer` extension.
_DEVELOPER_TOOLS: dict[ToolKind, set[str]] = {"execute": {"shell"}, "edit": {"text_editor", "write", "edit"}}

Relocate = Callable[[Path], Path]


@dataclass(frozen=True)
class LoadedSubRecipe:
    name: str
    description: str
    recipe: Recipe
    source: Path
    presets: dict[str, str]
    is_sequential: bool


@dataclass(frozen=True)
class FilledRecipe:
    prompt: str
    instructions: str
    schema: dict[str, Any] | None
    settings: Layer  # The tables `check`, `limits` and `mcp_servers`.
    provider: str
    model: str
    temperature: float | None
    notices: list[str]
    on_failure: OnFailure | None
    gated: frozenset[str]  # The commands that hold a value which a model has chosen.
    withheld: frozenset[ToolKind]  # The kinds of tool that the model is not offered.
    sub_recipes: list[LoadedSubRecipe]

    def goal(self, defaults: Check) -> Goal:
        goal = Goal.of(defaults.model_copy(update=self.settings["check"]))
        return replace(goal, schema=self.schema, on_failure=self.on_failure, gated=self.gated)


class _False(str):
    """The text "false", but falsy, since recipes test a boolean both by `{% if flag %}` and by `flag == "false"`."""

    def __bool__(self) -> bool:
        return False


def read_pairs(recipe: Recipe, pairs: Iterable[str]) -> dict[str, str]:
    keys = [parameter.key for parameter in recipe.parameters]
    given: dict[str, str] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise UsageError(f'"{key}" is not of the form KEY=VALUE. Put a value that has spaces in quotes.')
        if key not in keys:
            raise UsageError(f'The recipe has no parameter "{key}". {suggest(key, keys) if keys else "It takes none."}')
        given[key] = value.encode(errors="replace").decode()
    return given


def missing(recipe: Recipe, given: Mapping[str, str]) -> list[Parameter]:
    return [parameter for parameter in recipe.parameters if parameter.is_needed and parameter.key not in given]


def describe_missing(parameters: Iterable[Parameter], flag: str = "") -> str:
    lines = (
        f"- `{flag}{it.key}={'|'.join(it.options) or it.input_type.upper()}` {it.description}" for it in parameters
    )
    return "The recipe needs more. Run it again with:\n\n" + "\n".join(line.rstrip() for line in lines)


def fill(
    recipe: Recipe,
    source: Path,
    given: Mapping[str, str],
    cwd: Path,
    models: Models,
    taken: Collection[str],
    project: Project | None = None,
    from_model: Collection[str] = (),
    in_worktree: Relocate = lambda folder: folder,
) -> FilledRecipe:
    """Fill in the recipe's templates, and read its sub-recipes.

    Args:
        taken: The names of the MCP servers that there are already, which a recipe does not replace.
        project: The project, if the recipe is one of its trusted files.
        from_model: The keys of the parameters whose values a model has chosen.
        in_worktree: It is applied to `recipe_dir`, so that a run in a worktree leaves the original checkout alone.
    """
    values = {it.key: _value(it, given.get(it.key, it.default), cwd) for it in recipe.parameters}
    values["recipe_dir"] = str(in_worktree(source.absolute().parent))
    templates = Templates(values)
    ignored = ", ".join(dict.fromkeys(recipe.ignored()))
    notices = [f"Ignored in {source.name}: {ignored}."] if ignored else []

    def text(template: str, field: str) -> str:
        return templates.fill(template, f"{source}: {field}").strip()

    def number(template: str, field: str) -> float | None:
        if (filled := text(template, field)) and not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", filled):
            raise UsageError(f'{source}: {field}: "{filled}" should be a number, 0 or more.')
        return (int(filled) if filled.isdigit() else float(filled)) if filled else None

    gated: set[str] = set()

    def command(template: str, field: str) -> str:
        script = fill_command(templates, template, f"{source}: {field}")
        if templates.mentions(template, from_model):
            gated.add(script)
        return script

    def model_setting(template: str, field: str) -> str:
        """A model does not choose where the code is sent."""
        filled = text(template, field)
        return "" if templates.mentions(template, from_model) else filled

    servers = fill_servers(recipe, source, templates, models.key_variables(), taken, from_model, notices)
    retry, choice, schema = recipe.retry, recipe.settings, recipe.response.json_schema
    checks = [command(it.command, "retry.checks") for it in retry.checks]
    check = {
        "commands": checks or None,
        "retries": number(retry.max_retries, "retry.max_retries"),
        "timeout": number(retry.timeout_seconds, "retry.timeout_seconds"),
    }
    on_failure = None
    if (script := command(retry.on_failure, "retry.on_failure")).strip():
        timeout = number(retry.on_failure_timeout_seconds, "retry.on_failure_timeout_seconds")
        on_failure = OnFailure(script, timeout or ON_FAILURE_TIMEOUT, tuple(checks))
    limits = {"max_steps": number(choice.max_turns, "settings.max_turns")}
    return FilledRecipe(
        text(recipe.prompt, "prompt"),
        text(recipe.instructions, "instructions"),
        None if schema is None else usable_schema(schema),
        validate_layer(str(source), {"check": check, "limits": limits, "mcp_servers": servers}),
        model_setting(choice.goose_provider, "settings.goose_provider"),
        model_setting(choice.goose_model, "settings.goose_model"),
        number(choice.temperature, "settings.temperature"),
        notices,
        on_failure,
        frozenset(gated),
        _withheld_tools(recipe),
        _load_sub_recipes(recipe, source, templates, project, in_worktree, notices),
    )


def _withheld_tools(recipe: Recipe) -> frozenset[ToolKind]:
    built_in = (it for it in recipe.extensions if it.name == "developer" and it.type not in SERVER_TYPES)
    listed = {name for extension in built_in for name in extension.available_tools}
    return frozenset(kind for kind, names in _DEVELOPER_TOOLS.items() if listed and not listed & names)


def _load_sub_recipes(
    recipe: Recipe,
    source: Path,
    templates: Templates,
    project: Project | None,
    in_worktree: Relocate,
    notices: list[str],
) -> list[LoadedSubRecipe]:
    """The files are read now, before the model could change them. One that cannot be used is left out."""
    if len(recipe.sub_recipes) > MAX_SUB_RECIPES:
        notices.append(f"Of {len(recipe.sub_recipes)} sub-recipes, only the first {MAX_SUB_RECIPES} are used.")
    loaded: dict[str, LoadedSubRecipe] = {}
    place = f"{source}: sub_recipes"
    for entry in recipe.sub_recipes[:MAX_SUB_RECIPES]:
        try:
            name, about = templates.fill(entry.name, place), templates.fill(entry.description, place)
            written = templates.fill(entry.path, place, recipe_dir=str(source.absolute().parent))
            if not name or not written or name in loaded:
                raise UsageError("Give it a path, and a name that no other sub-recipe has.")
            presets = {key: templates.fill(value or "", place) for key, value in entry.values.items()}
            found, path = read_sub_recipe(source, written, project)
        except UsageError as error:
            notices.append(f'The sub-recipe "{entry.name}" is left out. {error}')
            continue
        if found.sub_recipes:
            notices.append(f"The sub-recipes of {path.name} are left out, since a sub-recipe cannot have its own.")
        alone = found.model_copy(update={"sub_recipes": []})
        description = about or found.description or found.title
        path = in_worktree(path.parent) / path.name
        loaded[name] = LoadedSubRecipe(name, description, alone, path, presets, entry.sequential_when_repeated)
    return list(loaded.values())


def _value(parameter: Parameter, text: str | None, cwd: Path) -> str:
    if text is None or (not text and not parameter.is_needed):
        return ""
    wrong = f'The parameter {parameter.key} cannot be "{text[:100]}".'
    if parameter.options and text not in parameter.options:
        raise UsageError(f"{wrong} {suggest(text, parameter.options)}")
    match parameter.input_type:
        case "number" if not re.fullmatch(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", text):
            raise UsageError(f"{wrong} Give a number.")
        case "boolean" if text.lower() not in ("true", "false"):
            raise UsageError(f"{wrong} Give true or false.")
        case "boolean":
            return "true" if text.lower() == "true" else _False("false")
        case "date":
            try:
                return date.fromisoformat(text).isoformat()
            except ValueError:
                raise UsageError(f"{wrong} Give a date as YYYY-MM-DD.") from None
        case "file":
            try:
                return read_text(cwd / os.path.expanduser(text))
            except (OSError, ToolError, ValueError) as error:
                raise UsageError(f"{wrong} {reason_of(error)}. Give the path of a text file.") from None
        case _:
            return text


def fill_for_run(
    source: Path, pairs: Iterable[str], cwd: Path, flags: Layer, in_worktree: Relocate, recipe: Recipe | None = None
) -> FilledRecipe:
    """For `galley run --recipe`, where a recipe may also choose the model. Flags override what the recipe sets."""
    recipe = recipe or read_recipe(source)
    given = read_pairs(recipe, pairs)
    if wanted := missing(recipe, given):
        raise UsageError(describe_missing(wanted, "--param "))
    configured = SessionConfig.load(cwd, data_folder(), flags).settings
    models = Models(configured, Secrets(), Keys())
    filled = fill(recipe, source, given, Path(), models, configured.mcp_servers, in_worktree=in_worktree)

    settings = filled.settings | flags | {key: filled.settings[key] | flags[key] for key in ("check", "limits")}
    if "model" not in flags and (filled.provider or filled.model):
        settings["model"] = model_of(filled, models)
    if filled.temperature is not None and (model := settings.get("model") or models.default()):
        provider, _, name = model.partition("/")
        models.describe(model)  # This raises for a mistyped provider, which the next line would define.
        settings["providers"] = {provider: {"models": {name: {"temperature": filled.temperature}}}}
    is_like_command = filled.prompt.startswith("/") or filled.prompt == "-"
    prompt = f"Recipe: {recipe.title}\n\n{filled.prompt}" if is_like_command else filled.prompt
    return replace(filled, prompt=prompt, settings=settings)


def model_of(filled: FilledRecipe, models: Models) -> str:
    provider = filled.provider or (models.default() or "").partition("/")[0]
    provider = provider if provider in models.endpoints else _PROVIDERS.get(provider, provider)
    if provider in models.endpoints and (name := filled.model or models.endpoints[provider].default_model):
        return f"{provider}/{name}"
    raise UsageError(f'The recipe\'s model "{provider}/{filled.model}" is not set up here. Choose one with --model.')
