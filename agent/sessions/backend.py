"""What the process offers to work that belongs to no session: extension methods, services and subcommands."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...providers.pool import ProviderPool
from ...tools.secrets import Secrets
from ..config.credentials import Keys
from ..config.load import SessionConfig
from ..config.models import Models
from ..config.settings import Settings
from ..core.recipe_source import RecipeSource
from .manager import SessionManager


@dataclass(frozen=True)
class Backend:
    manager: SessionManager
    data: Path  # Galley's own folder.
    secrets: Secrets
    keys: Keys
    pool: ProviderPool
    settings: Callable[[], Settings]  # Reads the user's settings as they are now, without those of any project.
    config: Callable[[Path], SessionConfig]  # Reads what a session in this folder would be given.
    recipes: Callable[[], RecipeSource] | None = None  # None if the recipes feature is left out.

    def models(self) -> Models:
        """Making this also registers the configured keys as secrets, so that they are hidden from then on."""
        return Models(self.settings(), self.secrets, self.keys)
