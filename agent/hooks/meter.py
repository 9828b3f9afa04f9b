"""Tells the user, after each model call, how full the context is and what the session has cost."""

from dataclasses import replace

from ...providers.catalog.windows import fills_common_window, truncation_warning
from ...providers.messages import AssistantMessage
from ..context.gauge import Gauge
from ..events import ContextUsed, Notice
from ..step import next_request
from ..turn import Hook, Turn


class Meter(Hook):
    def __init__(self) -> None:
        self._unmeasured: set[str] = set()
        self._cut: set[str] = set()

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        kit, model = turn.kit, turn.kit.model
        self._warn_if_cut(turn, reply)
        gauge = Gauge.of(kit)
        if size := await gauge.window(kit):
            used = reply.usage.total if reply.usage else gauge.used(kit)
            kit.emit(ContextUsed(used, size, kit.log.history.spend.cost))
        elif model.id not in self._unmeasured:
            self._unmeasured.add(model.id)
            table = f'[providers.{model.endpoint.name}.models."{model.name}"]'
            advice = f"To see how full it is, set context_window under {table} in the config file."
            kit.emit(Notice(f"The context window of {model.id} is not known. {advice}"))

    def _warn_if_cut(self, turn: Turn, reply: AssistantMessage) -> None:
        if reply.usage and fills_common_window(reply.usage) and reply.model not in self._cut:
            request = next_request(turn.kit)
            if warning := truncation_warning(replace(request, messages=request.messages[:-1]), reply.usage):
                self._cut.add(reply.model)
                turn.kit.emit(Notice(warning))
