"""galley setup"""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any, Literal, cast

import platformdirs

from ...tools.workspace import disk
from ..base.errors import UsageError
from . import jsonc
from .terminal.streams import answer, tell

Editor = Literal["zed", "jetbrains"]

SERVERS, NAME = "agent_servers", "Galley"


def setup(editor: Editor, /, *, write: bool = False) -> None:
    """Print the entry that lets an editor start Galley.

    Args:
        editor: The editor.
        write: Merge the entry into the editor's settings. Your comments and other settings stay as they are.
    """
    path = _settings_file(editor)
    entry: dict[str, Any] = {"type": "custom"} if editor == "zed" else {}
    entry |= {"command": _command(), "args": ["acp"], "env": {}}
    if not write:
        answer(json.dumps({SERVERS: {NAME: entry}}, indent=2))
        tell(f"Add this to {path}, or run `galley setup {editor} --write`.")
    elif _merge_into(path, entry):
        answer(f"Galley is now in {path}. Choose it as the agent of a new chat.")
    else:
        answer(f"Galley is already in {path}.")


def _settings_file(editor: Editor) -> Path:
    if editor == "jetbrains":
        return Path.home() / ".jetbrains/acp.json"
    if sys.platform == "darwin":
        return Path.home() / ".config/zed/settings.json"
    name = "Zed" if sys.platform == "win32" else "zed"
    return platformdirs.user_config_path(name, appauthor=False, roaming=True) / "settings.json"


def _command() -> str:
    """Links are not followed, since an installer's link outlasts an upgrade."""
    if not (command := shutil.which(sys.argv[0]) or shutil.which("galley", path=sysconfig.get_path("scripts"))):
        raise UsageError("The galley command is not installed. Install the package galley-acp, and run this again.")
    return str(Path(command).absolute())


def _merge_into(path: Path, entry: dict[str, Any]) -> bool:
    """Whether anything had to change."""
    target = Path(os.path.realpath(path))  # A link, as dotfile managers make them, stays a link.
    old = disk.read(target) if target.exists() else None
    try:
        text = old.data.decode() if old else ""
        merged = _merged(text, entry)
    except (ValueError, RecursionError) as error:
        problem = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise UsageError(
            f"{path} is left as it is: {problem}. Mend that, or leave out --write and add the entry yourself."
        ) from None
    if merged != text:
        disk.write(target, merged.encode(), old.version if old else None)
    return merged != text


def _merged(text: str, entry: dict[str, Any]) -> str:
    settings = _object(jsonc.parse(text), "its content")
    servers = _object(settings.get(SERVERS, {}), SERVERS)
    if NAME not in servers:
        return jsonc.with_value(text, (SERVERS, NAME), entry)
    present = _object(servers[NAME], f"{SERVERS}.{NAME}")
    if not isinstance(given := present.get("args", []), list):
        raise ValueError(f"{SERVERS}.{NAME}.args is not a list")
    arguments = cast(list[object], given)
    # What comes before "acp" was meant for another command, such as uvx.
    further = arguments[arguments.index("acp") + 1 :] if "acp" in arguments else arguments
    for name, value in (entry | {"args": ["acp", *further]}).items():
        if name != "env":
            text = jsonc.with_value(text, (SERVERS, NAME, name), value)
    return text


def _object(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} is not an object")
    return cast(dict[str, Any], value)
