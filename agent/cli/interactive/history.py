"""The earlier prompts that the arrow keys and Ctrl-R bring back. They come from the stored sessions, so no further file
holds them, and deleting a session deletes its prompts."""

import asyncio
from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit.application import get_app
from prompt_toolkit.history import InMemoryHistory


class PromptHistory(InMemoryHistory):
    def __init__(self) -> None:
        super().__init__()
        self._stored: list[str] = []
        self._has_stored = asyncio.Event()

    def add_stored(self, latest_first: Iterable[str]) -> None:
        self._stored = list(dict.fromkeys(latest_first))
        self._has_stored.set()

    async def load(self) -> AsyncGenerator[str]:
        async for text in super().load():
            yield text
        await self._has_stored.wait()
        typed = set(self.get_strings())
        for text in self._stored:
            if text not in typed:
                yield text
        get_app().invalidate()  # A search may be waiting for them.
