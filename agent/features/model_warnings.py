"""Tells the user of what a model or its server drops in silence: attachments, part of the context, or the answer."""

from dataclasses import replace

from ...providers.catalog.windows import fills_common_window, truncation_warning
from ...providers.messages import AssistantMessage
from ..base.events import Listener, Notice
from ..core.context import Feature
from ..core.feature import Hook, Phase
from ..core.model import ModelAccess
from ..core.turn import Turn
from ..core.warnings import warn_of_media


class ModelWarnings(Hook):
    phase = Phase.CHECK

    def __init__(self, model: ModelAccess, emit: Listener) -> None:
        self._model, self._emit = model, emit
        self._known_to_cut: set[str] = set()

    async def before_turn(self, turn: Turn) -> None:
        warn_of_media(self._model.current, turn.prompt.content, self._emit)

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
