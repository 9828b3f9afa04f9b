"""A call from its start to its one result. The user sees it as a card all along."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import dataclass, replace
from typing import Any, Literal

from ...providers.messages import Media, Text, ToolMessage
from ...tools.base import App, JsonObject, ToolError, ToolResult
from ...tools.mcp.apps import for_client
from ...tools.output import Output, truncate_result
from ...tools.secrets import Secrets
from ..base.cards import Card
from ..base.events import CallOutput, Listener
from ..log.entries import OwnCall, Result
from ..log.log import Log

MAX_APP_RESULT_BYTES = 1 << 20  # A card is stored, and is sent again at each load.

StoredAs = Literal["result", "own_call", "nothing"]
"""How the log keeps a call. Only a call that the model made may be a "result", since the model is sent those."""


@dataclass(frozen=True)
class Calls:
    """Opens the cards of tool calls, and of what Galley does by itself, such as running a check."""

    log: Log
    emit: Listener
    secrets: Secrets

    def open(self, card: Card, stored_as: StoredAs) -> OpenCall:
        return OpenCall(self, card, stored_as)


class OpenCall:
    def __init__(self, calls: Calls, card: Card, stored_as: StoredAs) -> None:
        self.card = card
        self.has_started = False  # The card cannot tell: it is pending again while a running call asks for more.
        self.stored_as = stored_as
        self._calls, self._is_shown = calls, False
        self._spill = calls.log.journal.scratch / f"{card.id}.txt"
        self.output = Output(self._spill, lambda text: calls.emit(CallOutput(card.id, text)), calls.secrets)

    def show(self, **changes: Any) -> None:
        """Send the card to the front ends, with these fields changed."""
        self.card, self._is_shown = replace(self.card, **changes), True
        self._calls.emit(self.card)

    def finish(self, result: ToolResult) -> None:
        """Store the result and show it, with keys hidden and with its middle left out if it is very long."""
        if not self._is_shown:
            self.show()
        self.output.close()
        text = self._calls.secrets.hide(result.text)
        text = text if result.is_whole else truncate_result(text, self._spill.with_suffix(".result.txt"))
        summary = replace(self.card.face, diffs=()) if result.is_error else self.card.face
        if summary.app and result.sent:
            summary = replace(summary, app=_with_result(summary.app, result.sent, self._calls.secrets))
        status = "failed" if result.is_error else "completed"
        self.card = replace(self.card, face=summary, status=status, output=text, exit_code=result.exit_code)
        if self.stored_as == "result":
            message = ToolMessage(self.card.id, (Text(text), *media_of(result)), result.is_error)
            self._calls.log.append(Result(message, summary, result.exit_code))
        elif self.stored_as == "own_call":
            self._calls.log.append(OwnCall(self.card))
        self._calls.emit(self.card)


def _with_result(app: App, sent: JsonObject, secrets: Secrets) -> App:
    try:
        return replace(app, result=for_client(sent, secrets, MAX_APP_RESULT_BYTES))
    except ToolError as error:
        return replace(app, problem=str(error))


def media_of(result: ToolResult) -> list[Media]:
    return [Media(image.media_type, b64encode(image.data).decode()) for image in result.images]
