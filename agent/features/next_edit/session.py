"""One session of suggestions: its buffers, its one running request, and what it has offered. Nothing is stored."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from ....providers.errors import PassingError, UnreachableError
from ...core.side_call import ask_once
from ...diagnostics import logger
from ...sessions.backend import Backend
from . import Encoding
from .access import ReadAccess
from .buffers import Buffers, RecentEdit
from .document import Document
from .question import chosen_model, question
from .wire import Suggest, Suggestion

TIMEOUT = 10  # Seconds.
REJECTION_SECONDS = 60
REMEMBERED_OFFERS = 100


@dataclass
class Offer:
    uri: str
    changes: Sequence[tuple[str, str]]  # Old and new lines. They have no positions, which shift as the user types.
    id: str = field(default_factory=lambda: uuid4().hex)
    withheld_until: float = 0


class NesSession:
    def __init__(self, backend: Backend, roots: tuple[Path, ...], encoding: Encoding) -> None:
        self.buffers = Buffers(encoding)
        self._backend, self._roots = backend, roots
        self._offers = deque[Offer](maxlen=REMEMBERED_OFFERS)
        self._running: tuple[str, asyncio.Task[Suggestion | None]] | None = None  # With the URI of its document.

    async def suggest(self, request: Suggest) -> Suggestion | None:
        self.cancel()
        document = self.buffers.documents.get(request.uri)
        if not (document and document.lines and document.version == request.version):
            return None
        task = asyncio.create_task(self._ask(request, document, list(self.buffers.recent_edits)))
        self._backend.manager.cancelled_on_close.add(task)
        running = self._running = request.uri, task
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        suggestion = None if task.cancelled() else task.result()
        return suggestion if self._running is running else None  # It may have ended just before it was cancelled.

    def cancel(self, uri: str | None = None) -> None:
        """Cancel the running request. With `uri`, do so only if the request is about that document."""
        if self._running and uri in (None, self._running[0]):
            self._running[1].cancel()
            self._running = None

    def reject(self, suggestion_id: str) -> None:
        for offer in self._offers:
            if offer.id == suggestion_id:
                offer.withheld_until = time.monotonic() + REJECTION_SECONDS

    async def _ask(self, request: Suggest, document: Document, edits: Sequence[RecentEdit]) -> Suggestion | None:
        access = await asyncio.to_thread(ReadAccess, self._backend, self._roots)
        model = await asyncio.to_thread(chosen_model, self._backend, access)
        if not (asked := await asyncio.to_thread(question, model, access, request, document, edits)):
            return None
        (model_request, excerpt), provider = asked, await self._backend.pool.provider(model)
        try:
            async with asyncio.timeout(TIMEOUT):
                reply = await ask_once(provider, model_request)
        except UnreachableError:  # The usual cause is a wrong address, which the user has to learn of.
            raise
        except (TimeoutError, PassingError) as error:
            logger.debug("No suggestion: %r", error)
            return None
        hunks = excerpt.hunks(reply.text) if reply.finish == "stop" else []
        offer = Offer(request.uri, [(hunk.old, hunk.new) for hunk in hunks])
        if not hunks or self._was_rejected(offer):
            return None
        self._offers.append(offer)
        # With the last first, the edits are right whether a client applies them together or one after another.
        text_edits = [excerpt.edit(hunk) for hunk in reversed(hunks)]
        return Suggestion(id=offer.id, suggestion_id=offer.id, uri=request.uri, edits=text_edits)

    def _was_rejected(self, offer: Offer) -> bool:
        same = (it for it in self._offers if (it.uri, it.changes) == (offer.uri, offer.changes))
        return any(it.withheld_until > time.monotonic() for it in same)
