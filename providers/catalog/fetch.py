"""Fetches a provider's own model list, and models.dev. Every failure is a ModelError."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, cast

import httpx2
from pydantic_core import from_json

from ..errors import ModelError
from ..http.bearer import BearerAuth
from ..http.client import new_client, read_at_most
from ..http.transport import anthropic_headers, base_url, bearer_header, gemini_header, headers_for
from ..model import Endpoint
from .formats import read_models_dev, read_provider_list, rows_of
from .inventory import ModelList
from .presets import PRESETS, vendor_of
from .windows import server_kind

PUBLIC_URL = "https://models.dev/api.json"
MODELS_DEV_VARIABLE = "MODELS_DEV_URL"
TIMEOUT_SECONDS = 15  # for a whole list, with all its pages
MAX_ANSWER_BYTES = 64 << 20
MAX_PAGES = 20
PAGE_SIZE = 1000  # the most that Anthropic and Google allow
JSON_HEADERS = {"accept": "application/json", "user-agent": "galley"}


def models_dev_url() -> str | None:
    """None if the user has turned models.dev off."""
    url = os.environ.get(MODELS_DEV_VARIABLE, "").strip() or PUBLIC_URL
    return None if url.lower() == "off" else url


def has_own_list(endpoint: Endpoint) -> bool:
    """A cloud lists what could be deployed, not what the account can use. A plug-in's format is not known."""
    return not endpoint.cloud and endpoint.api in ("openai-chat", "openai-responses", "anthropic", "gemini")


async def fetch_models_dev(address: str) -> dict[str, ModelList]:
    """The lists of the built-in providers, by their ids on models.dev. No key is sent."""
    try:
        url = base_url(Endpoint("models.dev", "", address))
    except ModelError:
        raise ModelError(f"{MODELS_DEV_VARIABLE} is not a whole URL. Set it to one, or to off") from None
    async with _client(url) as client:
        client.follow_redirects = True
        answer = await _get(client, url, JSON_HEADERS)
    ids = {preset.models_dev for preset in PRESETS.values() if preset.models_dev}
    lists = await asyncio.to_thread(lambda: {it: models for it in ids if (models := read_models_dev(answer, it))})
    if not lists:
        raise ModelError("The answer has no models")
    return lists


async def fetch_own_list(endpoint: Endpoint) -> ModelList:
    """The key goes only to the endpoint's `base_url`: a redirect is not followed."""
    base = base_url(endpoint)
    path, query, own_headers = _list_request(endpoint)
    url = base.copy_with(path=base.path.rstrip("/") + path)
    headers = headers_for(endpoint, JSON_HEADERS | own_headers)
    rows: list[Any] = []
    async with _client(url) as client:
        if endpoint.tokens:
            client.auth = BearerAuth(endpoint.tokens)
        for _ in range(MAX_PAGES):
            page = await _get(client, url.copy_merge_params(query), headers)
            rows += rows_of(page)
            if not (cursor := _next_page(page)):
                break
            query |= cursor
        else:
            raise ModelError(f"The list has more than {MAX_PAGES} pages")
    vendor = vendor_of(endpoint)
    is_google = endpoint.api == "gemini" or (vendor and vendor.name == "gemini")
    if not (models := await asyncio.to_thread(read_provider_list, rows, "models/" if is_google else "")):
        raise ModelError("The answer has no models")
    if server_kind(endpoint):  # Its window changes when a model is loaded again, so it is asked for at each use.
        return {name: replace(it, facts=replace(it.facts, context_window=None)) for name, it in models.items()}
    return models


def _list_request(endpoint: Endpoint) -> tuple[str, dict[str, str], dict[str, str]]:
    """The path, the query and the headers. The key is in the same headers as in a request for a reply."""
    if endpoint.api == "gemini":
        return "/models", {"pageSize": str(PAGE_SIZE)}, gemini_header(endpoint)
    if endpoint.api == "anthropic":
        return "/v1/models", {"limit": str(PAGE_SIZE)}, anthropic_headers(endpoint)
    return "/models", {}, bearer_header(endpoint)


def _next_page(page: Any) -> dict[str, str]:
    """The query for the page after this one. It is empty after the last."""
    fields = cast(dict[str, Any], page) if isinstance(page, dict) else {}
    if token := fields.get("nextPageToken"):
        return {"pageToken": str(token)}
    return {"after_id": str(fields["last_id"])} if fields.get("has_more") and fields.get("last_id") else {}


@asynccontextmanager
async def _client(url: httpx2.URL) -> AsyncGenerator[httpx2.AsyncClient]:
    try:
        async with await asyncio.to_thread(new_client, url) as client, asyncio.timeout(TIMEOUT_SECONDS):
            yield client
    except TimeoutError:
        raise ModelError(f"{url.host} did not finish its answer in {TIMEOUT_SECONDS} s") from None
    except (httpx2.LocalProtocolError, UnicodeError):  # Their messages quote the header.
        raise ModelError("The key holds a character that HTTP forbids") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise ModelError(f"Cannot reach {url.host}: {str(error)[:200] or type(error).__name__}") from None
    except ValueError:
        raise ModelError("The answer is not a list of models") from None


async def _get(client: httpx2.AsyncClient, url: httpx2.URL, headers: dict[str, str]) -> Any:
    async with client.stream("GET", url, headers=headers, timeout=None) as response:
        if not response.is_success:
            advice = ". Check the key" if response.status_code in (401, 403) else ""
            raise ModelError(f"{url.host} answered with status {response.status_code}{advice}")
        body = await read_at_most(response, MAX_ANSWER_BYTES + 1)
    if len(body) > MAX_ANSWER_BYTES:
        raise ModelError(f"The answer is larger than {MAX_ANSWER_BYTES >> 20} MB")
    return await asyncio.to_thread(from_json, body.removeprefix(b"\xef\xbb\xbf"))
