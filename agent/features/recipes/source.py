"""The `RecipeSource`, through which other features load a recipe."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from ....tools.base import ToolError
from ...base.errors import UsageError
from ...config.load import Layer
from ...config.user_files import read_text, reason_of
from ...core.recipe_source import LoadedRecipe
from .files import own_recipe, read_recipe
from .filling import fill_for_run
from .format import Recipe
from .headless import feature_of


class RecipeFiles:
    def find_own(self, name: str) -> Path:
        return own_recipe(name)

    def load(self, path: Path, parameters: Mapping[str, str], cwd: Path, flags: Layer) -> LoadedRecipe:
        """No file is read again after it is hashed, so the content that is hashed is the content that runs."""
        recipe, values = read_recipe(path), dict(parameters)
        contents = [(path, _as_text(recipe))]
        for key in sorted({it.key for it in recipe.parameters if it.input_type == "file" and values.get(it.key)}):
            file = cwd / os.path.expanduser(values[key])
            values[key] = _read(key, file)
            contents.append((file, values[key]))
        as_texts = [
            it.model_copy(update={"input_type": "string"}) if it.input_type == "file" else it
            for it in recipe.parameters
        ]
        recipe = recipe.model_copy(update={"parameters": as_texts})
        filled = fill_for_run(path, map("=".join, values.items()), cwd, flags, lambda folder: folder, recipe)
        contents += [(it.source, _as_text(it.recipe)) for it in filled.sub_recipes]
        digests: dict[str, str] = {}
        for file, text in contents:  # The digest of a file that is read twice covers both contents.
            digests[str(file)] = hashlib.sha256((digests.get(str(file), "") + text).encode()).hexdigest()
        feature = feature_of(filled, may_choose_model="model" not in flags)
        return LoadedRecipe(
            filled.prompt, filled.instructions, filled.schema, filled.settings, feature, digests, filled.notices
        )


def _as_text(recipe: Recipe) -> str:
    """Comments, line endings and the order of the fields make no difference to it."""
    return json.dumps(recipe.model_dump(mode="json", exclude_defaults=True), sort_keys=True)


def _read(key: str, file: Path) -> str:
    try:
        return read_text(file)
    except (OSError, ToolError, ValueError) as error:
        raise UsageError(f"Cannot read {file}, for the parameter {key}: {reason_of(error)}.") from None
