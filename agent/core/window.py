"""The model's context window: how large it is, and how full."""

import re
from collections.abc import Callable, Mapping

from ...providers.base import ToolDefinition
from ...providers.dialects.output_limit import USUAL_LIMIT, reply_limit
from ...providers.errors import ContextOverflowError
from ...providers.facts import RequestLimits
from ...providers.messages import AssistantMessage, Message
from ...providers.model import Model
from ...providers.pool import ProviderPool
from ...providers.tokens import message_tokens, preamble_tokens
from ...tools.base import Tool, ToolSpec
from ..log.entries import Compaction, Masking, Note, Prompt, Reply, Result, Rewind, Withdrawal
from ..log.log import Log
from .parts import Parts

SMALLEST_BUDGET = 1000  # Tokens. With fewer, every step would be summarised as soon as it was made.
STATED_WINDOW = re.compile(
    r"(?:(?:context|model|prompt).(?:length|window|size|limit)(?: is| of)?(?: only)? \(?|tokens > )(\d{4,8})\b",
    re.IGNORECASE,
)


class ContextWindow:
    """All sizes are in tokens. Counts are kept between steps, so that each costs only as much as what is new."""

    def __init__(self, log: Log, parts: Parts, pool: ProviderPool, model: Callable[[], Model]) -> None:
        self._log, self._parts, self._pool, self._model = log, parts, pool, model
        self._learned: dict[str, int] = {}  # For each model's id, the size that an overflow has shown.
        self._messages: list[Message] = []
        self._last: Message | None = None
        self._preamble: tuple[str, list[ToolSpec]] | None = None
        self._counted = self._tokens = self._preamble_tokens = 0

    async def size(self) -> int | None:
        """None if it is not known."""
        model = self._model()
        return min(filter(None, [await self._pool.context_window(model), self._learned.get(model.id)]), default=None)

    async def request_limits(self) -> RequestLimits:
        return await self._pool.request_limits(self._model())

    def used(self) -> int:
        """The server's last count and an estimate of what came since. A count that is far too low is not believed."""
        estimate = self.estimate()
        reported, since = _last_count(self._log)
        return reported + since if reported and 2 * reported >= estimate - since else estimate

    def estimate(self) -> int:
        """Galley's own count of the next request."""
        messages = self._log.history.messages
        has_only_grown = messages is self._messages and (not self._counted or messages[self._counted - 1] is self._last)
        if not has_only_grown:
            self._messages, self._counted, self._tokens = messages, 0, 0
        self._tokens += message_tokens(messages[self._counted :])
        self._counted, self._last = len(messages), messages[-1] if messages else None
        return self.preamble() + self._tokens

    def preamble(self) -> int:
        """What the system prompt and the tools take."""
        system, specs = self._log.history.system or "", [tool.spec for tool in self._parts.shown_tools.values()]
        if self._preamble != (system, specs):
            self._preamble = system, specs
            self._preamble_tokens = preamble_tokens(system, tool_definitions(self._parts.shown_tools))
        return self._preamble_tokens

    def overhead(self) -> int:
        """The preamble or, if that is more, what the server counted in the last request besides its messages."""
        messages = self._log.history.messages
        for index, message in reversed(list(enumerate(messages))):
            if isinstance(message, AssistantMessage) and (usage := message.usage) and _last_count(self._log)[0]:
                return max(self.preamble(), usage.total - usage.output - message_tokens(messages[:index]))
        return self.preamble()

    def input_limit(self, size: int) -> int:
        """`size` less a reserve for the reply. The reserve is capped, since some output limits are the whole window."""
        return size - min(reply_limit(self._model()) or USUAL_LIMIT, size // 4)

    def message_budget(self, size: int) -> int:
        """What the messages may take of a window of this size."""
        return max(self.input_limit(size) - self.preamble(), SMALLEST_BUDGET)

    async def learn_size(self, error: ContextOverflowError) -> None:
        """Take the size that the server's error states, or else the size of the request that it refused."""
        known, refused = await self.size(), self.used()
        if stated := STATED_WINDOW.search(str(error)):
            self._learned[self._model().id] = int(stated[1])
        # A refusal far below a known size is about something else, such as the bytes of an image.
        elif not known or known / 2 < refused < known:
            self._learned[self._model().id] = refused

    def forget_size(self) -> None:
        self._learned.pop(self._model().id, None)


def tool_definitions(tools: Mapping[str, Tool]) -> list[ToolDefinition]:
    specs = (tool.spec for tool in tools.values())
    return [ToolDefinition(spec.name, spec.description, spec.parameters) for spec in specs]


def _last_count(log: Log) -> tuple[int | None, int]:
    """The server's count at the last reply, and an estimate of the messages since. None if the count is out of date."""
    since: list[Message] = []
    for record in reversed(log.records):
        match record.entry:
            case Reply(message=reply):
                return reply.usage and reply.usage.total, message_tokens(since)
            case Prompt(message=message) | Note(message=message) | Result(message=message):
                since.append(message)
            case Masking() | Compaction() | Rewind() | Withdrawal():
                break
            case _:
                pass
    return None, 0
