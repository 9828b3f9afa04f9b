"""A tool call on its way from the model's reply to its one result, shown as a card all along."""

from base64 import b64encode
from dataclasses import replace

from ..providers.messages import Media, Text, ToolCall, ToolMessage
from ..tools.base import ToolResult
from ..tools.output import Output, truncate_result
from .cards import CallSummary, Card, first_card
from .events import CallOutput
from .log.entries import Result
from .log.replay import last_card
from .turn import Kit


class OpenCall:
    def __init__(self, kit: Kit, call: ToolCall) -> None:
        self.tool = kit.tools.get(call.name)
        self.card = first_card(
            call, CallSummary(call.name or "(no name)", self.tool.spec.kind if self.tool else "other")
        )
        self._kit = kit
        self._shown = False
        self._spill = kit.log.journal.scratch / f"{call.id}.txt"
        self.output = Output(self._spill, lambda text: kit.emit(CallOutput(call.id, text)), kit.secrets)

    def show(self, card: Card) -> None:
        self.card, self._shown = card, True
        self._kit.emit(card)

    def finish(self, result: ToolResult) -> None:
        if not self._shown:
            self.show(self.card)
        self.output.close()
        text = Text(truncate_result(self._kit.secrets.hide(result.text), self._spill.with_suffix(".result.txt")))
        images = (Media(image.media_type, b64encode(image.data).decode()) for image in result.images)
        face = replace(self.card.face, diffs=()) if result.is_error else self.card.face
        entry = Result(ToolMessage(self.card.id, (text, *images), result.is_error), face, result.exit_code)
        self._kit.log.append(entry)
        self.show(last_card(self.card, entry))
