"""The methods that store and delete keys, as `galley login` and `galley logout` do. None of them returns a key."""

import asyncio

from pydantic import Field

from ...base.errors import UsageError
from ...config.logins import MAX_KEY_LENGTH, checked_key, end_sign_in, find_provider, gateway_warning, stored_name
from ...config.model_lists import refresh_catalog
from ...config.models import Models
from ...diagnostics import logger
from ...sessions.methods import Host, Params, Reply
from .catalog import MAX_NAME


class OfProvider(Params):
    provider: str = Field(min_length=1, max_length=MAX_NAME)


class SetKey(OfProvider):
    key: str = Field(max_length=MAX_KEY_LENGTH, repr=False)
    in_file: bool = Field(False, description="Keep the key in a private file, even if there is a system keyring.")


class KeyStatus(Reply):
    provider: str
    source: str | None = Field(
        description='Where the key in use comes from, such as "$OPENAI_API_KEY" or "the system keyring".'
    )
    stored: bool = Field(description="Whether Galley has stored a key or a sign-in. A variable comes before that.")


class KeyStatuses(Reply):
    secrets: list[KeyStatus]


class StoredKey(KeyStatus):
    notes: list[str]


class DeletedKey(KeyStatus):
    deleted: bool


async def list_keys(host: Host, request: Params) -> KeyStatuses:
    """Lists the providers that have a key or a sign-in, and says where each comes from. It never returns a key."""
    models = host.backend.models()
    providers = dict.fromkeys([*models.key_sources(), *models.keys.stored().providers])
    return KeyStatuses(secrets=[status_of(provider, models) for provider in providers])


async def set_key(host: Host, request: SetKey) -> StoredKey:
    """Stores a provider's key and refreshes its model list, as `galley login` does.

    Open sessions use the key from their next request. `notes` are for the user.
    """
    backend, models = host.backend, host.backend.models()
    provider, key = find_provider(request.provider, models), checked_key(request.key.strip())
    if models.takes_sign_in(provider):
        raise UsageError(f"{provider} takes a sign-in, and no key. Use `authenticate`, or `galley login {provider}`.")
    backend.secrets.add(None, key)
    await asyncio.to_thread(backend.keys.store, provider, key, in_file=request.in_file)
    notes = [gateway_warning(provider, backend.settings())]
    try:
        notes += (await refresh_catalog(models, provider)).splitlines()
    except Exception:  # The key is stored, and models work without the lists.
        logger.exception("Could not refresh the model lists")
    return StoredKey(**dict(status_of(provider, models)), notes=[backend.secrets.hide(it) for it in notes if it])


async def delete_key(host: Host, request: OfProvider) -> DeletedKey:
    """Deletes a provider's stored key or ends its sign-in, as `galley logout` does.

    A key in the environment stays in use, and `source` then names its variable.
    """
    keys, models = host.backend.keys, host.backend.models()
    if (provider := stored_name(request.provider, keys)) not in keys.stored().providers:
        provider = find_provider(request.provider, models)
    signed_out = await asyncio.to_thread(end_sign_in, provider, keys)
    dropped = await asyncio.to_thread(keys.forget, provider)
    return DeletedKey(**dict(status_of(provider, models)), deleted=signed_out or bool(dropped))


def status_of(provider: str, models: Models) -> KeyStatus:
    stored = provider in (*models.keys.stored().providers, *models.keys.signed_in())
    return KeyStatus(provider=provider, source=models.key_sources().get(provider), stored=stored)
