"""Turns a model's name, such as "openai/gpt-5", into its endpoint, its key, its settings and its facts."""

from dataclasses import replace
from typing import Any

from ...providers.catalog import facts_of
from ...providers.catalog.downloaded import DownloadedModels
from ...providers.catalog.presets import PRESETS, own_preset
from ...providers.catalog.saved import SavedLists
from ...providers.errors import AuthError
from ...providers.model import CREDENTIAL_HEADER, VARIABLE, Endpoint, Model, Price
from ...tools.secrets import Secrets
from ..base.errors import UsageError, suggest
from .credentials import Keys
from .endpoints import as_chat_completions, check_gateway, configured_endpoints, variable
from .places import config_file
from .settings import ModelSettings, Settings


class Models:
    """The built-in providers, with the changes and additions from the settings and from the ACP client.

    Keys and saved lists are looked up at each use, so that a login takes effect in sessions that are already open.
    """

    def __init__(self, settings: Settings, secrets: Secrets, keys: Keys) -> None:
        self._settings, self._secrets, self._keys = settings, secrets, keys
        self.lists = SavedLists(keys.path.with_name("catalog"))
        self._downloaded = DownloadedModels(keys.path.parent)
        self._configured = configured_endpoints(settings)
        chosen = filter(None, [settings.model, *settings.fallback])
        self._named = {*settings.providers, *(model.partition("/")[0] for model in chosen)}
        self._model_settings = {
            (provider, name): _model_fields(model)
            for provider, given in settings.providers.items()
            for name, model in given.models.items()
        }
        self._last_hidden: tuple[object, dict[str, Endpoint]] | None = None
        self._hide_keys()

    @property
    def keys(self) -> Keys:
        return self._keys

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        """Every provider, without its key."""
        return self._configured | self._keys.client_endpoints

    def compatible_endpoints(self) -> dict[str, Endpoint]:
        """The same, but with chat completions for a provider that has another dialect only by default."""
        chosen = {name for name, given in self._settings.providers.items() if given.api}
        compatible = {name: it if name in chosen else as_chat_completions(it) for name, it in self._configured.items()}
        return compatible | self._keys.client_endpoints

    def key_variables(self) -> set[str]:
        """The environment variables that are meant for the keys of models, and so for no other program.

        Galley 0.1 passed on the variables of the providers that it lacked, and a user's commands may need them. So
        such a variable counts only if its provider is chosen, or supplies the default model.
        """
        default = None if self._settings.model else self._first_with_key()
        endpoints = [
            it
            for name, it in self._configured.items()
            if self._is_chosen(name) or not PRESETS[name].replaceable or it is default
        ]
        presets = filter(None, map(own_preset, endpoints))
        return {*filter(None, [*(it.api_key_env for it in endpoints), *(it.key_variable for it in presets)])}

    def key_sources(self) -> dict[str, str]:
        """Says where the key of each enabled provider is, if it has one. This does not open the keyring."""
        stored, endpoints = self._keys.stored(), self.endpoints
        in_environment = (it for it in endpoints.values() if variable(it.api_key_env) and self._reads_its_variable(it))
        sources = dict.fromkeys(stored.keys, str(self._keys.path)) | dict.fromkeys(stored.keyring, "the system keyring")
        sources = {name: source for name, source in sources.items() if not self.takes_sign_in(name)}
        sources |= {it.name: f"${it.api_key_env}" for it in in_environment if not self.takes_sign_in(it.name)}
        sources |= dict.fromkeys(filter(self.takes_sign_in, self._keys.signed_in()), "your sign-in")
        sources |= dict.fromkeys(self._keys.client_endpoints, "the editor")
        return {name: sources[name] for name in endpoints if name in sources and name not in self._keys.disabled}

    def takes_sign_in(self, provider: str) -> bool:
        """Whether the provider works only with the tokens of a sign-in, which no key can replace."""
        preset = provider in self._configured and own_preset(self._configured[provider])
        return bool(preset and preset.subscription) and provider not in self._keys.client_endpoints

    def ready(self) -> list[str]:
        """The enabled providers that have their key or need none."""
        with_keys = self.key_sources()
        return [
            name
            for name, endpoint in self.endpoints.items()
            if name in with_keys or not (endpoint.needs_key or self.takes_sign_in(name) or name in self._keys.disabled)
        ]

    def in_use(self) -> list[str]:
        """The ready providers that have a key, or that the settings name."""
        wanted = self._named | self.key_sources().keys()
        return [name for name in self.ready() if name in wanted]

    def default(self) -> str | None:
        """Returns the configured model, or else the default model of the first provider that has a key."""
        if self._settings.model:
            return self._settings.model
        endpoint = self._first_with_key()
        return endpoint and f"{endpoint.name}/{self.lists.of(endpoint).default_model()}"

    def usable(self) -> list[str]:
        """A short list of models whose provider has a key or needs none, the default first. No server is contacted."""
        ready, runs_files = self.ready(), self.endpoints["local"].api == "local"
        named = (
            self.default(),
            *self._settings.fallback,
            *(f"{provider}/{name}" for provider, given in self._settings.providers.items() for name in given.models),
            *(f"{it}/{name}" for it in self.key_sources() for name in self.lists.of(self.endpoints[it]).short_list()),
            *(f"local/{it.name}" for it in self._downloaded.all() if it.file and runs_files),
        )
        return [model for model in dict.fromkeys(named) if model and model.partition("/")[0] in ready]

    def resolve(self, model_id: str | None) -> Model:
        """Returns the model with its key, ready for a request. None means the default model."""
        if not (model_id := model_id or self.default()):
            raise AuthError(
                "No model is set up. Run `galley login`, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or "
                f'name a model with --model or in {config_file()}, such as model = "ollama/qwen3-coder". '
                "The model demo/echo needs none of these."
            )
        model = self.describe(model_id)
        return replace(model, endpoint=self.with_credentials(model.endpoint.name))

    def with_credentials(self, provider: str) -> Endpoint:
        """The provider's endpoint, with its key or the tokens of its sign-in."""
        endpoint = self.endpoints[provider]
        if provider in self._keys.disabled:
            raise UsageError(f"The editor has disabled {provider}. Enable it there, or choose another model.")
        self._hide_keys()
        if provider in self._keys.client_endpoints:
            return endpoint  # The user's key must not be sent to an address that a client chose.
        if self.takes_sign_in(provider):
            return self._with_tokens(endpoint)
        check_gateway(endpoint)
        key = variable(endpoint.api_key_env) or self._keys.get(provider)
        self._secrets.add(None, key)
        return replace(endpoint, api_key=key) if key else endpoint

    def describe(self, model_id: str) -> Model:
        """Returns the model without its key. Raises a UsageError if its provider is not known."""
        provider, _, name = model_id.partition("/")
        if not (endpoint := self.endpoints.get(provider)):
            raise UsageError(
                f'The model "{model_id}" names no known provider. {suggest(provider, self.endpoints)} '
                f"To add one, put a [providers.{provider}] table in {config_file()}."
            )
        listed = self.lists.of(endpoint).facts(name)
        file = self._downloaded.file(name) if endpoint.api == "local" else None
        model = Model(endpoint, name, facts=listed, file=file, **self._model_settings.get((provider, name), {}))
        return replace(model, facts=facts_of(model))

    def _with_tokens(self, endpoint: Endpoint) -> Endpoint:
        name = endpoint.name
        if not (tokens := self._keys.token_source(name)):
            raise AuthError(f"{name} needs a sign-in. Run `galley login {name}`.")
        if endpoint.base_url.rstrip("/") != tokens.resource or endpoint.api != PRESETS[name].api:
            raise UsageError(
                f"Your sign-in to {name} is only for {tokens.resource}, so Galley sends it nowhere else. "
                f"Remove base_url and api from [providers.{name}]."
            )
        for token in tokens.secrets:
            self._secrets.add(None, token)
        return replace(endpoint, tokens=tokens)

    def _reads_its_variable(self, endpoint: Endpoint) -> bool:
        """A variable with other uses, such as HF_TOKEN, counts as a key only once the user has chosen its provider."""
        preset = own_preset(endpoint)
        return not (preset and preset.key_has_other_uses) or self._is_chosen(endpoint.name)

    def _is_chosen(self, provider: str) -> bool:
        return provider in self._named or provider in self._keys.stored().providers

    def _first_with_key(self) -> Endpoint | None:
        endpoints = (self.endpoints[name] for name in self.key_sources())
        return next((it for it in endpoints if it.default_model), None)

    def _hide_keys(self) -> None:
        """Add every provider's credentials to the secrets, used or not, so that no output can reveal one."""
        stored, from_client = self._keys.stored(), self._keys.client_endpoints
        if self._last_hidden == (stored, from_client):
            return
        self._last_hidden = stored, dict(from_client)
        for key in stored.keys.values():
            self._secrets.add(None, key)
        for name in self.key_variables():
            self._secrets.add(name, variable(name))
        for endpoint in (*self._configured.values(), *from_client.values()):
            for name, value in endpoint.header_variables.items():
                self._secrets.add(name, value)
            for name, value in endpoint.headers.items():
                if CREDENTIAL_HEADER.search(name) and not VARIABLE.search(value):
                    self._secrets.add(None, value.strip().split(" ", 1)[-1])  # without a scheme, such as Bearer


def _model_fields(given: ModelSettings) -> dict[str, Any]:
    fields = given.model_dump() | {"price": given.price and Price(**given.price.model_dump())}
    if given.context_window and 2 * (given.max_output_tokens or 0) > given.context_window:
        fields["max_output_tokens"] = given.context_window // 4  # Servers reserve it, so leave room for the input.
    return fields
