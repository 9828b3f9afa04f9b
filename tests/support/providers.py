"""Send a request through a real provider, which is answered by a loopback server or by canned bytes."""

import json
from dataclasses import dataclass

import httpx
import httpx2
import pytest
import respx

from galley.providers.base import ModelRequest, ReasoningDelta, TextDelta
from galley.providers.dialects import anthropic_messages, gemini, openai_chat, openai_responses
from galley.providers.dialects.streaming import StreamingProvider
from galley.providers.http import HEADERS_FIELD
from galley.providers.http.body import encode_body
from galley.providers.http.transport import Transport
from galley.providers.messages import AssistantMessage, UserMessage
from galley.providers.model import Endpoint, Model
from galley.providers.registry import open_provider

from .replies import sse

DIALECTS = {
    "openai-chat": openai_chat.DIALECT,
    "openai-responses": openai_responses.DIALECT,
    "anthropic": anthropic_messages.DIALECT,
}
APIS = tuple(DIALECTS)
every_dialect = pytest.mark.parametrize("api", APIS)
HELLO = (UserMessage.of("Hello"),)


@dataclass
class Answer:
    deltas: list
    message: AssistantMessage

    @property
    def text(self):
        return "".join(delta.text for delta in self.deltas if isinstance(delta, TextDelta))

    @property
    def reasoning(self):
        return "".join(delta.text for delta in self.deltas if isinstance(delta, ReasoningDelta))


def model_at(url, api, **settings):
    return Model(Endpoint("work", api, url if api == "anthropic" else f"{url}/v1", **settings), "coder")


async def collect(stream):
    *deltas, message = [event async for event in stream]
    return Answer(deltas, message)


async def ask(model, messages=HELLO, client=None, **fields):
    async with client or httpx2.AsyncClient(
        verify=False, trust_env=False
    ) as http:  # These tests need no TLS, and loading certificates is slow.
        request = ModelRequest(model, "Be brief.", messages, **fields)
        return await collect(open_provider(model.endpoint, http).stream(request))


async def ask_canned(api, *chunks, status=200, content_type="text/event-stream"):
    async def body():
        for chunk in chunks:
            yield chunk

    transport = httpx2.MockTransport(
        lambda request: httpx2.Response(status, headers={"content-type": content_type}, content=body())
    )
    return await ask(model_at("http://127.0.0.1", api), client=httpx2.AsyncClient(transport=transport))


def client_for(router: respx.Router):
    """respx knows only httpx, so requests and responses are carried over from httpx2."""

    def handle(request):
        response = router.handler(
            httpx.Request(request.method, str(request.url), headers=request.headers.raw, content=request.content)
        )
        return httpx2.Response(response.status_code, headers=response.headers.raw, content=response.read())

    return httpx2.AsyncClient(transport=httpx2.MockTransport(handle))


def vendor_model(vendor, name="coder", url="http://127.0.0.1", api=None, **settings):
    apis = {
        "anthropic": "anthropic",
        "bedrock": "anthropic",
        "openai": "openai-responses",
        "chatgpt": "openai-responses",
    }
    api = api or apis.get(vendor, "openai-chat")
    return Model(Endpoint(vendor, api, url), name, **settings)


class Wire:
    """A real provider with a fake transport, which records each request's body and gives the next scripted response."""

    def __init__(self, model):
        self.model, self.bodies, self.headers, self.script = model, [], [], []
        dialect = gemini.DIALECT if model.endpoint.api == "gemini" else DIALECTS[model.endpoint.api]
        self.provider = StreamingProvider(dialect, Transport(self.send, ()))

    async def send(self, body):
        self.bodies.append(json.loads(encode_body(body)))
        self.headers.append(self.bodies[-1].pop(HEADERS_FIELD, {}))
        status, content = self.script.pop(0) if self.script else (200, sse("[DONE]"))
        request, headers = httpx2.Request("POST", self.model.endpoint.base_url), {"content-type": "text/event-stream"}
        return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(content), request=request)

    def streams(self, *events):
        self.script.append((200, b"".join(map(sse, events))))

    def refuses(self, message, status=400, **fields):
        self.script.append((status, json.dumps({"error": {"message": message, **fields}}).encode()))

    async def ask(self, messages=HELLO, **fields):
        return await collect(self.provider.stream(ModelRequest(self.model, "Be brief.", messages, **fields)))

    async def body(self, messages=HELLO, **fields):
        await self.ask(messages, **fields)
        return self.bodies[-1]
