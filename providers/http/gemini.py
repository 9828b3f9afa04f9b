"""Sends requests to Gemini's own API, which takes the model's name in the address."""

from importlib.metadata import version
from urllib.parse import quote

import httpx2

from ..messages import JsonObject
from ..model import Endpoint
from . import well_formed
from .body import encode_body
from .client import new_client
from .transport import TIMEOUT, Transport, base_url, gemini_header, headers_for


def over_gemini(endpoint: Endpoint, client: httpx2.AsyncClient | None) -> Transport:
    base = base_url(endpoint).copy_set_param("alt", "sse")
    root = base.raw_path.decode().partition("?")[0].rstrip("/")
    headers = headers_for(endpoint, gemini_header(endpoint) | {"x-goog-api-client": f"galley/{version('galley-acp')}"})
    http = client or new_client(base)

    async def send(body: JsonObject) -> httpx2.Response:
        fields = dict(body)
        name = quote(well_formed(str(fields.pop("model"))).removeprefix("models/"), safe="")
        url = base.copy_with(path=f"{root}/models/{name}:streamGenerateContent")
        request = http.build_request("POST", url, content=encode_body(fields), headers=headers, timeout=TIMEOUT)
        return await http.send(request, stream=True, follow_redirects=False)

    return Transport(send, (httpx2.RequestError,))
