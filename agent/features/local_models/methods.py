"""The methods under `local-inference/`."""

import asyncio
from typing import Annotated

from pydantic import Field

from ....providers.catalog.downloaded import Download, DownloadedModels
from ....providers.local.llama_server import built_in_templates, manual_command
from ...sessions.backend import Backend
from ...sessions.downloads import Progress as Progress
from ...sessions.downloads import notify_progress
from ...sessions.methods import Host, Params, Reply
from . import library
from .library import MAX_MATCHES, MAX_NAME, MAX_QUERY

MAX_LISTED = 1000
Name = Annotated[str, Field(max_length=MAX_NAME)]


class ModelName(Params):
    name: Name


class HubQuery(Params):
    query: str = Field(max_length=MAX_QUERY)


class ManualServer(Reply):
    """For a user who would rather start llama-server: its command line, and the model to choose while it runs."""

    command: str = Field(max_length=10_000)
    model_id: Name


class LocalModel(Reply):
    name: Name
    model_id: Name
    path: str = Field(max_length=8192)
    size: int
    server: ManualServer


class PartialModel(Reply):
    name: Name
    size: int


class LocalModels(Reply):
    models: list[LocalModel] = Field(max_length=MAX_LISTED)
    partial: list[PartialModel] = Field(max_length=MAX_LISTED)


class HubRepository(Reply):
    name: Name
    downloads: int
    likes: int
    gated: bool


class HubRepositories(Reply):
    repositories: list[HubRepository] = Field(max_length=MAX_MATCHES)


class ChatTemplates(Reply):
    templates: list[Name] = Field(max_length=MAX_LISTED)


async def list_models(host: Host, request: Params) -> LocalModels:
    """Lists the downloaded models, each with its size in bytes and the `modelId` that runs it.

    Downloads that are running or have been interrupted are listed apart, as `partial`.
    """
    return await asyncio.to_thread(listing, host.backend)


async def download(host: Host, request: ModelName) -> LocalModel:
    """Downloads the GGUF model `OWNER/REPOSITORY[:QUANT]` from Hugging Face, and sends `downloads/progress` meanwhile.

    `$/cancel_request` stops the transfer, and the same request resumes it.
    """
    host.manager.cancel_at_close()
    pulled = await library.pull(host.backend, request.name, notify_progress(host, request.name))
    return await asyncio.to_thread(describe, pulled)


async def delete(host: Host, request: ModelName) -> Reply:
    """Deletes a model that Galley has downloaded, or has begun to download."""
    await library.remove(host.backend, request.name)
    return Reply()


async def search(host: Host, request: HubQuery) -> HubRepositories:
    """Finds up to 20 Hugging Face repositories of GGUF models by name, the most downloaded first."""
    found = await library.search(host.backend, request.query)
    rows = [HubRepository(name=it.id, downloads=it.downloads, likes=it.likes, gated=bool(it.gated)) for it in found]
    return HubRepositories(repositories=rows)


async def list_templates(host: Host, request: Params) -> ChatTemplates:
    """Lists the chat templates that are built into the installed llama-server. It fails if there is none on `PATH`."""
    return ChatTemplates(templates=(await asyncio.to_thread(built_in_templates))[:MAX_LISTED])


def listing(backend: Backend) -> LocalModels:
    downloads = DownloadedModels(backend.data).all()[:MAX_LISTED]
    partial = [PartialModel(name=it.name, size=it.size) for it in downloads if not it.file]
    return LocalModels(models=[describe(it) for it in downloads if it.file], partial=partial)


def describe(whole: Download) -> LocalModel:
    name, path = whole.name, str(whole.file)
    server = ManualServer(command=manual_command(path, name), model_id=f"llamacpp/{name}")
    return LocalModel(name=name, model_id=f"local/{name}", path=path, size=whole.size, server=server)
