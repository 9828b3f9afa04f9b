"""The handlers of ACP's methods. Each version has a table, `METHODS`, which adds to `SHARED_METHODS`.

A handler is `async def name(client: Client, request: SomeModel) -> Message`. The type of `request` checks the
parameters. In a table, a handler may also be written as "module:function", and is then imported at its first call.
"""

from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any, cast

from .. import Message
from ..client import Client
from . import auth, lifecycle, prompt, providers

Handlers = Mapping[str, Callable[[Client, Any], Awaitable[Message]] | str]

SHARED_METHODS: Handlers = {
    "session/new": lifecycle.new,
    "session/fork": lifecycle.fork,
    "session/list": lifecycle.list_sessions,
    "session/status": lifecycle.status,
    "session/set_title": lifecycle.set_title,
    "session/archive": lifecycle.archive,
    "session/unarchive": lifecycle.unarchive,
    "session/delete": lifecycle.delete,
    "session/set_config_option": prompt.set_option,
    "session/cancel": prompt.cancel,
    "_session/steering": prompt.steer,
    "auth/status": auth.status,
    "providers/list": providers.list_providers,
    "providers/set": providers.set_provider,
    "providers/disable": providers.disable,
}


def agent_info() -> Message:
    return {"name": "galley", "title": "Galley", "version": version("galley-acp")}


def feature_capabilities(client: Client, offered: object) -> Message:
    """What the features add to the agent's capabilities. `offered` is the client's capabilities, as it sent them."""
    given = cast(Message, offered) if isinstance(offered, dict) else {}
    functions = (resolve_name(it.capabilities) for it in client.wiring.features if it.capabilities)
    return {name: value for function in functions for name, value in function(client, given).items()}


def session_capabilities(*more: str) -> Message:
    """The optional session methods and parameters that both versions advertise, after the given ones."""
    names = (*more, "delete", "fork", "archive", "status", "title", "additionalDirectories")
    return {**{name: {} for name in names}, "systemPrompt": {"mode": {"override": {}}}}
