"""Gives the model the instructions that servers send when they connect."""

from collections.abc import Awaitable, Callable, Iterable

from ....prompts.builder import render
from ....providers.dialects.schemas import digest
from ....tools.mcp.server import Server
from ....tools.secrets import Secrets
from ...base.text import code, fenced
from ...core.feature import Hook, Phase, Turn
from ...log.entries import Note
from ...log.log import Log

MAX_CHARACTERS = 4000  # Of one server's instructions.


class ServerInstructions(Hook):
    """They go in notes and not in the system prompt, which is written once, while a server may connect at any time."""

    phase = Phase.CONTEXT

    def __init__(self, servers: Callable[[], Awaitable[Iterable[Server]]], log: Log, secrets: Secrets) -> None:
        self._servers, self._log, self._secrets = servers, log, secrets

    async def before_step(self, turn: Turn) -> None:
        notes = {f"mcp:{it.name}": self._text(it) for it in await self._servers() if it.offer.instructions}
        self.lasting_topics = list(notes)
        for topic, text in notes.items():
            self._log.append_if_new(Note.of(text, topic, digest(text)[:16]))

    def _text(self, server: Server) -> str:
        text = self._secrets.hide(server.offer.instructions)
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]}\n[The rest is left out.]"
        return render("instructions", __file__, server=code(server.name), instructions=fenced(text))
