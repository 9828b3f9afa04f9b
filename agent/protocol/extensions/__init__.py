"""Galley's own methods, which start with `_galley/`: those in this package, and those that features declare."""

from importlib.util import resolve_name

from ...wiring import Wiring
from .. import Message
from ..content import EXTENSION_PREFIX

METHODS = {  # As in `Feature.methods`, a handler is imported at its first call, so that it does not slow the start.
    "capabilities/list": ".capabilities:list_capabilities",
    "session/info": ".session:info",
    "session/export": ".session:export",
    "session/import": "...sessions.importing:import_document",
    "session/history/load": ".history:load",
    "session/project/update": ".session:set_project",
    "session/conversation/truncate": ".session:truncate",
    "session/system-prompt/set": ".session:set_system_prompt",
    "session/working-dir/update": ".session:move",
    "slash-commands/list": ".session:list_commands",
    "tools/list": ".session:list_tools",
    "tools/call": ".session:call",
    "tools/permissions/set": ".session:set_permission",
    "config/read": ".config:read",
    "config/read-all": ".config:read_all",
    "config/upsert": ".config:upsert",
    "config/remove": ".config:remove",
    "providers/supported-models/list": ".config:list_models",
    "diagnostics/get": ".config:diagnose",
}


def handlers(wiring: Wiring) -> dict[str, str]:
    """For each extension method, its handler as "module:function"."""
    own = {name: resolve_name(target, __name__) for name, target in METHODS.items()}
    of_features = {name: target for feature in wiring.features for name, target in feature.methods.items()}
    unprefixed = {name: target for feature in wiring.features for name, target in feature.unprefixed_methods.items()}
    return {EXTENSION_PREFIX + name: target for name, target in (own | of_features).items()} | unprefixed


def advertise(wiring: Wiring) -> Message:
    """The `_meta` of the agent's capabilities, which tells a client of the extension methods."""
    return {"galley": {"methods": [name for name in handlers(wiring) if name.startswith(EXTENSION_PREFIX)]}}
