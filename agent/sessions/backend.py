"""What the process offers to work that belongs to no session: extension methods, services and subcommands."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...providers.pool import ProviderPool
from ...tools.secrets import Secrets
from ..base.errors import UsageError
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

    def models(self, cwd: Path | None = None) -> Models:
        """Making this also registers the configured keys as secrets, so that they are hidden from then on."""
        return Models(self.config(cwd).settings if cwd else self.settings(), self.secrets, self.keys)

    def known_keys(self, *of_projects: Settings) -> Secrets:
        """The keys of the providers and MCP servers in the user's settings and in these, for text outside a session."""
        from ..config.mcp_server import checked_settings

        secrets = Secrets(self.secrets)
        for settings in (self.settings(), *of_projects):
            Models(settings, self.secrets, self.keys)
            for name, server in settings.mcp_servers.items():
                with suppress(UsageError):  # A session reports the mistake.
                    checked_settings(name, server.model_dump(), self.secrets.environment(), secrets)
        return secrets
