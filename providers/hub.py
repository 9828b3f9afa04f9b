"""Searches the Hugging Face hub, and downloads files from it.

huggingface_hub supplies the addresses, the token and the meaning of the hub's errors. The transfer is made here,
because its `hf_hub_download` starts from the first byte each time, and cannot be stopped from another thread.
"""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import httpx2
from filelock import FileLock, Timeout
from pydantic import AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from .errors import ModelError
from .http.client import is_loopback, new_client, read_at_most

TIMEOUT = 30  # Seconds of silence.
RETRY_DELAYS = (0.2, 1, 4)  # Seconds. The count starts again whenever a transfer gets further.
LOCK_POLL_SECONDS = 0.1
MAX_REPLY_BYTES = 16 << 20
MAX_PAGES = 20  # Of a repository's files. The hub puts 1,000 on a page.
HASH_BLOCK = 8 << 20
_REPOSITORY = re.compile(r"(?!.*(--|\.\.|\.git$))\b[\w.-]{1,96}\b/\b[\w.-]{1,96}\b", re.ASCII)
_PATH_PART = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[\w.+=,@() -]{0,199}(?<![. ])", re.A | re.I)

OnProgress = Callable[[int, int], Awaitable[None]]  # Gets the bytes done and the total.
Query = dict[str, Any]
T = TypeVar("T")


class HubError(ModelError):
    """A search or a download has failed."""


class WrongNameError(HubError):
    """The repository or the file does not exist, or has a name that cannot be used."""


class File(BaseModel):
    name: str = Field(validation_alias="path")
    type: str
    size: int = Field(0, ge=0, lt=1 << 60)
    sha256: str | None = Field(None, validation_alias=AliasPath("lfs", "oid"))  # Only large files have one.


class Repository(BaseModel):
    id: str
    commit: str = Field(validation_alias="sha", pattern="^[0-9a-f]{40,64}$")
    files: list[File] = []


class Match(BaseModel):
    id: str
    downloads: int = 0
    likes: int = 0
    gated: bool | str = False  # The hub says "auto" or "manual" for true.


def is_safe_path(name: str) -> bool:
    """Whether the name stays inside a folder, and means the same on every system."""
    parts = name.split("/")
    return len(parts) <= 8 and all(map(_PATH_PART.fullmatch, parts))


def is_repository(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name)) and is_safe_path(name)


async def search(text: str, tag: str, limit: int) -> list[Match]:
    """The repositories with this tag whose names have the text, the most downloaded first."""
    query = {"search": text, "filter": tag, "sort": "downloads", "limit": limit}
    async with _connect("the list of models") as client:
        found, _ = await _get(client, "api/models", query | {"expand": ["downloads", "likes", "gated"]}, list[Match])
    return [match for match in found if is_repository(match.id)][:limit]


async def repository(repo: str) -> Repository:
    """The files of the main branch. The result's `id` is the name as the hub spells it today."""
    _check_repository(repo)
    async with _connect(repo) as client:
        found, _ = await _get(client, f"api/models/{repo}", {}, Repository)
        _check_repository(found.id)
        # The reply above can give sizes and hashes too, but not on every mirror.
        tree, query = f"api/models/{found.id}/tree/{found.commit}", {"recursive": "true"}
        for _ in range(MAX_PAGES):
            entries, query = await _get(client, tree, query, list[File])
            found.files += [entry for entry in entries if entry.type == "file"]
            if not query:
                return found
    raise HubError(f"The list of the files of {repo} is over the limit of {MAX_PAGES} pages.")


async def download(repo: str, filename: str, folder: Path, on_progress: OnProgress) -> Path:
    """Download one file to `folder / filename`, which exists only once it is whole.

    A cancel closes the connection. The bytes so far stay in a `.part` file, from which the next call goes on.
    """
    source = await repository(repo)
    if not (files := [file for file in source.files if file.name == filename]):
        raise WrongNameError(f"{repo} has no file {filename}.")
    await download_files(source, files, folder, on_progress)
    return folder / filename


async def download_files(source: Repository, files: Sequence[File], folder: Path, on_progress: OnProgress) -> None:
    """As `download`, for several files of one commit. The progress covers them all."""
    for file in files:
        if not is_safe_path(file.name):
            raise WrongNameError(f"{source.id} has a file named {file.name[:200]!r}, which is not safe to save.")
    total, finished = sum(file.size for file in files), 0

    async def report(done: int, _size: int) -> None:
        await on_progress(finished + done, total)

    async with _connect(source.id) as client:
        transfers = [_Transfer(client, source, file, folder, report) for file in files]
        _require_space(folder, sum(transfer.missing for transfer in transfers))
        for transfer, file in zip(transfers, files, strict=True):
            await transfer.run()
            finished += file.size


@asynccontextmanager
async def locked(path: Path, on_wait: Callable[[], Awaitable[None]]) -> AsyncGenerator[None]:
    """While another download has the path, wait, and keep calling `on_wait`."""
    lock = FileLock(f"{path}.lock", blocking=False)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            await on_wait()
            await asyncio.sleep(LOCK_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


class _Transfer:
    def __init__(
        self, client: httpx2.AsyncClient, source: Repository, file: File, folder: Path, on_progress: OnProgress
    ) -> None:
        from huggingface_hub import hf_hub_url

        self._client, self._file, self._on_progress = client, file, on_progress
        self._url = hf_hub_url(source.id, file.name, revision=source.commit, endpoint=_endpoint())
        self._target = folder / file.name
        # The version is in the name, so that the start of an old version never gets the end of a new one.
        version = hashlib.sha256((file.sha256 or source.commit).encode()).hexdigest()[:12]
        self._part = folder / f"{file.name}.{version}.part"

    @property
    def missing(self) -> int:
        return 0 if _size(self._target) == self._file.size else max(0, self._file.size - _size(self._part))

    async def run(self) -> None:
        self._target.parent.mkdir(parents=True, exist_ok=True)
        async with locked(self._target, lambda: self._on_progress(_size(self._part), self._file.size)):
            if not await self._is_whole(self._target):
                for old in set(self._target.parent.glob(f"{self._target.name}.{'?' * 12}.part")) - {self._part}:
                    old.unlink()
                with self._part.open("ab") as output:
                    await self._receive_with_retries(output)
                    output.flush()
                    await asyncio.to_thread(os.fsync, output.fileno())
                if not await self._is_whole(self._part):
                    self._part.unlink()
                    raise HubError(f"{self._file.name} arrived damaged, and has been deleted. Try again.")
                self._part.replace(self._target)
        await self._on_progress(self._file.size, self._file.size)

    async def _receive_with_retries(self, output: BinaryIO) -> None:
        furthest, failures = output.tell(), 0
        while output.tell() < self._file.size:
            try:
                await self._receive(output)
            except httpx2.TransportError:
                furthest, failures = (output.tell(), 0) if output.tell() > furthest else (furthest, failures + 1)
                if failures == len(RETRY_DELAYS):
                    raise
                await asyncio.sleep(RETRY_DELAYS[failures])

    async def _receive(self, output: BinaryIO) -> None:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={output.tell()}-"} if output.tell() else {})
        async with self._client.stream("GET", self._url, headers=headers) as response:
            await _check(response)
            if response.status_code != 206:  # The server sends the whole file.
                output.seek(0)
                output.truncate()
            await self._on_progress(output.tell(), self._file.size)
            async for chunk in response.aiter_bytes():
                await asyncio.to_thread(output.write, chunk)
                if output.tell() > self._file.size:
                    return
                await self._on_progress(output.tell(), self._file.size)
        if output.tell() < self._file.size:
            raise httpx2.ReadError("The file ended early")

    async def _is_whole(self, path: Path) -> bool:
        if not path.is_file() or _size(path) != self._file.size:
            return False
        if not self._file.sha256 or "*" in self._file.sha256:  # The hub masks the hashes of some gated repositories.
            return True
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := await asyncio.to_thread(file.read, HASH_BLOCK):
                await asyncio.to_thread(digest.update, block)
        return digest.hexdigest() == self._file.sha256


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(next(path for path in (folder, *folder.absolute().parents) if path.exists())).free
    if needed > free:
        raise HubError(f"The download needs {needed / 1e9:,.2f} GB, and {folder} has only {free / 1e9:,.2f} GB free.")


def _check_repository(repo: str) -> None:
    if not is_repository(repo):
        raise WrongNameError(f"{repo[:200]!r} is not the name of a Hugging Face repository, which is OWNER/NAME.")


def _endpoint() -> str:
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or "https://huggingface.co"


@asynccontextmanager
async def _connect(subject: str) -> AsyncGenerator[httpx2.AsyncClient]:
    """A client of the hub. Any failure inside the block becomes a HubError, which never holds the token."""
    await asyncio.to_thread(import_module, "huggingface_hub.file_download")  # It takes a third of a second.
    from huggingface_hub import is_offline_mode
    from huggingface_hub.utils import get_token_to_send  # pyright: ignore[reportPrivateImportUsage]

    if is_offline_mode():
        raise HubError("Hugging Face is not contacted while HF_HUB_OFFLINE is set. Unset it, and try again.")
    token = await asyncio.to_thread(get_token_to_send, None)
    if token and not re.fullmatch("[!-~]+", token):
        raise HubError("The Hugging Face token has characters that no token has. Check HF_TOKEN.")
    try:
        if ((url := httpx2.URL(_endpoint())).port or 0) not in range(1 << 16):
            raise httpx2.InvalidURL("The port is out of range")
        async with new_client(url if is_loopback(url.host) else None) as client:
            client.base_url, client.timeout, client.follow_redirects = url, TIMEOUT, True
            if token:  # httpx drops this header when it follows a redirect to another server.
                client.headers["Authorization"] = f"Bearer {token}"
            yield client
    except httpx2.HTTPStatusError as error:
        raise _refusal(error.response, subject, token) from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = _quote(str(error) or type(error).__name__, token)
        raise HubError(f"The connection to Hugging Face failed: {cause}. Check the network and HF_ENDPOINT.") from None
    except OSError as error:
        raise HubError(f"Cannot save the download: {error}.") from None


def _refusal(response: httpx2.Response, subject: str, token: str | None) -> HubError:
    from huggingface_hub import errors, hf_raise_for_status

    response.headers.pop("X-HF-Warning", None)  # The library would print it to the terminal, unescaped.
    reason = response.reason_phrase
    missing = WrongNameError(f"Hugging Face has no repository {subject}. If it is private, set HF_TOKEN.")
    try:
        hf_raise_for_status(response)
    except errors.GatedRepoError:
        return HubError(f"{subject} is gated. Accept its terms on its Hugging Face page, and set HF_TOKEN.")
    except errors.RepositoryNotFoundError:
        return missing
    except errors.HfHubHTTPError as error:
        reason = error.server_message or reason
    except (AttributeError, TypeError):  # The library assumes that the body has the form of the hub's errors.
        pass
    if response.status_code == 401 and not token:  # The library knows this answer only from an https address.
        return missing
    advice = "Check HF_TOKEN." if response.status_code in (401, 403) else "Try again later."
    return HubError(f"Hugging Face answered {response.status_code} for {subject}: {_quote(reason, token)}. {advice}")


def _quote(text: str, token: str | None) -> str:
    return " ".join((text.replace(token, "[token]") if token else text).split())[:300].rstrip(".")


async def _check(response: httpx2.Response) -> None:
    if not response.is_success:
        await response.aread()
    response.raise_for_status()


async def _get(client: httpx2.AsyncClient, path: str, query: Query, shape: type[T]) -> tuple[T, Query]:
    """The reply, and the query of its next page, if any. That page's host is ignored, since it would get the token."""
    async with client.stream("GET", path, params=query) as response:
        await _check(response)
        body = await read_at_most(response, MAX_REPLY_BYTES)
    next_page = response.links.get("next", {}).get("url", "")
    try:
        return TypeAdapter(shape).validate_json(body), dict(httpx2.URL(next_page).params)
    except ValidationError:
        limit = f"{MAX_REPLY_BYTES >> 20} MiB"
        raise HubError(f"The reply is not in Hugging Face's format, or is over {limit}. Check HF_ENDPOINT.") from None
