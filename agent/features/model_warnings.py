"""Tells the user of what a model or its server drops in silence: attachments, part of the context, or the answer."""

from dataclasses import replace

from ...providers.catalog.windows import fills_common_window, small_window_warning, truncation_warning
from ...providers.messages import AssistantMessage
from ..base.events import Listener, Notice
from ..core.feature import Feature, Hook, ModelAccess, Phase, Turn
from ..log.entries import Prompt
from ..log.log import Log


class ModelWarnings(Hook):
    phase = Phase.CHECK

    def __init__(self, model: ModelAccess, log: Log, emit: Listener) -> None:
        self._model, self._log, self._emit = model, log, emit
        self._records_seen = 0
        self._warned_of_window: set[str] = set()  # the ids of models

    async def before_turn(self, turn: Turn) -> None:
        self._model.warn_of_media(turn.prompt.content)
        self._records_seen = len(self._log.records)

    async def before_try(self, turn: Turn) -> None:
        """Warn of the attachments of steering messages, which are stored only after every `before_step`."""
        new, self._records_seen = self._log.records[self._records_seen :], len(self._log.records)
        prompts = (record.entry for record in new if isinstance(record.entry, Prompt))
        self._model.warn_of_media(part for prompt in prompts for part in prompt.message.content)

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        if reply.finish == "stop" and not reply.tool_calls and not reply.text.strip():
            self._emit(Notice(f"{reply.model} ended its turn without an answer."))
        if reply.model not in self._warned_of_window and (warning := await self._window_warning(reply)):
            self._warned_of_window.add(reply.model)
            self._emit(Notice(warning))

    async def _window_warning(self, reply: AssistantMessage) -> str | None:
        if reply.usage and fills_common_window(reply.usage):
            request = self._model.next_request()
            sent = replace(request, messages=request.messages[:-1])  # The last message is this reply.
            if warning := truncation_warning(sent, reply.usage):
                return warning
        return small_window_warning(self._model.current, await self._model.window.size())


FEATURE = Feature(lambda context: [ModelWarnings(context.model, context.log, context.emit)])
