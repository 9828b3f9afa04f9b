"""How one feature runs another's recipes. `Backend.recipes` gives the `RecipeSource`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..config.load import Layer
from .context import Feature


@dataclass(frozen=True)
class LoadedRecipe:
    """All that a new session needs in order to run a recipe, as `galley run --recipe` does."""

    prompt: str
    instructions: str
    schema: dict[str, Any] | None
    settings: Layer  # What the recipe sets, overridden by the flags that it was loaded with.
    feature: Feature  # It must be set up after the usual features.
    digests: dict[str, str]  # For each file that was read, by its path, a hash of the content that is used.
    notices: Sequence[str]


class RecipeSource(Protocol):
    """Both methods read files, and raise a UsageError that names the cause."""

    def find_own(self, name: str) -> Path:
        """The file of one of the user's own recipes."""
        ...

    def load(self, path: Path, parameters: Mapping[str, str], cwd: Path, flags: Layer) -> LoadedRecipe:
        """A file parameter's relative path starts at `cwd`."""
        ...
