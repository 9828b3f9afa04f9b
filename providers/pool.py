"""Opens providers in the background, since a vendor's SDK takes a second or two to import."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from . import catalog
from .base import Provider
from .catalog.windows import ask_for_window
from .model import Endpoint, Model
from .text_calls import TextCalls

CHAT_APIS = ("openai-chat", "local")
FRESH_SECONDS = 60  # of a server's word on its window, which changes when the model is loaded again


@runtime_checkable
class Host(Protocol):
    """A provider that runs its own servers."""

    def served(self, model: Model) -> Model: ...

    async def close(self) -> None: ...


class ProviderPool:
    """One provider an endpoint, shared by all sessions, so that they share its connections too."""

    def __init__(self, open_provider: Callable[[Endpoint], Provider]) -> None:
        self._open_provider = open_provider
        self._providers: dict[Endpoint, asyncio.Task[Provider]] = {}
        self._hosts: dict[Endpoint, Host] = {}
        self._windows: dict[Model, asyncio.Task[int | None]] = {}
        self._used: set[Model] = set()
        self._reported: dict[Model, tuple[int | None, float]] = {}  # a window, and when to ask again

    def warm(self, model: Model) -> None:
        if model.endpoint not in self._providers:
            self._providers[model.endpoint] = asyncio.create_task(self._open(model.endpoint))
        if model not in self._windows:
            self._windows[model] = asyncio.create_task(self._look_up_window(model))

    async def provider(self, model: Model) -> Provider:
        self.warm(model)
        self._used.add(model)
        return await asyncio.shield(self._providers[model.endpoint])

    async def context_window(self, model: Model) -> int | None:
        self.warm(model)
        return await asyncio.shield(self._windows[model]) or await self._reported_window(model)

    async def close(self) -> None:
        """Stop the servers that were started for local models."""
        await asyncio.gather(*(host.close() for host in self._hosts.values()))

    async def _open(self, endpoint: Endpoint) -> Provider:
        provider = await asyncio.to_thread(self._open_provider, endpoint)
        if endpoint.base_url or endpoint.cloud:
            await asyncio.to_thread(_load_network_backend)
        if isinstance(provider, Host):
            self._hosts[endpoint] = provider
        return TextCalls(provider) if endpoint.api in CHAT_APIS else provider

    async def _look_up_window(self, model: Model) -> int | None:
        # The first request needs the provider but not the catalog, so the two do not compete for the interpreter.
        await asyncio.gather(self._providers[model.endpoint], return_exceptions=True)
        return await asyncio.to_thread(catalog.context_window, model)

    async def _reported_window(self, model: Model) -> int | None:
        window, due = self._reported.get(model, (None, 0))
        # Until its first request, a model may not even be loaded.
        if model in self._used and time.monotonic() >= due:
            host = self._hosts.get(model.endpoint)
            window = await ask_for_window(host.served(model) if host else model) or window
            self._reported[model] = window, time.monotonic() + FRESH_SECONDS
        return window


def _load_network_backend() -> None:
    """The HTTP client leaves this to its first request, which it would hold up for some 20 ms."""
    import anyio

    anyio.run(anyio.sleep, 0)
