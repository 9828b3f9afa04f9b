"""Sends a recording to an OpenAI-compatible /audio/transcriptions endpoint."""

import asyncio
from urllib.parse import quote

import httpx2

from ..errors import ModelError, PassingError, RejectedError
from ..http import decode, failures, well_formed
from ..http.client import new_client, read_at_most
from ..http.transport import TIMEOUT, base_url, bearer_header, headers_for
from ..messages import JsonObject
from ..model import Model
from . import Recording, RecordingError

MAX_ANSWER_BYTES = 1 << 20
SILENCE_LABEL = "[BLANK_AUDIO]"  # what whisper.cpp's server writes for a stretch of silence
AZURE_VERSION = "2025-04-01-preview"


async def transcribe(model: Model, recording: Recording, language: str | None) -> str:
    """Send it once, with no retry. A redirect is not followed, so the key and the audio go only to `base_url`."""
    endpoint, kind = model.endpoint, recording.format
    url, credentials = _address(model)
    headers = headers_for(endpoint, credentials | {"accept": "application/json"})
    del headers["content-type"]  # The client writes it, with the boundary of the form.
    fields = {"model": model.name, "response_format": "json"} | ({"language": language} if language else {})
    files = {"file": (f"audio.{kind.extension}", recording.data, kind.media_type)}
    try:
        async with (
            await asyncio.to_thread(new_client, url) as client,
            asyncio.timeout(endpoint.first_token_timeout),
            client.stream("POST", url, data=fields, files=files, headers=headers, timeout=TIMEOUT) as response,
        ):
            body = await read_at_most(response, MAX_ANSWER_BYTES + 1)
    except TimeoutError:
        raise failures.from_timeout(endpoint, "first_token_timeout", endpoint.first_token_timeout) from None
    except httpx2.RequestError as error:
        raise failures.from_network(endpoint, error) from None
    if len(body) > MAX_ANSWER_BYTES:
        raise ModelError(f"The answer of {model.id} is over the limit of {MAX_ANSWER_BYTES >> 20} MiB.")
    return _words(model, response, body.decode("utf-8-sig", "replace"))


def _address(model: Model) -> tuple[httpx2.URL, dict[str, str]]:
    """The URL, and the header that carries the key."""
    endpoint, base = model.endpoint, base_url(model.endpoint)
    root = base.path.rstrip("/")
    if endpoint.cloud != "azure":
        return base.copy_with(path=f"{root}/audio/transcriptions"), bearer_header(endpoint)
    # Azure's v1 API does not find every deployment of a speech model, so its older address is used.
    path = f"{root.removesuffix('/v1')}/deployments/{quote(model.name, safe='')}/audio/transcriptions"
    return base.copy_with(path=path).copy_set_param("api-version", AZURE_VERSION), {"api-key": endpoint.key}


def _words(model: Model, response: httpx2.Response, body: str) -> str:
    endpoint, answer = model.endpoint, _json_object(body)
    if response.status_code == 413:
        raise RecordingError(f"The recording is too large for {endpoint.name}. Split it, or compress it.")
    if answer.get("error") or not response.is_success:
        error = failures.from_response(endpoint, response, body)
        # whisper.cpp's server reports audio that it cannot read with the status 200, and with no code.
        if response.is_success and type(error) is PassingError:
            raise RejectedError(f"{error.cause} Check that the server takes this format of audio.")
        raise error
    if not isinstance(text := answer.get("text"), str):
        raise ModelError(
            f"{endpoint.name} did not answer with a transcript, but: {failures.quote(endpoint, body or 'nothing')} "
            f"Check base_url in [providers.{endpoint.name}]."
        )
    return endpoint.without_secrets(well_formed(text)).replace(SILENCE_LABEL, "").strip()


def _json_object(body: str) -> JsonObject:
    try:
        return {**decode(body)}
    except (ValueError, TypeError, RecursionError):
        return {}
