"""The events whose `session/update` differs from that of version 1."""

from collections.abc import Iterator

from acp import schema

from ...base.cards import Card
from ...base.events import CallOutput, Checklist, CommandsChanged, CurrentChoices, Event, Prompted, TurnEnded
from ...sessions.session import Session
from ..dispatch import request_error
from ..lines import Message
from ..v1 import updates as v1
from ..v1.prompts import block_of, ending
from .cards import Calls
from .options import available_commands, config_options


class Updates(v1.Updates):
    def __init__(self, session: Session, capabilities: schema.ClientCapabilities) -> None:
        super().__init__(session, capabilities)
        self._calls = Calls()

    def of(self, event: Event) -> Iterator[Message]:
        match event:
            case Prompted(message_id, message):
                content = [*map(block_of, message.content)]
                yield {"sessionUpdate": "user_message", "messageId": message_id, "content": content}
            case Card():
                yield from self._calls.show(event)
            case CallOutput(call_id, text):
                yield from self._calls.add_output(call_id, text)
            case CommandsChanged():
                yield {"sessionUpdate": "available_commands_update", **available_commands(self._session)}
            case CurrentChoices():
                yield {"sessionUpdate": "config_option_update", **config_options(self._session)}
            case Checklist():
                plan = {"type": "items", "planId": "plan", "entries": v1.plan_entries(event)}
                yield {"sessionUpdate": "plan_update", "plan": plan}
            case TurnEnded(report=report):
                error = report.outcome.error
                failure = {"error": request_error(error).to_error_obj()} if error else {}
                yield {"sessionUpdate": "state_update", "state": "idle", **ending(report), **failure}
            case _:
                yield from super().of(event)
