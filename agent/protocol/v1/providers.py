"""Lets a client send a provider's requests elsewhere, such as through its gateway, until the process ends."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from acp import schema

from ....providers.model import VARIABLE, Endpoint
from ...base.errors import UsageError, suggest
from ...config.credentials import Keys
from ...config.load import validate_layer
from ...config.models import Models
from ..dispatch import Dispatcher
from ..lines import Message

API_TYPES = {"anthropic": "anthropic", "openai-chat": "openai", "openai-responses": "openai"}  # by dialect
DIALECTS = {"anthropic": "anthropic", "openai": "openai-chat"}  # for a provider that changes its type


class Providers:
    def __init__(self, models: Callable[[], Models], keys: Keys) -> None:
        self._models = models
        self._keys = keys

    def serve(self, dispatcher: Dispatcher) -> None:
        dispatcher.route("providers/list", schema.ListProvidersRequest, self.list)
        dispatcher.route("providers/set", schema.SetProviderRequest, self.set)
        dispatcher.route("providers/disable", schema.DisableProviderRequest, self.disable)

    def greet(self, request: schema.InitializeRequest, reply: Message) -> None:
        reply["agentCapabilities"]["providers"] = {}

    async def list(self, request: schema.ListProvidersRequest) -> Message:
        return {"providers": [self._info(endpoint) for endpoint in self._endpoints().values()]}

    async def set(self, request: schema.SetProviderRequest) -> Message:
        name, api_type, endpoints = request.provider_id, request.api_type, self._endpoints()
        if name not in endpoints:
            raise UsageError(f'There is no provider "{name[:100]}" to set. {suggest(name, endpoints)}')
        if api_type not in DIALECTS:
            raise UsageError(f'The apiType "{api_type[:100]}" is not supported. {suggest(api_type, DIALECTS)}')
        headers = {header: value.strip() for header, value in (request.headers or {}).items()}
        validate_layer("providers/set", {"providers": {name: {"base_url": request.base_url, "headers": headers}}})
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise UsageError("A header holds a line break or another character that HTTP does not allow.")
        if any(map(VARIABLE.search, headers.values())):
            raise UsageError("A client's header cannot name a variable of Galley's environment. Send the value.")
        old = endpoints[name]
        api = old.api if API_TYPES[old.api] == api_type else DIALECTS[api_type]
        self._keys.client_endpoints[name] = replace(
            old, api=api, base_url=request.base_url, api_key_env=None, headers=headers
        )
        self._keys.disabled.discard(name)
        self._models()  # Hides the new credentials, from turns that are running too.
        return {}

    async def disable(self, request: schema.DisableProviderRequest) -> Message:
        self._keys.disabled.add(request.provider_id)
        return {}

    def _endpoints(self) -> dict[str, Endpoint]:
        endpoints = self._models().endpoints.values()
        return {found.name: found for found in endpoints if found.api in API_TYPES and not found.cloud}

    def _info(self, endpoint: Endpoint) -> Message:
        url = urlsplit(endpoint.base_url)
        public = url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()  # Either may hold a key.
        current = {"apiType": API_TYPES[endpoint.api], "baseUrl": public}
        return {
            "providerId": endpoint.name,
            "supported": [*DIALECTS],
            "required": False,
            "current": None if endpoint.name in self._keys.disabled else current,
        }
