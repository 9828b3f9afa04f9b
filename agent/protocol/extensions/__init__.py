"""Galley's own methods, which start with `_galley/`: those in this package, and those that features declare."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import get_type_hints

from acp import schema
from pydantic import ConfigDict

from ....tools.workspace.base import Version
from ...config.models import Models
from ...sessions.methods import Params
from ...sessions.session import Session
from ...wiring import Wiring
from ..dispatch import Dispatcher
from ..lines import Message
from ..v1.client import Client

PREFIX = "_galley/"
METHODS = {
    "session/info": ".session:info",
    "session/export": ".session:export",
    "session/import": ".session:import_",
    "session/conversation/truncate": ".session:truncate",
    "session/system-prompt/set": ".session:set_system_prompt",
    "session/working-dir/update": ".session:move",
    "slash-commands/list": ".session:list_commands",
    "tools/list": ".tools:list_tools",
    "tools/call": ".tools:call",
    "tools/permissions/set": ".tools:set_permission",
    "config/read": ".config:read",
    "config/read-all": ".config:read_all",
    "config/upsert": ".config:upsert",
    "config/remove": ".config:remove",
    "providers/supported-models/list": ".config:list_models",
    "diagnostics/get": ".config:diagnose",
}
"""These are written as in `Feature.methods`."""


def handlers(wiring: Wiring) -> dict[str, str]:
    """For each extension method, its handler as "module:function"."""
    own = {name: __name__ + target for name, target in METHODS.items()}
    of_features = {name: target for feature in wiring.features for name, target in feature.methods.items()}
    return {PREFIX + name: target for name, target in (own | of_features).items()}


class _Unchecked(Params):
    model_config = ConfigDict(extra="allow")


class Extensions:
    """Serves the extension methods on one connection, and is the `Host` that their handlers are given."""

    def __init__(self, wiring: Wiring, models: Callable[[], Models], client: Client) -> None:
        self.wiring = wiring
        self.models = models
        self.client = client
        self.manager = client.manager
        self.seen: dict[Path, Version] = {}  # The versions of the files that this client's tool calls have seen.
        self._handlers = handlers(wiring)

    def serve(self, dispatcher: Dispatcher) -> None:
        for method in self._handlers:
            dispatcher.route(method, _Unchecked, partial(self._first_call, dispatcher, method))

    def greet(self, request: schema.InitializeRequest, reply: Message) -> None:
        reply["agentCapabilities"].setdefault("_meta", {}).setdefault("galley", {})["methods"] = list(self._handlers)

    async def session(self, session_id: str) -> Session:
        return (await self.client.link(session_id)).session

    async def _first_call(self, dispatcher: Dispatcher, method: str, params: _Unchecked) -> Message:
        """Import the handler only now, so that it costs nothing at the start, and send later calls straight to it."""
        handler = resolve_name(self._handlers[method])
        dispatcher.route(method, get_type_hints(handler)["request"], partial(handler, self))
        return await dispatcher(method, params.model_extra, False) or {}
