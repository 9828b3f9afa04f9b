"""Logging in and out, and letting a client send a provider's requests to another address until the process ends.

A login sends no key over ACP: the user types it into `galley login`, which stores it.
"""

import asyncio
from dataclasses import replace
from urllib.parse import urlsplit

from acp import schema

from ....providers.errors import AuthError
from ....providers.model import VARIABLE, Endpoint
from ...base.errors import GalleyError, UsageError, suggest
from ...config.load import validate_layer
from ..client import Client
from ..content import Message

API_TYPES = {"anthropic": "anthropic", "openai-chat": "openai", "openai-responses": "openai"}  # Each dialect's apiType.
DIALECTS = {"anthropic": "anthropic", "openai": "openai-chat"}  # What a provider speaks once its apiType is changed.
# Zed discards the message of an error that asks for a login, so a login method's description has this advice too.
ADVICE = "Run `galley login` in a terminal, or set a key such as ANTHROPIC_API_KEY for the agent, and try again."
LOGIN_METHODS = {
    "login": {"name": "Enter an API key", "description": "Choose a provider and paste its key."},
    "stored-key": {"name": "Use a stored API key", "description": ADVICE},
}
TERMINAL_LOGIN = {"type": "terminal", "args": ["--login"]}


def login_methods(client: Client, info: schema.Implementation | None, terminal: Message) -> dict[str, Message]:
    """The login methods to advertise, by id. `terminal` tells the client how to run the login, if it can run one."""
    # JetBrains IDEs show their login screen whenever there is a method, even if no login is needed.
    name, meta = (info.name, info.field_meta or {}) if info else ("", {})
    is_jetbrains = name.startswith("JetBrains.") or meta.get("platform") == "intellij"
    if is_jetbrains and _status(client)["state"] != "unauthenticated":
        return {}
    in_terminal = {"login": LOGIN_METHODS["login"] | terminal} if terminal else {}
    return {**in_terminal, "stored-key": LOGIN_METHODS["stored-key"]}


async def log_in(client: Client, request: schema.AuthenticateRequest) -> Message:
    """Only checks that the default model now has a key."""
    if request.method_id not in LOGIN_METHODS:
        raise UsageError(f"There is no such way to log in. {suggest(request.method_id, LOGIN_METHODS)}")
    endpoint = (await asyncio.to_thread(client.models().resolve, None)).endpoint  # The keyring may take seconds.
    if endpoint.needs_key and not endpoint.key:
        raise AuthError(f"{endpoint.name} has no API key. {ADVICE}")
    return {}


async def log_out(client: Client, request: schema.LogoutRequest) -> Message:
    await asyncio.to_thread(client.wiring.keys.forget)
    return {}


async def status(client: Client, request: schema.AuthStatusRequest) -> Message:
    return _status(client)


def _status(client: Client) -> Message:
    try:
        models = client.models()
        sources, default = models.key_sources(), models.default()
        endpoint = models.describe(default).endpoint if default else None
    except GalleyError:  # The configuration is wrong. A login would not fix that, and `session/new` reports it.
        return {"state": "unknown"}
    active = endpoint.name if endpoint else None
    if active in sources:
        state = "authenticated"
    else:
        state = "not_required" if endpoint and not endpoint.needs_key else "unauthenticated"
    accounts = [
        {"label": f"{name} API key", "description": f"From {source}", "active": name == active}
        for name, source in sources.items()
    ]
    return {"state": state, "accounts": accounts}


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
    client.models()  # Registers the new credentials as secrets now, so that running turns hide them too.
    return {}


async def disable(client: Client, request: schema.DisableProviderRequest) -> Message:
    client.wiring.keys.disabled.add(request.provider_id)
    return {}


def _endpoints(client: Client) -> dict[str, Endpoint]:
    """The providers that a client may redirect."""
    return {name: it for name, it in client.models().endpoints.items() if it.api in API_TYPES and not it.cloud}


def _describe(endpoint: Endpoint, is_disabled: bool) -> Message:
    url = urlsplit(endpoint.base_url)
    # The user information and the query are left out, since either may hold a key.
    public = url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()
    current = None if is_disabled else {"apiType": API_TYPES[endpoint.api], "baseUrl": public}
    return {"providerId": endpoint.name, "supported": [*DIALECTS], "required": False, "current": current}
