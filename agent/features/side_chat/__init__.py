"""Side questions: /btw and the side-chat methods ask about the conversation without adding to it."""

import asyncio
from collections import deque
from weakref import WeakKeyDictionary

from ....providers.tokens import clip
from ...base.errors import UsageError
from ...base.outcome import Spend
from ...core.feature import Command, Feature, Hook, ModelAccess, Part, Phase, SessionContext, Turn
from ...core.prompts import Prompts
from ...core.side_call import ask_about
from ...log.log import Log

REMEMBERED = 20  # Questions, each with its answer.
REMEMBERED_TOKENS = 8000  # For all of those. They also take no more than an eighth of the context window.


def setup(context: SessionContext) -> list[Part]:
    chat = SideChat(context.model, context.log, Prompts(context.parts))
    context.resources.callback(chat.cancel)
    return [chat, Command("btw", "Ask a side question that stays out of the conversation", chat.btw, "question")]


class SideChat(Hook):
    phase = Phase.CONTEXT

    def __init__(self, model: ModelAccess, log: Log, prompts: Prompts) -> None:
        self._model, self._log, self._prompts = model, log, prompts
        self._running: dict[object, asyncio.Task[str]] = {}  # For each client, at most one.
        self._earlier = WeakKeyDictionary[object, deque[str]]()  # For each client, its questions and their answers.

    async def btw(self, turn: Turn, question: str) -> str:
        if not question:
            raise UsageError("Put a question after the command, as in `/btw why did that test fail?`")
        return await self._ask(question, turn.spend)

    async def ask_now(self, client: object, question: str, remember: bool) -> str | None:
        """Ask without waiting for the running turn. Returns None if `cancel` is called first."""
        if client in self._running:
            raise UsageError("A side chat is running in this session. Wait for its answer, or cancel it.")
        earlier = self._earlier.setdefault(client, deque(maxlen=REMEMBERED)) if remember else deque[str]()
        task = self._running[client] = asyncio.create_task(self._follow_up(earlier, question))
        try:
            await asyncio.wait([task])
        finally:
            if self._running.get(client) is task:
                self.cancel(client)
        return None if task.cancelled() else task.result()

    def cancel(self, client: object = None) -> None:
        """Cancel this client's question, or with None those of all clients."""
        for asker in list(self._running):
            if client in (None, asker):
                self._running.pop(asker).cancel()

    def dispose(self, client: object) -> None:
        """Cancel this client's question, and forget its earlier ones."""
        self.cancel(client)
        self._earlier.pop(client, None)

    def is_working(self) -> bool:
        return bool(self._running)

    async def _follow_up(self, earlier: deque[str], question: str) -> str:
        text = question
        if earlier:
            size = await self._model.window.size()
            chat = clip("\n\n".join(earlier), min(size // 8, REMEMBERED_TOKENS) if size else REMEMBERED_TOKENS)
            text = f"<earlier_side_questions>\n{chat}\n</earlier_side_questions>\n\n{question}"
        answer = await self._ask(text, None)
        earlier.append(clip(f"[user]\n{question}\n\n[agent]\n{answer}", REMEMBERED_TOKENS))
        return answer

    async def _ask(self, question: str, spend: Spend | None) -> str:
        task = self._prompts.render("side_question", __file__, question=question)
        answer = await ask_about(self._model, self._log.history, task, spend)
        return answer or f"{self._model.current.id} gave no answer. Try asking in other words."


METHODS = {
    "side-chat/start": ".methods:start",
    "side-chat/cancel": ".methods:cancel",
    "side-chat/dispose": ".methods:dispose",
}
FEATURE = Feature(setup, METHODS)
