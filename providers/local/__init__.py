"""Runs a GGUF file or a Hugging Face repository on a `llama-server` that belongs to this process."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

import httpx2

from ..base import ModelEvent, ModelRequest, Provider, Remark
from ..dialects import openai_chat
from ..dialects.streaming import StreamingProvider
from ..errors import AdaptedError, ModelError, PassingError
from ..http.transport import new_client, over_http
from ..model import Endpoint, Model
from .llama_server import LlamaServer

POLL_SECONDS = 0.02
DYING_SECONDS = 1  # from a broken connection to the end of the process

Launch = tuple[str, int | None]  # what a server is started with: the model's name and window


class LocalProvider:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = replace(endpoint, api="openai-chat", like="llamacpp")
        self._http = new_client(httpx2.URL("http://127.0.0.1"), proxied=False)  # no proxy may see the key or the prompt
        self._servers: dict[Launch, LlamaServer] = {}
        self._providers: dict[Launch, Provider] = {}  # kept, since each learns from its server's refusals
        self._starting: defaultdict[Launch, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        launch = _launch(request.model)
        async with self._starting[launch], aclosing(self._start(request.model)) as remarks:
            async for remark in remarks:
                yield remark
            server, provider, model = self._servers[launch], self._providers[launch], self.served(request.model)
        try:
            async with aclosing(provider.stream(replace(request, model=model))) as events:
                async for event in events:
                    yield event
        except AdaptedError:
            raise
        except PassingError:
            await asyncio.to_thread(server.wait, DYING_SECONDS)
            if server.running:
                raise
            raise PassingError(server.last_words(), advice=f"If it ran out of memory, {_remedy(model)}") from None

    def served(self, model: Model) -> Model:
        """The model at its server's address, if it has one yet."""
        server = self._servers.get(_launch(model))
        if not server:
            return model
        return replace(model, endpoint=replace(self._endpoint, base_url=f"{server.url}/v1", api_key=server.key))

    async def close(self) -> None:
        while self._servers:
            _, server = self._servers.popitem()
            server.stop()
            await asyncio.to_thread(server.wait, DYING_SECONDS)
        await self._http.aclose()

    async def _start(self, model: Model) -> AsyncGenerator[Remark]:
        former = self._servers.get(_launch(model))
        if former and former.running:
            return
        server, told = LlamaServer(model), 0
        try:
            yield Remark(f"Starting llama-server{' again' if former else ''}.")
            while server.running and not server.url:
                await asyncio.sleep(POLL_SECONDS)
                for text in server.progress[told:]:
                    told += 1
                    yield Remark(text)
        except BaseException:  # Whoever cancels does not want gigabytes to go on arriving.
            server.stop()
            raise
        if not server.url:
            raise ModelError(f"{server.last_words()}Check the model's name. If it is too large, {_remedy(model)}")
        self._servers[_launch(model)] = server
        transport = over_http(self.served(model).endpoint, self._http, "/chat/completions")
        self._providers[_launch(model)] = StreamingProvider(openai_chat.DIALECT, transport)


def _launch(model: Model) -> Launch:
    return model.name, model.context_window


def _remedy(model: Model) -> str:
    return f'set a smaller context_window under [providers.{model.endpoint.name}.models."{model.name}"].'
