"""Searches for, downloads and removes GGUF models, for the methods and for `galley models`."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ....providers import hub
from ....providers.catalog.downloaded import PARTIAL, Download, DownloadedModels, versions_in
from ...base.errors import GalleyError, StoreError, UsageError, suggest
from ...sessions.backend import Backend
from ...sessions.downloads import using_hub
from .quantizations import choose

MAX_NAME = 500
MAX_QUERY = 200
MAX_MATCHES = 20

_PREFIX = re.compile(r"^(local|(https://)?(hf|huggingface)\.co)/(?=[^/:]+/)")  # A model's id, or its page's address.


async def search(backend: Backend, query: str) -> list[hub.Match]:
    if not query.strip() or len(query) > MAX_QUERY or not query.isprintable():
        raise UsageError(f"Say what to look for, in at most {MAX_QUERY} printable characters.")
    with using_hub(backend.secrets):
        return await hub.search(query.strip(), "gguf", MAX_MATCHES)


async def pull(backend: Backend, name: str, on_progress: hub.OnProgress) -> Download:
    """An older version of the model stays usable until the new one is whole."""
    downloaded = DownloadedModels(backend.data)
    repo, _, wanted = _plain_name(name).partition(":")
    with using_hub(backend.secrets):
        source = await hub.repository(repo)
        variant = choose(source, wanted)
        name, folder = f"{source.id}:{variant.label}", downloaded.folder / source.id / variant.label
        contents = repr([(file.name, file.sha256 or source.commit) for file in variant.files])
        whole = folder / hashlib.sha256(contents.encode()).hexdigest()[:12]

        async def report_other() -> None:
            """The other download may be that of a client that has lost its connection, so its progress is passed on."""
            done = Download(name, [whole.with_suffix(PARTIAL)], None).size
            await on_progress(done, sum(file.size for file in variant.files))

        async with _changing(downloaded, name, folder, report_other):
            target = whole if whole.is_dir() else whole.with_suffix(PARTIAL)
            await _delete([it for it in versions_in(folder) if it.suffix == PARTIAL and it != target])
            try:
                await hub.download_files(source, variant.files, target, on_progress)
            finally:
                if not Download(name, [target], None).size:  # A refusal leaves nothing to resume.
                    shutil.rmtree(target, ignore_errors=True)
            target.rename(whole)
            await _delete([it for it in versions_in(folder) if it != whole])
    return Download(name, [whole], whole / variant.files[0].name)


async def remove(backend: Backend, name: str) -> str:
    """Returns the full name of the model."""
    downloaded = DownloadedModels(backend.data)
    found = await asyncio.to_thread(downloaded.named, name := _plain_name(name))
    if len(found) > 1:
        raise UsageError(f"Several models have that name. Name one of: {', '.join(it.name for it in found)}.")
    if not found:
        names = [it.name for it in await asyncio.to_thread(downloaded.all)]
        raise UsageError(f'Galley has not downloaded "{name}". {suggest(name, names) if names else ""}'.strip())
    async with _changing(downloaded, found[0].name, folder := found[0].versions[0].parent, _refuse_to_wait):
        await _delete(versions_in(folder))
    return found[0].name


def _plain_name(name: str) -> str:
    if len(name) > MAX_NAME:
        raise UsageError(f"A model's name has at most {MAX_NAME} characters.")
    return _PREFIX.sub("", name.strip())


async def _refuse_to_wait() -> None:
    raise GalleyError("The model is being downloaded or removed. Wait for that, or cancel it.")


@asynccontextmanager
async def _changing(
    downloaded: DownloadedModels, name: str, folder: Path, on_wait: Callable[[], Awaitable[None]]
) -> AsyncGenerator[None]:
    """Keeps other requests and processes away from one model's folder, and removes the folder if it ends up empty."""
    try:
        downloaded.folder.mkdir(parents=True, exist_ok=True)
        async with hub.locked(
            downloaded.folder / f".{hashlib.sha256(name.lower().encode()).hexdigest()[:16]}", on_wait
        ):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                yield
            finally:
                with suppress(OSError):
                    for empty in (folder, *folder.parents[:2]):
                        empty.rmdir()
    except OSError as error:
        raise StoreError(f"Cannot change {folder}: {error.strerror or error}.") from error


async def _delete(versions: list[Path]) -> None:
    for version in versions:
        await asyncio.to_thread(shutil.rmtree, version)
