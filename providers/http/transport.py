"""Posts a request body of any dialect: by plain HTTP, through a vendor's SDK, or through a cloud's client.

Only the SDKs' raw `post` is used. Their typed methods are slower: they walk the whole history for each request, and
build an object for each event. Creating a transport may read files or ask a server for credentials, so use a thread.
"""

import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import httpx2

from ..errors import AuthError, ModelError
from ..extras import install_advice
from ..messages import JsonObject
from ..model import VARIABLE, Endpoint
from . import HEADERS_FIELD, failures
from .bearer import BearerAuth
from .body import encode_body
from .client import new_client

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

TIMEOUT = httpx2.Timeout(None, connect=10)  # `StreamingProvider` times the reads, since their limit varies
HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream", "user-agent": "galley"}
ANTHROPIC_HOST = "api.anthropic.com"
NO_KEY = "none"  # a placeholder, since an SDK that is given no key looks for one in the environment
DEFAULT_AWS_REGION = "us-east-1"
AWS_ADVICE = "Set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run `aws sso login`."
GOOGLE_ADVICE = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
VERTEX_SEARCH_HEADER = {"anthropic-beta": "web-search-2025-03-05"}  # Google asks for it with the web search tool.
# Each cloud's name for version 2023-06-01 of the API. The SDK's default is a later one, which older models reject.
CLOUD_VERSIONS = {"aws": "bedrock-2023-05-31", "google": "vertex-2023-10-16"}
GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


@dataclass(frozen=True, slots=True)
class Transport:
    send: Callable[[JsonObject], Awaitable[httpx2.Response]]  # returns once the headers arrive, whatever the status
    errors: tuple[type[Exception], ...]  # the exceptions that mean a network failure, in sending or in reading


def over_http(endpoint: Endpoint, client: httpx2.AsyncClient | None, path: str) -> Transport:
    base = base_url(endpoint)
    url = base.copy_with(path=f"{base.path.rstrip('/')}{path}")
    http, headers = _client_for(endpoint, client, base), headers_for(endpoint, bearer_header(endpoint))

    async def send(body: JsonObject) -> httpx2.Response:
        content, own = _content_and_headers(body)
        request = http.build_request("POST", url, content=content, headers=own | headers, timeout=TIMEOUT)
        return await http.send(request, stream=True, follow_redirects=False)

    return Transport(send, (httpx2.RequestError,))


def over_openai(endpoint: Endpoint, client: httpx2.AsyncClient | None, path: str) -> Transport:
    arguments = _sdk_arguments(endpoint, client)
    import openai

    sdk = openai.AsyncOpenAI(api_key=endpoint.key or NO_KEY, **arguments)
    return _over_sdk(openai, sdk, path, headers_for(endpoint, bearer_header(endpoint)))


def over_anthropic(endpoint: Endpoint, client: httpx2.AsyncClient | None) -> Transport:
    arguments = _sdk_arguments(endpoint, client)
    import anthropic

    sdk = anthropic.AsyncAnthropic(api_key=endpoint.key or NO_KEY, **arguments)
    return _over_sdk(anthropic, sdk, "/v1/messages", headers_for(endpoint, anthropic_headers(endpoint)))


def _over_sdk(package: Any, sdk: "AsyncOpenAI | AsyncAnthropic", path: str, headers: dict[str, str]) -> Transport:
    options = _sdk_options(package, sdk, headers)

    async def send(body: JsonObject) -> httpx2.Response:
        content, own = _content_and_headers(body)
        its_options: Any = options | {"headers": own | options["headers"]}
        try:
            return await sdk.post(path, cast_to=httpx2.Response, content=content, options=its_options, stream=True)
        except package.APIStatusError as error:
            return error.response

    return Transport(send, (httpx2.RequestError, package.APIConnectionError))


def _content_and_headers(body: JsonObject) -> tuple[bytes, dict[str, str]]:
    fields = dict(body)
    headers: dict[str, str] = fields.pop(HEADERS_FIELD, {})
    return encode_body(fields), headers


def _sdk_arguments(endpoint: Endpoint, client: httpx2.AsyncClient | None) -> dict[str, Any]:
    url = None if endpoint.cloud and not endpoint.base_url else base_url(endpoint)  # None: the cloud's client picks it
    return {"base_url": url, "http_client": _client_for(endpoint, client, url), "timeout": TIMEOUT, "max_retries": 0}


def _client_for(endpoint: Endpoint, given: httpx2.AsyncClient | None, url: httpx2.URL | None) -> httpx2.AsyncClient:
    client = given or new_client(url)
    if endpoint.tokens:
        client.auth = BearerAuth(endpoint.tokens)
    return client


def _sdk_options(package: Any, sdk: "AsyncOpenAI | AsyncAnthropic", headers: dict[str, str]) -> Any:
    # Send only our headers. An SDK's defaults include some from the environment that are not meant for this endpoint.
    spellings = {name.lower(): name for name in (*headers, *sdk.default_headers, "Authorization")}
    overrides = {spelling: headers.get(name, package.omit) for name, spelling in spellings.items()}
    return {"headers": overrides, "follow_redirects": False}


def headers_for(endpoint: Endpoint, own: dict[str, str]) -> dict[str, str]:
    """Merge the default headers, the transport's `own` and the configured ones. Later ones override earlier ones."""
    setting, variables = f"headers in [providers.{endpoint.name}]", endpoint.header_variables
    if missing := [name for name, value in variables.items() if not value]:
        raise AuthError(f"{endpoint.name} needs {missing[0]}. Set it, or change {setting}.")
    headers = HEADERS | own
    for name, template in endpoint.headers.items():
        value = headers[name.lower()] = VARIABLE.sub(lambda found: variables[found[1]], template).strip()
        if not (value.isascii() and value.isprintable()):
            raise AuthError(f"{name} holds a line break or another character that HTTP forbids. Check {setting}.")
    return headers


def bearer_header(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def anthropic_headers(endpoint: Endpoint) -> dict[str, str]:
    """Anthropic's SDK sends a bearer token. Compatible servers may read only the older x-api-key, so they get both."""
    older = {"x-api-key": endpoint.key} if endpoint.key and base_url(endpoint).host != ANTHROPIC_HOST else {}
    return bearer_header(endpoint) | {"anthropic-version": "2023-06-01"} | older


def gemini_header(endpoint: Endpoint) -> dict[str, str]:
    return {"x-goog-api-key": endpoint.key} if endpoint.key else {}


def base_url(endpoint: Endpoint) -> httpx2.URL:
    try:
        url = httpx2.URL(endpoint.base_url.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise ModelError(
        f"{endpoint.name} has no valid base_url. Set one like http://127.0.0.1:8080/v1 in [providers.{endpoint.name}]."
    )


def over_azure(endpoint: Endpoint, client: httpx2.AsyncClient | None, path: str) -> Transport:
    if not endpoint.base_url:
        raise ModelError(
            f"{endpoint.name} needs the address of your resource. Set AZURE_OPENAI_ENDPOINT, such as "
            f"https://NAME.openai.azure.com, or base_url in [providers.{endpoint.name}]."
        )
    import openai

    sdk = openai.AsyncAzureOpenAI(api_key=endpoint.key, api_version="v1", **_sdk_arguments(endpoint, client))
    return _over_sdk(openai, sdk, path, headers_for(endpoint, {"api-key": endpoint.key}))


def over_bedrock(endpoint: Endpoint, client: httpx2.AsyncClient | None) -> Transport:
    boto3, errors, frames = _import_extra("bedrock", "boto3", "botocore.exceptions", "botocore.eventstream")
    credential_errors = (errors.BotoCoreError, errors.ClientError)
    try:
        session = boto3.Session()
        if not (endpoint.key or session.get_credentials()):
            raise errors.NoCredentialsError
    except credential_errors as error:
        raise _no_credentials(endpoint, error, AWS_ADVICE) from None
    from anthropic.lib.bedrock import AsyncAnthropicBedrock

    sdk = AsyncAnthropicBedrock(
        aws_region=endpoint.region or os.environ.get("AWS_REGION") or session.region_name or DEFAULT_AWS_REGION,
        middleware=[_do_nothing],  # With any middleware, the client turns AWS's frames into server-sent events.
        **_sdk_arguments(endpoint, client),
    )
    sdk.api_key = endpoint.key or None  # Set here, since the constructor takes even an empty key from the environment.
    transport = _over_cloud(endpoint, sdk, credential_errors, AWS_ADVICE)
    return replace(transport, errors=(*transport.errors, frames.ParserError))


def over_vertex(endpoint: Endpoint, client: httpx2.AsyncClient | None) -> Transport:
    auth, errors, _ = _import_extra("vertex", "google.auth", "google.auth.exceptions", "google.auth.transport.requests")
    try:
        credentials, project = (None, None) if endpoint.key else auth.default(scopes=GOOGLE_SCOPES)
    except errors.GoogleAuthError as error:
        raise _no_credentials(endpoint, error, GOOGLE_ADVICE) from None
    project = endpoint.project or _first_variable("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT") or project
    if not project:
        raise ModelError(
            f"{endpoint.name} needs a project. Set GOOGLE_CLOUD_PROJECT, or project in [providers.{endpoint.name}]."
        )
    from anthropic.lib.vertex import AsyncAnthropicVertex

    sdk = AsyncAnthropicVertex(
        region=endpoint.region or _first_variable("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION") or "global",
        project_id=project,
        access_token=endpoint.key or None,
        credentials=credentials,
        **_sdk_arguments(endpoint, client),
    )
    return _over_cloud(endpoint, sdk, (errors.GoogleAuthError,), GOOGLE_ADVICE)


def _over_cloud(endpoint: Endpoint, sdk: Any, credential_errors: tuple[type[Exception], ...], advice: str) -> Transport:
    import anthropic

    plain = _sdk_options(anthropic, sdk, headers_for(endpoint, {}))
    searching = _sdk_options(anthropic, sdk, headers_for(endpoint, VERTEX_SEARCH_HEADER))

    async def send(body: JsonObject) -> httpx2.Response:
        is_search = any(tool.get("type") == "web_search_20250305" for tool in body.get("tools", ()))
        options = searching if is_search else plain
        fields = json.loads(encode_body(body))  # The client needs a dict, since it moves the model's name into the URL.
        fields.setdefault("anthropic_version", CLOUD_VERSIONS[endpoint.cloud or ""])
        try:
            return await sdk.post("/v1/messages", cast_to=httpx2.Response, body=fields, options=options, stream=True)
        except anthropic.APIStatusError as error:
            return error.response
        except anthropic.APIConnectionError as error:  # Reported here, since only the client knows the address.
            raise failures.from_network(replace(endpoint, base_url=str(sdk.base_url)), error) from None
        except credential_errors as error:
            if endpoint.cloud == "google":
                sdk.credentials = None  # The client then reads them again for the next request, and sees a new login.
            raise _no_credentials(endpoint, error, advice) from None

    return Transport(send, (httpx2.RequestError,))


async def _do_nothing(request: Any, send: Any) -> Any:
    return await send(request)


def _import_extra(name: str, *modules: str) -> list[Any]:
    try:
        return [import_module(module) for module in modules]
    except ImportError:
        raise ModelError(f"{name} needs packages that are not installed. {install_advice(name)}") from None


def _first_variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _no_credentials(endpoint: Endpoint, error: Exception, advice: str) -> AuthError:
    return AuthError(f"{endpoint.name} has no usable credentials: {str(error).rstrip('.')}. {advice}")
