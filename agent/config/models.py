"""From the name of a model to all that is needed to ask it."""

import os
from dataclasses import replace
from typing import Any

from ...providers.catalog import BUILT_IN_ENDPOINTS, known_models
from ...providers.errors import AuthError
from ...providers.model import CREDENTIAL_HEADER, VARIABLE, Endpoint, Model, Price
from ...tools.secrets import Secrets
from ..base.errors import UsageError, suggest
from .credentials import Keys
from .places import config_file
from .settings import ModelSettings, ProviderSettings, Settings


class Models:
    """The built-in providers, as the settings and the client change and add to them.

    Keys are looked for anew each time, so that a login reaches the sessions that are open.
    """

    def __init__(self, settings: Settings, secrets: Secrets, keys: Keys) -> None:
        self._settings, self._secrets, self._keys = settings, secrets, keys
        self._configured = BUILT_IN_ENDPOINTS | {
            name: _endpoint(name, given) for name, given in settings.providers.items()
        }
        self._facts = {
            (provider, name): _facts(model)
            for provider, given in settings.providers.items()
            for name, model in given.models.items()
        }
        self._hidden: tuple[dict[str, str], dict[str, Endpoint]] | None = None
        self._hide_keys()

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        """Every provider, without its key."""
        return self._configured | self._keys.client_endpoints

    def key_sources(self) -> dict[str, str]:
        """For each enabled provider that has a key, where that is. The keyring is not asked."""
        stored = self._keys.stored()
        sources = (
            dict.fromkeys(stored.keys, str(self._keys.path))
            | dict.fromkeys(stored.keyring, "the system keyring")
            | {name: f"${found.api_key_env}" for name, found in self.endpoints.items() if _key_in_environment(found)}
            | dict.fromkeys(self._keys.client_endpoints, "the editor")
        )
        return {name: sources[name] for name in self.endpoints if name in sources and name not in self._keys.disabled}

    def default(self) -> str | None:
        """The configured model, or that of the first built-in provider that has a key."""
        defaults = (f"{found.name}/{found.default_model}" for found in self._with_keys() if found.default_model)
        return self._settings.model or next(defaults, None)

    def usable(self) -> list[str]:
        """The models to choose from, the default first. None lacks a key that it needs, but no server is asked."""
        with_keys = self._with_keys()
        keyless = {name for name, endpoint in self.endpoints.items() if not endpoint.needs_key}
        ready = {endpoint.name for endpoint in with_keys} | (keyless - self._keys.disabled)
        named = (
            self.default(),
            *self._settings.fallback,
            *(f"{provider}/{name}" for provider, given in self._settings.providers.items() for name in given.models),
            *(f"{endpoint.name}/{name}" for endpoint in with_keys for name in known_models(endpoint)),
        )
        return [model for model in dict.fromkeys(named) if model and model.partition("/")[0] in ready]

    def resolve(self, model_id: str | None) -> Model:
        """The model, or for None the default, with its key."""
        if not (model_id := model_id or self.default()):
            raise AuthError(
                "No model is set up. Run `galley login`, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or "
                f'name a model with --model or in {config_file()}, such as model = "ollama/qwen3-coder". '
                "The model demo/echo needs none of these."
            )
        model = self.describe(model_id)
        endpoint = model.endpoint
        if endpoint.name in self._keys.disabled:
            raise UsageError(f"The editor has disabled {endpoint.name}. Enable it there, or choose another model.")
        self._hide_keys()
        if (
            endpoint.name in self._keys.client_endpoints
        ):  # The user's key was not meant for an address that a client chose.
            return model
        key = _key_in_environment(endpoint) or self._keys.get(endpoint.name)
        self._secrets.add(None, key)
        return replace(model, endpoint=replace(endpoint, api_key=key)) if key else model

    def describe(self, model_id: str) -> Model:
        """The model without its key."""
        provider, _, name = model_id.partition("/")
        if provider not in self.endpoints:
            raise UsageError(
                f'The model "{model_id}" names no known provider. {suggest(provider, self.endpoints)} '
                f"To add one, put a [providers.{provider}] table in {config_file()}."
            )
        return Model(self.endpoints[provider], name, **self._facts.get((provider, name), {}))

    def _with_keys(self) -> list[Endpoint]:
        return [self.endpoints[name] for name in self.key_sources()]

    def _hide_keys(self) -> None:
        stored = self._keys.stored().keys
        if self._hidden == (stored, self._keys.client_endpoints):
            return
        self._hidden = stored, dict(self._keys.client_endpoints)
        for key in stored.values():
            self._secrets.add(None, key)
        for endpoint in (
            *BUILT_IN_ENDPOINTS.values(),
            *self._configured.values(),
            *self._keys.client_endpoints.values(),
        ):
            self._secrets.add(endpoint.api_key_env, _key_in_environment(endpoint))
            for variable, value in endpoint.header_variables.items():
                self._secrets.add(variable, value)
            for name, value in endpoint.headers.items():
                if CREDENTIAL_HEADER.search(name) and not VARIABLE.search(value):
                    self._secrets.add(None, value.strip().split(" ", 1)[-1])  # without a scheme, such as Bearer


def _endpoint(name: str, given: ProviderSettings) -> Endpoint:
    values = given.model_dump(exclude={"models"}, exclude_none=True)
    if name in BUILT_IN_ENDPOINTS:
        return replace(BUILT_IN_ENDPOINTS[name], **values)
    if missing := [key for key in ("api", "base_url") if key not in values]:
        raise UsageError(
            f"{config_file()}: providers.{name}: This is not a built-in provider ({', '.join(BUILT_IN_ENDPOINTS)}), "
            f"so it needs {' and '.join(missing)}."
        )
    return Endpoint(name, **values)


def _facts(given: ModelSettings) -> dict[str, Any]:
    facts = given.model_dump() | {"price": given.price and Price(**given.price.model_dump())}
    if given.context_window and 2 * (given.max_output_tokens or 0) > given.context_window:
        facts["max_output_tokens"] = given.context_window // 4  # Servers count it, and would have no room left.
    return facts


def _key_in_environment(endpoint: Endpoint) -> str | None:
    return os.environ.get(endpoint.api_key_env or "", "").strip() or None
