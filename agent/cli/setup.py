import json
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any, Literal, cast

import platformdirs

from ...system.search_path import programs_named
from ...tools.syncing import sync
from ...tools.workspace import disk
from ..base.errors import UsageError
from ..config import jsonc
from ..protocol.transports.address import TOKEN, Address
from .acp import ServerUrl
from .terminal.streams import print_err, print_out

Editor = Literal["zed", "jetbrains"]

SERVERS, NAME = "agent_servers", "Galley"
HAS_TOKEN = f"The entry holds the token, so keep the file private. Start the server with the same {TOKEN} each time."
NEEDS_TOKEN = f"The URL has no token, so set {TOKEN} for the editor, or in the entry's env."


def setup(editor: Editor, /, *, connect: ServerUrl = None, write: bool = False) -> None:
    """Print the entry that lets an editor start Galley, or add it to the editor's settings.

    Args:
        editor: The editor to add Galley to.
        connect: Have the editor use the `galley serve` at this URL. A token in it is put in the entry's `env`.
        write: Merge the entry into the editor's settings. Your comments and other settings stay as they are.
    """
    path = _settings_file(editor)
    entry: dict[str, Any] = {"type": "custom"} if editor == "zed" else {}
    entry |= {"command": _command(), "args": ["acp"], "env": {}}
    if connect is not None:
        address = Address.parse(connect)
        entry["args"] += ["--connect", address.url]
        entry["env"] = {TOKEN: address.given_token} if address.given_token else {}
        print_err(HAS_TOKEN if address.given_token else NEEDS_TOKEN)
    if not write:
        print_out(json.dumps({SERVERS: {NAME: entry}}, indent=2))
        print_err(f"Add this to {path}, or run this command again with --write.")
    elif _merge_into(path, entry):
        print_out(f"Galley is now in {path}. Choose it as the agent of a new chat.")
    else:
        print_out(f"Galley is already in {path}.")


def _settings_file(editor: Editor) -> Path:
    if editor == "jetbrains":
        return Path.home() / ".jetbrains/acp.json"
    if sys.platform == "darwin":
        return Path.home() / ".config/zed/settings.json"
    name = "Zed" if sys.platform == "win32" else "zed"
    return platformdirs.user_config_path(name, appauthor=False, roaming=True) / "settings.json"


def _command() -> str:
    """The path of `galley`. A link is not resolved, because an upgrade keeps the link but may move its target."""
    started = Path(sys.argv[0]).absolute()
    found = (
        *programs_named(started.name, [started.parent]),
        *programs_named("galley", [sysconfig.get_path("scripts")]),
    )
    if not found:
        raise UsageError("The galley command is not installed. Install the package galley-acp, and run this again.")
    return found[0]


def _merge_into(path: Path, entry: dict[str, Any]) -> bool:
    """Add the entry to the settings file, or update it there. Returns whether the file changed."""
    target = Path(os.path.realpath(path))  # Writing to the target keeps a dotfile manager's link intact.
    old = disk.read(target) if target.exists() else None
    try:
        text = old.data.decode() if old else ""
        merged = _with_entry(text, entry)
    except (ValueError, RecursionError) as error:
        problem = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        advice = "Fix that, or leave out --write and add the entry yourself."
        raise UsageError(f"Cannot change {path}: {problem}. {advice}") from None
    if merged != text:
        disk.write(target, merged.encode(), old.version if old else None)
        sync(target.parent)
    return merged != text


def _with_entry(text: str, entry: dict[str, Any]) -> str:
    settings = _require_object(jsonc.parse(text), "its content")
    servers = _require_object(settings.get(SERVERS, {}), SERVERS)
    if NAME not in servers:
        return jsonc.with_value(text, (SERVERS, NAME), entry)
    old_entry = _require_object(servers[NAME], f"{SERVERS}.{NAME}")
    if not isinstance(given := old_entry.get("args", []), list):
        raise ValueError(f"{SERVERS}.{NAME}.args is not a list")
    arguments = cast(list[object], given)
    # The user's flags after "acp" are kept. Arguments before it were meant for another command, such as uvx.
    user_flags = arguments[arguments.index("acp") + 1 :] if "acp" in arguments else arguments
    # A relay takes none of them, so they are replaced when the entry begins or stops being one.
    is_relay = any(str(it).startswith("--connect") for it in (*user_flags, *entry["args"]))
    changes: dict[str, Any] = entry | ({} if is_relay else {"args": ["acp", *user_flags]})
    variables: dict[str, str] = changes.pop("env")
    for name, value in changes.items():
        text = jsonc.with_value(text, (SERVERS, NAME, name), value)
    if variables:
        _require_object(old_entry.get("env", {}), f"{SERVERS}.{NAME}.env")
    for name, value in variables.items():
        text = jsonc.with_value(text, (SERVERS, NAME, "env", name), value)
    return text


def _require_object(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} is not an object")
    return cast(dict[str, Any], value)
