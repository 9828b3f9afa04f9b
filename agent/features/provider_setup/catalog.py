"""The methods that describe providers and models, and that refresh the saved model lists."""

import asyncio
from dataclasses import asdict

from pydantic import Field

from ....providers import catalog
from ....providers.catalog.presets import own_preset
from ...base.errors import UsageError, suggest
from ...config.model_lists import refresh_lists
from ...config.models import Models
from ...config.settings import ModelId, redact_text
from ...sessions.backend import Backend
from ...sessions.methods import Host, Params, Reply

MAX_NAME = 500  # Characters, of a provider or a model.


class OfModel(Params):
    model: ModelId = Field(max_length=MAX_NAME)


class RefreshLists(Params):
    provider: str | None = Field(None, max_length=MAX_NAME)


class CatalogProvider(Reply):
    name: str
    api: str
    base_url: str | None
    built_in: bool
    configured: bool = Field(description="Whether the user's config has a table for it.")
    ready: bool = Field(description="Whether it has its key or sign-in, or needs none.")
    needs_key: bool
    needs_sign_in: bool
    key_variable: str | None
    default_model: str | None
    models: list[str]


class Catalog(Reply):
    providers: list[CatalogProvider]
    warnings: list[str]


class ModelMedia(Reply):
    images: bool
    audio: bool
    pdf: bool


class ModelPrice(Reply):
    input: float
    output: float
    cache_read: float | None
    cache_write: float | None


class ModelInfo(Reply):
    model_id: str
    context_window: int | None
    input_limit: int | None
    output_limit: int | None
    reasoning: bool | None
    deprecated: bool
    media: ModelMedia
    price: ModelPrice | None


class RefreshedList(Reply):
    source: str
    succeeded: bool
    text: str


class RefreshedLists(Reply):
    lists: list[RefreshedList]


async def list_providers(host: Host, request: Params) -> Catalog:
    """Lists the built-in providers and the user's own, each with the models that it is known to serve.

    No server is contacted.
    """
    return await asyncio.to_thread(_catalog, host.backend)


async def describe_model(host: Host, request: OfModel) -> ModelInfo:
    """Returns a model's limits in tokens, the media that it is sent, and its prices in USD per million tokens.

    What is not known is null.
    """
    return await asyncio.to_thread(_model_info, host.backend.models(), request.model)


async def refresh(host: Host, request: RefreshLists) -> RefreshedLists:
    """Fetches and saves the model lists, as `galley models --refresh` does.

    They are those of models.dev and of `provider`, or by default of every provider in use. A list that cannot be
    fetched stays as it was.
    """
    models, hide = host.backend.models(), host.backend.secrets.hide
    if request.provider is not None and request.provider not in models.endpoints:
        raise UsageError(f"There is no such provider. {suggest(request.provider, models.endpoints)}")
    results = await refresh_lists(models, [request.provider] if request.provider else models.in_use())
    lists = [RefreshedList(source=it.source, succeeded=it.succeeded, text=hide(it.text)) for it in results]
    return RefreshedLists(lists=lists)


def _catalog(backend: Backend) -> Catalog:
    models, configured = backend.models(), backend.settings().providers
    ready = models.ready()
    providers: list[CatalogProvider] = []
    for name, endpoint in models.endpoints.items():
        inventory, named = models.lists.of(endpoint), configured[name].models if name in configured else ()
        default = inventory.default_model()
        provider = CatalogProvider(
            name=name,
            api=endpoint.api,
            base_url=redact_text(endpoint.base_url, backend.secrets) or None,
            built_in=bool(own_preset(endpoint)),
            configured=name in configured,
            ready=name in ready,
            needs_key=endpoint.needs_key,
            needs_sign_in=models.takes_sign_in(name),
            key_variable=endpoint.api_key_env,
            default_model=default and f"{name}/{default}",
            models=[f"{name}/{model}" for model in dict.fromkeys([*named, *inventory.names()])],
        )
        providers.append(provider)
    return Catalog(providers=providers, warnings=models.lists.warnings())


def _model_info(models: Models, model_id: str) -> ModelInfo:
    model = models.describe(model_id)
    price = catalog.price_of(model)
    return ModelInfo(
        model_id=model.id,
        context_window=catalog.context_window(model),
        input_limit=catalog.request_limits(model).input_limit,
        output_limit=model.max_output_tokens or model.facts.output_limit,
        reasoning=model.facts.reasoning,
        deprecated=models.lists.of(model.endpoint).is_deprecated(model.name),
        media=ModelMedia(
            images=catalog.accepts_images(model),
            audio=catalog.accepts_media(model, "audio/wav"),
            pdf=catalog.accepts_media(model, catalog.PDF),
        ),
        price=price and ModelPrice(**asdict(price)),
    )
