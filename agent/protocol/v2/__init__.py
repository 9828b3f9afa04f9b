"""ACP version 2, a preview: its method names, its `initialize`, and its wire forms."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from acp import schema
from pydantic import BaseModel, Field

from ...base import events
from ...base.cards import Card
from ...base.errors import UsageError
from ...sessions.session import Session
from .. import Message, extensions
from ..client import Client
from ..content import block_of, request_error, turn_ending
from ..forms import Outgoing, WireForms, notice_as_text, plan_entries
from ..methods import (
    SHARED_METHODS,
    Handlers,
    agent_info,
    auth,
    feature_capabilities,
    lifecycle,
    prompt,
    session_capabilities,
)
from .cards import OpenCards, tool_call


class _AuthCapabilities(BaseModel):
    terminal: Message | None = None


class _ClientCapabilities(BaseModel):
    auth: _AuthCapabilities | None = None
    elicitation: schema.ElicitationCapabilities | None = None


class InitializeRequest(BaseModel):
    info: schema.Implementation
    capabilities: _ClientCapabilities | None = None
    offered: object = Field(None, validation_alias="capabilities")  # With the fields that only a feature knows.


async def initialize(client: Client, request: InitializeRequest) -> Message:
    capabilities = request.capabilities or _ClientCapabilities()
    client.capabilities = schema.ClientCapabilities(elicitation=capabilities.elicitation)
    has_terminal = capabilities.auth and capabilities.auth.terminal is not None
    logins = auth.login_methods(client, request.info, auth.TERMINAL_LOGIN if has_terminal else {})
    content: Message = {"prompt": {"image": {}, "audio": {}, "embeddedContext": {}}, "mcp": {"stdio": {}, "http": {}}}
    return {
        "protocolVersion": 2,
        "info": agent_info(),
        "capabilities": {
            "session": session_capabilities() | content,
            "auth": {"status": {}},
            "providers": {},
            **feature_capabilities(client, request.offered),
            "_meta": extensions.advertise(client.wiring),
        },
        "authMethods": [{"type": "agent", "methodId": method_id, **method} for method_id, method in logins.items()],
        "_meta": {"steering": {"supported": True}},
    }


METHODS: Handlers = {
    **SHARED_METHODS,
    "initialize": initialize,
    "auth/login": auth.log_in,
    "auth/logout": auth.log_out,
    "session/prompt": prompt.start_turn,
    "session/resume": lifecycle.resume_with_state,
    "session/close": lifecycle.close_and_flush,
}


class Forms(WireForms):
    echoes_prompts = True
    option_id_key, group_id_key = "configId", "groupId"

    def __init__(self, session: Session, capabilities: schema.ClientCapabilities) -> None:
        super().__init__(session, capabilities)
        self._cards = OpenCards()

    @staticmethod
    def check_servers(servers: Sequence[Message]) -> None:
        """Version 2 says that these two faults fail the whole request. Any other fault fails only its server."""
        for name, count in Counter(str(server["name"]) for server in servers if "name" in server).items():
            if count > 1:
                raise UsageError(f'{count} MCP servers are called "{name[:100]}". Give each its own name.')
        for server in servers:
            if isinstance(command := server.get("command"), str) and not os.path.isabs(command):
                raise UsageError(f'The command "{command[:100]}" of an MCP server is relative. Give its absolute path.')

    def opened(self) -> Message:
        return self.config_options() | self._commands()

    def permission_subject(self, card: Card, reason: str) -> Message:
        subject = {"type": "tool_call", "toolCall": tool_call(card)}
        return {"title": card.face.title, "subject": subject} | ({"description": reason} if reason else {})

    def history(self) -> Iterator[Outgoing]:
        yield from super().history()
        yield {"sessionUpdate": "replay_complete"}

    def replayed(self, past: Iterable[events.Event]) -> Iterator[Outgoing]:
        """Each message is emptied first, since the client may still hold it. A replay may not contain a `notice`."""
        begun: set[tuple[str, bool]] = set()
        for event in past:
            if isinstance(event, events.Chunk) and (event.message_id, event.thought) not in begun:
                begun.add((event.message_id, event.thought))
                kind = "agent_thought" if event.thought else "agent_message"
                yield {"sessionUpdate": kind, "messageId": event.message_id, "content": []}
            yield notice_as_text(event.text) if isinstance(event, events.Notice) else event

    def state(self, state: str) -> list[Message]:
        return [{"sessionUpdate": "state_update", "state": state}]

    def updates(self, event: events.Event) -> Iterator[Message]:
        match event:
            case events.Prompted(message_id, message):
                content = [*map(block_of, message.content)]
                yield {"sessionUpdate": "user_message", "messageId": message_id, "content": content}
            case (Card() as card) | events.EarlyCard(card):
                yield from self._cards.show(card)
            case events.CallOutput(call_id, text):
                yield from self._cards.add_output(call_id, text)
            case events.CommandsChanged():
                yield {"sessionUpdate": "available_commands_update", **self._commands()}
            case events.Checklist():
                plan = {"type": "items", "planId": "plan", "entries": plan_entries(event)}
                yield {"sessionUpdate": "plan_update", "plan": plan}
            case events.TurnEnded(report=report):
                failure = {"error": request_error(error).to_error_obj()} if (error := report.outcome.error) else {}
                yield {"sessionUpdate": "state_update", "state": "idle", **turn_ending(report), **failure}
            case _:
                yield from super().updates(event)

    def _commands(self) -> Message:
        commands: list[Message] = []
        for command in self.session.commands:
            hint = {"input": {"type": "text", "hint": command.hint}} if command.hint else {}
            commands.append({"type": "command", "name": command.name, "description": command.description, **hint})
        return {"availableCommands": commands}
