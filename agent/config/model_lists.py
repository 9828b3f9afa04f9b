"""Fetches the model lists and saves them. Only a login and an explicit refresh do so."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ...providers.catalog.inventory import ModelList
from ...providers.catalog.saved import as_text
from ...providers.errors import ModelError
from ..base.errors import GalleyError, StoreError
from .endpoints import variable
from .models import Models
from .places import replace_file


@dataclass(frozen=True)
class Refreshed:
    """How the refresh of one list ended."""

    source: str  # a provider's name, or "models.dev"
    succeeded: bool
    text: str  # a sentence for the user


async def refresh_catalog(models: Models, provider: str) -> str:
    """Refresh one provider's list and models.dev, after a login. Returns the lines to tell the user, if any.

    This takes a bounded time, and a failure is only reported: the saved lists then stay as they were.
    """
    if (variable("GALLEY_LOGIN_REFRESH") or "").lower() == "off":
        return ""
    results = await refresh_lists(models, [provider])
    is_whole = all(result.succeeded for result in results)
    advice = [] if is_whole else ["Models work without these lists. To try again, run `galley models --refresh`."]
    return "\n".join([*(result.text for result in results), *advice])


async def refresh_lists(models: Models, providers: Iterable[str]) -> list[Refreshed]:
    """Fetch the lists of these providers and of models.dev, all at once."""
    from ...providers.catalog import fetch  # It imports the HTTP client.

    async def own_list(name: str) -> int:
        endpoint = await asyncio.to_thread(models.with_credentials, name)  # The keyring may take seconds.
        try:
            found = await fetch.fetch_own_list(endpoint)
        except ModelError as error:
            raise ModelError(endpoint.without_secrets(str(error))) from None
        return await asyncio.to_thread(_save, {models.lists.own_file(endpoint): found})

    async def models_dev(url: str) -> int:
        found = await fetch.fetch_models_dev(url)
        return await asyncio.to_thread(_save, {models.lists.models_dev_file(it): found[it] for it in found})

    work = [_reported(name, own_list(name)) for name in providers if fetch.has_own_list(models.endpoints[name])]
    if url := fetch.models_dev_url():
        work.append(_reported("models.dev", models_dev(url)))
    return await asyncio.gather(*work)


async def _reported(source: str, refreshing: Awaitable[int]) -> Refreshed:
    try:
        count = await refreshing
    except (ModelError, GalleyError) as error:
        return Refreshed(source, False, f"The model list of {source} was not refreshed. {str(error).rstrip('.')}.")
    return Refreshed(source, True, f"The model list of {source} is refreshed: {count:,} model{'s' * (count != 1)}.")


def _save(files: dict[Path, ModelList]) -> int:
    """Returns the number of models."""
    for path, models in files.items():
        try:
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            replace_file(path, as_text(models))
        except OSError as error:
            raise StoreError(f"Cannot save {path}: {error.strerror or error}.") from error
    return sum(map(len, files.values()))
