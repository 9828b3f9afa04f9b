"""Prepares a recipe for `galley run --recipe`. There it has a session of its own, and may also choose the model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ....tools.secrets import Secrets
from ...base.errors import UsageError
from ...config.credentials import Keys
from ...config.load import Layer, SessionConfig
from ...config.models import Models
from ...config.places import data_folder
from .filling import FilledRecipe, describe_missing, fill, missing, read_pairs
from .library import read_recipe

_PROVIDERS = {"google": "gemini"}  # goose's names, where they differ from Galley's.


def prepare(source: Path, pairs: Iterable[str], cwd: Path, flags: Layer) -> FilledRecipe:
    """Read and fill in the recipe. In the result's settings, the flags override what the recipe sets."""
    recipe = read_recipe(source)
    given = read_pairs(recipe, pairs)
    if wanted := missing(recipe, given):
        raise UsageError(describe_missing(wanted, "--param "))
    configured = SessionConfig.load(cwd, data_folder(), flags).settings
    models = Models(configured, Secrets(), Keys())
    filled = fill(recipe, source, given, Path(), models, configured.mcp_servers)

    settings = filled.settings | flags | {key: filled.settings[key] | flags[key] for key in ("check", "limits")}
    if "model" not in flags and (filled.provider or filled.model):
        settings["model"] = _model(filled, models)
    if filled.temperature is not None and (model := settings.get("model") or models.default()):
        provider, _, name = model.partition("/")
        models.describe(model)  # This raises for a mistyped provider, which the next line would define.
        settings["providers"] = {provider: {"models": {name: {"temperature": filled.temperature}}}}
    is_like_command = filled.prompt.startswith("/") or filled.prompt == "-"
    prompt = f"Recipe: {recipe.title}\n\n{filled.prompt}" if is_like_command else filled.prompt
    return replace(filled, prompt=prompt, settings=settings)


def _model(filled: FilledRecipe, models: Models) -> str:
    provider = filled.provider or (models.default() or "").partition("/")[0]
    provider = provider if provider in models.endpoints else _PROVIDERS.get(provider, provider)
    if provider in models.endpoints and (name := filled.model or models.endpoints[provider].default_model):
        return f"{provider}/{name}"
    raise UsageError(f'The recipe\'s model "{provider}/{filled.model}" is not set up here. Choose one with --model.')
