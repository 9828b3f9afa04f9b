"""Tells the user of what a model or its server drops in silence: attachments, part of the context, or the answer."""

from dataclasses import replace

from ...providers.catalog.windows import fills_common_window, truncation_warning
from ...providers.messages import AssistantMessage
from ..base.events import Listener, Notice
from ..core.feature import Feature, Hook, ModelAccess, Phase, Turn


class ModelWarnings(Hook):
    phase = Phase.CHECK

    def __init__(self, model: ModelAccess, emit: Listener) -> None:
        self._model, self._emit = model, emit
        self._known_to_cut: set[str] = set()

    async def before_turn(self, turn: Turn) -> None:
        self._model.warn_of_media(turn.prompt.content)

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        if reply.finish == "stop" and not reply.tool_calls and not reply.text.strip():
            self._emit(Notice(f"{reply.model} ended its turn without an answer."))
        if reply.usage and fills_common_window(reply.usage) and reply.model not in self._known_to_cut:
            request = self._model.next_request()
            sent = replace(request, messages=request.messages[:-1])  # The last message is this reply.
            if warning := truncation_warning(sent, reply.usage):
                self._known_to_cut.add(reply.model)
                self._emit(Notice(warning))


FEATURE = Feature(lambda context: [ModelWarnings(context.model, context.emit)])
