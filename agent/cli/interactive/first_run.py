"""Walks a user who has no model through getting one, and offers to take over another agent's set-up."""

import asyncio
from dataclasses import dataclass

from ...config.edit import change_setting
from ...config.logins import find_provider, providers_with_login
from ...config.model_lists import refresh_lists
from ...config.models import Models
from ...config.places import config_file
from ...features.import_setup.plan import carry_out, make_plan
from ...features.import_setup.report import report, warnings
from ...sessions.backend import Backend
from ..terminal.rows import rows_of
from .dialogs import Choice, Dialogs
from .pickers import pick, pick_model
from .programs import run_galley
from .view import SessionView

FIRST_PROVIDERS = ("anthropic", "chatgpt", "openai", "gemini", "openrouter", "ollama")
DEMO = Choice("demo/echo", "demo", "try Galley with a stand-in for a model, which needs no key")


@dataclass(frozen=True)
class FirstRun:
    backend: Backend
    view: SessionView
    dialogs: Dialogs

    async def offer_import(self) -> None:
        plan = await asyncio.to_thread(make_plan)
        if not plan.additions:
            return
        agents = " and ".join(it.title for it in plan.summaries)
        choices = [
            Choice("show", "Show me what it would add"),
            Choice("skip", "Not now", "`galley import` does it later"),
        ]
        if await pick(self.dialogs, f"Take over your set-up of {agents}?", choices) != "show":
            return
        self.view.add(rows_of("\n".join([report(plan, is_written=False).rpartition("\n\n")[0], *warnings(plan)])))
        choices = [Choice("write", "Add it", f"nothing of {agents} is changed"), Choice("skip", "Not now")]
        if await pick(self.dialogs, "Add this to Galley's config?", choices) == "write":
            await asyncio.to_thread(carry_out, plan)
            self.view.add(rows_of(report(plan, is_written=True).rpartition("\n\n")[2]))

    async def log_in(self, provider: str | None = None) -> str | None:
        """Returns the model that the user has chosen, or None if they have chosen none."""
        provider = provider and find_provider(provider, self.backend.models())
        while provider := provider or await pick(self.dialogs, "Choose a provider", self._providers()):
            if provider == DEMO.value:
                return provider
            if provider not in self.backend.models().ready() or self._takes_login(provider):
                if not await run_galley("login", "--", provider):
                    provider = None
                    continue
            else:
                await self._fetch_models(provider)
            if model := await self._pick_model(provider):
                return model
            provider = None
        return None

    async def keep(self, model: str) -> None:
        """Make it the default model, unless it already is that, or is only the stand-in."""
        if model not in (self.backend.models().default(), DEMO.value):
            await asyncio.to_thread(change_setting, ("model",), model, self.backend.keys)
            self.view.say(f"{model} is now your default model, in {config_file()}.")

    def _takes_login(self, provider: str) -> bool:
        models = self.backend.models()
        return models.endpoints[provider].needs_key or models.takes_sign_in(provider)

    def _providers(self) -> list[Choice]:
        models = self.backend.models()
        names = sorted(providers_with_login(models), key=lambda it: (*FIRST_PROVIDERS, it).index(it))
        return [*(Choice(name, name, _how_to_log_in(models, name)) for name in names), DEMO]

    async def _fetch_models(self, provider: str) -> None:
        """A server that needs no key knows best which models it has."""
        for result in await refresh_lists(self.backend.models(), [provider]):
            if result.source == provider and not result.succeeded:
                self.view.fail(self.backend.secrets.hide(result.text))

    async def _pick_model(self, provider: str) -> str | None:
        models = self.backend.models()
        listed = models.lists.of(models.endpoints[provider])
        usable = (model for model in models.usable() if model.startswith(f"{provider}/"))
        names = filter(None, [listed.default_model(), *listed.short_list(), *listed.names()])
        model = await pick_model(self.dialogs, [*usable, *(f"{provider}/{name}" for name in names)], None)
        return model and (model if model.partition("/")[0] == provider else f"{provider}/{model}")


def _how_to_log_in(models: Models, provider: str) -> str:
    if models.takes_sign_in(provider):
        return "sign in with your browser"
    if provider in models.key_sources():
        return "has a key"
    if models.endpoints[provider].cloud in ("aws", "google"):
        return "use the cloud's credentials on this computer"
    if not models.endpoints[provider].needs_key:
        return "a server of your own, with no key"
    return "sign in with your browser, or paste a key" if provider == "openrouter" else "paste an API key"
