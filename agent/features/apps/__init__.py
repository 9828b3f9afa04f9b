"""Gives a client what it needs to show the user interfaces of MCP Apps servers."""

from functools import partial

from ....tools.base import JsonObject
from ...core.feature import Feature, Part, SessionContext
from ...core.options import AppSupport
from ...sessions.methods import Host


def setup(context: SessionContext) -> list[Part]:
    def hooks() -> list[Part]:
        from .calls import AppCalls, run_app_call

        calls = AppCalls(partial(run_app_call, context))
        context.resources.push_async_callback(calls.close)
        return [calls]

    context.parts.defer(hooks, "AppCalls")
    return []


def note_support(host: Host, offered: JsonObject) -> JsonObject:
    """Servers are told of apps only if the client shows them, since a server may leave work to the user in its app."""
    match offered:
        case {"_meta": {"galley": {"apps": True}}}:
            host.state(AppSupport).is_declared = True
        case _:
            host.state(AppSupport).is_declared = False
    return {}


METHODS = {
    "apps/list": ".methods:list_apps",
    "apps/read": ".methods:read",
    "apps/call": ".methods:call",
    "apps/resources/read": ".methods:read_resource",
}
FEATURE = Feature(setup, METHODS, capabilities=":note_support")
