"""The methods that save and delete a provider's table in the user's config."""

import asyncio
import re
from functools import partial
from urllib.parse import urlsplit

from pydantic import Field

from ....providers.catalog.presets import BUILT_IN_ENDPOINTS
from ...base.errors import UsageError
from ...config.credentials import Keys
from ...config.edit import change_setting, stored_config
from ...config.endpoints import configured_endpoints
from ...config.settings import ProviderSettings, Settings
from ...sessions.backend import Backend
from ...sessions.methods import ExactParams, Host, Reply
from .catalog import MAX_NAME
from .keys import KeyStatus, status_of

NEW_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class NamedProvider(ExactParams):
    name: str = Field(min_length=1, max_length=MAX_NAME)
    keep_key: bool = Field(False, description="Keep the stored key, even if it would then go to another server.")


class SaveProvider(NamedProvider):
    config: ProviderSettings = Field(description="The whole table, with the names that it has in the config file.")


class DeletedProvider(Reply):
    key_deleted: bool


async def save(host: Host, request: SaveProvider) -> KeyStatus:
    """Adds a provider to the user's config, or replaces its whole table, and says where its key comes from.

    A change that would send the stored key to another server is refused, unless `keepKey` is true.
    """
    known = host.backend.models().endpoints
    if request.name not in known:
        if not NEW_NAME.fullmatch(request.name):
            raise UsageError("A provider's name is a letter or digit, and up to 63 more of those, `.`, `-` or `_`.")
        if other := next((name for name in known if name.lower() == request.name.lower()), None):
            raise UsageError(f'There is a provider "{other}" already. Write its name so, or choose another.')
    await asyncio.to_thread(_change, host.backend, request, request.config.model_dump(exclude_defaults=True))
    return status_of(request.name, host.backend.models())


async def delete(host: Host, request: NamedProvider) -> DeletedProvider:
    """Removes a provider from the user's config, with its stored key unless `keepKey` is true.

    A built-in provider only gets its defaults back. It is refused while a setting names one of the provider's models.
    """
    backend, name = host.backend, request.name
    if name not in (settings := backend.settings()).providers:
        others = ", ".join(settings.providers)
        raise UsageError(f"Your config has no such provider. It has {others or 'none'}.")
    for role, model in _chosen_models(settings):
        if model and model.partition("/")[0] == name:
            raise UsageError(f"{name} cannot be deleted, because {model} is {role}. Choose another model first.")
    await asyncio.to_thread(_change, backend, request, None)
    if request.keep_key or name in BUILT_IN_ENDPOINTS:
        return DeletedProvider(key_deleted=False)
    return DeletedProvider(key_deleted=bool(await asyncio.to_thread(backend.keys.forget, name)))


def _chosen_models(settings: Settings) -> list[tuple[str, str | None]]:
    return [
        ("the default model", settings.model),
        *(("a fallback model", model) for model in settings.fallback),
        ("the model for dictation", settings.dictation.model),
        ("the model for suggestions", settings.suggestions.model),
    ]


def _change(backend: Backend, request: NamedProvider, table: object) -> None:
    check = partial(_require_same_server, request, backend.keys)
    change_setting(("providers", request.name), table, backend.keys, check)


def _require_same_server(request: NamedProvider, keys: Keys, after: Settings) -> None:
    name = request.name
    if request.keep_key or name not in keys.stored().providers:
        return
    before = Settings.model_validate(stored_config())
    if (server := _server_of(name, after)) and server != _server_of(name, before):
        raise UsageError(
            f"The stored key of {name} would then be sent to {server}, which it was not stored for. "
            "Delete the key first with _galley/providers/secrets/delete, or set keepKey."
        )


def _server_of(provider: str, settings: Settings) -> str | None:
    if not (endpoint := configured_endpoints(settings).get(provider)):
        return None
    url = urlsplit(endpoint.base_url.lower())
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if url.netloc else endpoint.cloud
