"""ACP version 1: its method names, its `initialize`, and its wire forms."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from acp import schema
from pydantic import Field

from ....tools.workspace.base import Workspace
from ...base import events
from ...base.cards import Card
from ...permissions.verdict import MODES
from ...sessions.session import Session
from .. import Message, extensions
from ..client import Client
from ..content import block_of, output_content, turn_ending
from ..forms import Notify, Request, WireForms, notice_as_text, plan_entries, timestamp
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
from .buffers import Buffers
from .cards import OpenCards, tool_call
from .terminals import Terminals

COMPACTED = "The earlier conversation was summarised, to make room in the model's context."


class InitializeRequest(schema.InitializeRequest):
    offered: object = Field(None, validation_alias="clientCapabilities")  # With the fields that the SDK would drop.


async def initialize(client: Client, request: InitializeRequest) -> Message:
    capabilities = client.capabilities = request.client_capabilities or schema.ClientCapabilities()
    logins = auth.login_methods(client, request.client_info, _terminal_login(capabilities))
    return {
        "protocolVersion": 1,
        "agentInfo": agent_info(),
        "agentCapabilities": {
            "promptCapabilities": {"image": True, "audio": True, "embeddedContext": True},
            "loadSession": True,
            "sessionCapabilities": session_capabilities("list", "resume", "close"),
            "mcpCapabilities": {"http": True, "sse": True},
            "auth": {"logout": {}, "status": {}},
            "providers": {},
            **feature_capabilities(client, request.offered),
            "_meta": extensions.advertise(client.wiring),
        },
        "authMethods": [{"id": method_id, **method} for method_id, method in logins.items()],
        "_meta": {"steering": {"supported": True}},
    }


def _terminal_login(capabilities: schema.ClientCapabilities) -> Message:
    """How to log in from a terminal, in each of the two forms that the client knows."""
    forms: Message = dict(auth.TERMINAL_LOGIN) if capabilities.auth and capabilities.auth.terminal else {}
    if (capabilities.field_meta or {}).get("terminal-auth"):  # This older form needs a whole command and environment.
        command = {
            "label": "Log in to Galley",
            "command": sys.executable,
            "args": ["-P", "-m", "galley.agent.cli.main", "login"],  # -P keeps the project's modules off the path.
            "env": {name: os.environ[name] for name in ("GALLEY_HOME", "GALLEY_MODEL") if name in os.environ},
        }
        forms["_meta"] = {"terminal-auth": command}
    return forms


METHODS: Handlers = {
    **SHARED_METHODS,
    "initialize": initialize,
    "authenticate": auth.log_in,
    "logout": auth.log_out,
    "session/prompt": prompt.run_turn,
    "session/load": lifecycle.load,
    "session/resume": lifecycle.resume,
    "session/close": lifecycle.close,
    "session/set_mode": prompt.set_mode,
    "session/set_model": prompt.set_model,
}


class Forms(WireForms):
    echoes_prompts = False
    option_id_key, group_id_key = "id", "group"

    def __init__(self, session: Session, capabilities: schema.ClientCapabilities) -> None:
        super().__init__(session, capabilities)
        self._can_show = capabilities.session or schema.ClientSessionCapabilities()
        self._cards = OpenCards(capabilities, session.roots[0])
        self._mode = session.choices.mode

    def opened(self) -> Message:
        """`modes` and `models` repeat the config options. ACP has dropped `models`, but old JetBrains IDEs need it."""
        now = self.session.choices
        modes = [{"id": mode, "name": mode.capitalize(), "description": text} for mode, text in MODES.items()]
        reply = self.config_options() | {"modes": {"currentModeId": now.mode, "availableModes": modes}}
        if now.model:
            models = [{"modelId": model, "name": model} for model in self.session.models()]
            reply["models"] = {"currentModelId": now.model, "availableModels": models}
        return reply

    def permission_subject(self, card: Card, reason: str) -> Message:
        call = tool_call(card)
        call["content"] += output_content(reason, is_prose=True)
        return {"toolCall": call}

    def wrap_workspace(self, workspace: Workspace, request: Request, notify: Notify) -> Workspace:
        files, options = self.capabilities.fs, self.session.options
        if files and (files.read_text_file or files.write_text_file):
            roots = [Path(root) for root in (options.cwd, *options.more_roots)]
            workspace = Buffers(workspace, request, roots, bool(files.read_text_file), bool(files.write_text_file))
        if self.capabilities.terminal and self.session.settings.editor.terminal:
            keys = os.environ.keys() - self.session.secrets.environment().keys()
            embed = self._cards.embed_terminal
            workspace = Terminals(workspace, request, lambda call, terminal: notify(embed(call, terminal)), keys)
        return workspace

    def updates(self, event: events.Event) -> Iterator[Message]:
        match event:
            case events.Prompted(message_id, message):
                for part in message.content:
                    yield {"sessionUpdate": "user_message_chunk", "messageId": message_id, "content": block_of(part)}
            case (Card() as card) | events.EarlyCard(card):
                yield from map(self._cards.keep_terminal, self._cards.show(card))
            case events.CallOutput(call_id, text):
                yield self._cards.keep_terminal(self._cards.add_output(call_id, text))
            case events.CommandsChanged():
                commands: list[Message] = []
                for command in self.session.commands:
                    hint = {"input": {"hint": command.hint}} if command.hint else {}
                    commands.append({"name": command.name, "description": command.description, **hint})
                yield {"sessionUpdate": "available_commands_update", "availableCommands": commands}
            case events.CurrentChoices(mode) if mode != self._mode:
                self._mode = mode
                yield {"sessionUpdate": "current_mode_update", "currentModeId": mode}
                yield from super().updates(event)
            case events.Checklist():
                yield {"sessionUpdate": "plan", "entries": plan_entries(event)}
            case events.TurnEnded(report=report):  # The client that sent the prompt is told by its reply instead.
                ending = {"stopReason": turn_ending(report)["stopReason"]}
                ending |= {"error": str(report.outcome.error)} if report.outcome.error else {}
                yield {"sessionUpdate": "session_info_update", "updatedAt": timestamp(), "_meta": {"galley": ending}}
            case events.Notice(text) if self._can_show.notices is None:
                yield notice_as_text(text)
            case events.Compacting(status=status) if self._can_show.compaction is None:
                if status == "completed":
                    yield notice_as_text(COMPACTED)
            case events.Subagent() if self.capabilities.subagents is None:
                pass
            case _:
                yield from super().updates(event)
