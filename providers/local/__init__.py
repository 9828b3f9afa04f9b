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
from ..http.client import new_client
from ..http.transport import over_http
from ..model import Endpoint, Model
from .llama_server import LlamaServer

POLL_SECONDS = 0.02
EXIT_TIMEOUT = 1  # seconds to wait for a server's process to end, after a kill or a broken connection

ServerKey = tuple[str, int | None]  # There is one server for each pair of a model's name and context window.


class LocalProvider:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = replace(endpoint, api="openai-chat", like="llamacpp")
        self._http = new_client(httpx2.URL("http://127.0.0.1"))
        self._servers: dict[ServerKey, LlamaServer] = {}
        self._starting: dict[ServerKey, LlamaServer] = {}
        self._providers: dict[ServerKey, Provider] = {}  # kept, since each remembers what its server rejected
        self._start_locks: defaultdict[ServerKey, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        key = _server_key(request.model)
        async with self._start_locks[key], aclosing(self._ensure_running(request.model)) as remarks:
            async for remark in remarks:
                yield remark
            server, provider, model = self._servers[key], self._providers[key], self.served(request.model)
        try:
            async with aclosing(provider.stream(replace(request, model=model))) as events:
                async for event in events:
                    yield event
        except AdaptedError:
            raise
        except PassingError:  # If the cause is that the server has crashed, its own output explains more.
            await asyncio.to_thread(server.wait, EXIT_TIMEOUT)
            if server.running:
                raise
            raise PassingError(server.exit_report(), advice=f"If it ran out of memory, {_advice(model)}") from None

    def served(self, model: Model) -> Model:
        """The model with its server's address and key. It is returned unchanged if no server has been started yet."""
        server = self._servers.get(_server_key(model))
        if not server:
            return model
        return replace(model, endpoint=replace(self._endpoint, base_url=f"{server.url}/v1", api_key=server.key))

    async def close(self) -> None:
        while servers := self._servers or self._starting:
            _, server = servers.popitem()
            server.stop()
            await asyncio.to_thread(server.wait, EXIT_TIMEOUT)
        await self._http.aclose()

    async def _ensure_running(self, model: Model) -> AsyncGenerator[Remark]:
        previous = self._servers.get(key := _server_key(model))
        if previous and previous.running:
            return
        if not (key in self._starting and self._starting[key].running):
            self._starting[key] = LlamaServer(model)
        server, reported = self._starting[key], 0
        try:
            yield Remark(f"Starting llama-server{' again' if previous else ''}.")
            while server.running and not server.url:
                await asyncio.sleep(POLL_SECONDS)
                for text in server.progress[reported:]:
                    reported += 1
                    yield Remark(text)
        except BaseException:
            # A cancel must stop a download, which may be many gigabytes. A file goes on loading for the next request.
            if server.may_download:
                self._starting.pop(key, server).stop()
            raise
        self._starting.pop(key, None)
        if not server.url:
            raise ModelError(f"{server.exit_report()}Check the model's name. If it is too large, {_advice(model)}")
        self._servers[key] = server
        transport = over_http(self.served(model).endpoint, self._http, "/chat/completions")
        self._providers[key] = StreamingProvider(openai_chat.DIALECT, transport)


def _server_key(model: Model) -> ServerKey:
    return model.name, model.context_window


def _advice(model: Model) -> str:
    return f'set a smaller context_window under [providers.{model.endpoint.name}.models."{model.name}"].'
