"""Lets a client send a provider's requests to another address, or disable it, until the process ends."""

import re
from dataclasses import replace

from acp import schema

from ....providers.model import VARIABLE, Endpoint
from ...base.errors import UsageError, suggest
from ...config.load import validate_layer
from .. import Message
from ..client import Client

API_TYPES = {"anthropic": "anthropic", "openai-chat": "openai", "openai-responses": "openai"}  # Each dialect's apiType.
DIALECTS = {"anthropic": "anthropic", "openai": "openai-chat"}  # What a provider speaks once its apiType is changed.


async def list_providers(client: Client, request: schema.ListProvidersRequest) -> Message:
    disabled = client.wiring.keys.disabled
    return {"providers": [_describe(endpoint, name in disabled) for name, endpoint in _endpoints(client).items()]}


async def set_provider(client: Client, request: schema.SetProviderRequest) -> Message:
    name, api_type, endpoints = request.provider_id, request.api_type, _endpoints(client)
    if name not in endpoints:
        raise UsageError(f'There is no provider "{name[:100]}" to set. {suggest(name, endpoints)}')
    if api_type not in DIALECTS:
        raise UsageError(f'The apiType "{api_type[:100]}" is not supported. {suggest(api_type, DIALECTS)}')
    headers = {header: value.strip() for header, value in (request.headers or {}).items()}
    validate_layer("providers/set", {"providers": {name: {"base_url": request.base_url, "headers": headers}}})
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise UsageError("A header holds a line break or another character that HTTP does not allow. Remove it.")
    if any(map(VARIABLE.search, headers.values())):
        raise UsageError("A client's header cannot name a variable of Galley's environment. Send the value.")
    old, keys = endpoints[name], client.wiring.keys
    api = old.api if API_TYPES[old.api] == api_type else DIALECTS[api_type]
    keys.client_endpoints[name] = replace(old, api=api, base_url=request.base_url, api_key_env=None, headers=headers)
    keys.disabled.discard(name)
    client.backend.models()  # Registers the new credentials as secrets now, so that running turns hide them too.
    return {}


async def disable(client: Client, request: schema.DisableProviderRequest) -> Message:
    client.wiring.keys.disabled.add(request.provider_id)
    return {}


def _endpoints(client: Client) -> dict[str, Endpoint]:
    """The providers that a client may redirect."""
    endpoints = client.backend.models().compatible_endpoints()  # ACP has no apiType for a dialect such as Gemini's own.
    return {name: it for name, it in endpoints.items() if it.api in API_TYPES and not it.cloud}


def _describe(endpoint: Endpoint, is_disabled: bool) -> Message:
    # The user information and the query are left out, since either may hold a key.
    public = re.sub(r"(?<=://)[^/?#]*@|\?[^#]*", "", endpoint.base_url)
    current = None if is_disabled else {"apiType": API_TYPES[endpoint.api], "baseUrl": public}
    return {"providerId": endpoint.name, "supported": [*DIALECTS], "required": False, "current": current}
