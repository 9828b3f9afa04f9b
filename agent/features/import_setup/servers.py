"""Takes over an MCP server, once a reader has put it in the form that most programs share."""

import json
import os
import re
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import cast
from urllib.parse import urlsplit

from ...base.text import code
from ...config.other_agents.mcp_servers import translate_servers
from ...config.other_agents.translation import Table, items_in
from ...config.settings import VARIABLE
from .files import text_in
from .found import Found, listing
from .logins import KEY_VARIABLES, holds_login, is_login

MAX_SERVERS = 500


def add_server(found: Found, name: str, given: Table, convert: Callable[[str], str] = str) -> bool:
    """Returns whether it was added. `convert` rewrites the variables in one text, or raises a ValueError."""
    label = f"The MCP server {code(name)}"
    if given.get("disabled") is True or given.get("enabled") is False:
        found.left_out.append(f"{label} is turned off there.")
        return False
    tools = given.get("tools")
    shared = {key: it for key, it in given.items() if key not in ("enabled", "tools", "cwd")}
    try:
        if len(found.servers) >= MAX_SERVERS:
            raise ValueError(f"Only {MAX_SERVERS} servers are read.")
        if given.get("cwd") not in (None, "", ".", "./", "${workspaceFolder}"):
            raise ValueError("It starts in a folder of its own, and Galley starts each server in the project.")
        translation = translate_servers({name: {key: _converted(it, convert) for key, it in shared.items()}})
        if server := translation.layer.get("mcp_servers", {}).get(name):
            _remove_logins(found, label, server)
    except ValueError as error:
        found.left_out.append(f"{label} is left out. {error}")
        return False
    found.left_out += translation.left_out
    if server:
        found.servers[name] = server | ({"tools": names_in(tools)} if tools is not None else {})
    return bool(server)


def _converted(value: object, convert: Callable[[str], str]) -> object:
    """A server's texts are at most one level deep."""

    def one(it: object) -> object:
        return convert(it) if isinstance(it, str) else it

    if isinstance(value, dict):
        return {key: one(it) for key, it in cast(Table, value).items()}
    return [*map(one, cast(list[object], value))] if isinstance(value, list) else one(value)


def _remove_logins(found: Found, label: str, server: Table) -> None:
    if holds_login(json.dumps({key: it for key, it in server.items() if key != "env"})):
        raise ValueError("Its arguments, URL or headers hold a model's key, and no login is copied.")
    env: dict[str, str] = server.get("env", {})
    logins = [name for name, value in env.items() if is_login(name, value)]
    for name in logins:
        del env[name]
    used = [name for name, _ in VARIABLE.findall(json.dumps(server)) if name in KEY_VARIABLES]
    if wanted := listing(dict.fromkeys([*logins, *used])):
        found.notes.append(
            f"{label} wants {wanted}. Galley copies no model's key, and passes none on from your environment. "
            "If the server needs one, put it in the server's `env` yourself."
        )


def with_braces(text: str) -> str:
    """For programs that take $NAME as well as ${NAME}."""
    return re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", text, flags=re.ASCII)


def names_in(value: object) -> list[str]:
    return [name for name in map(text_in, items_in(value)) if name]


def describe(server: Table) -> str:
    """The program or the host. Any of the other settings may be a token."""
    where = host_or_program(server)
    private = [key for key in ("args", "env", "headers") if server.get(key)]
    return f"{where}, with its {' and '.join(private)}" if private else where


def host_or_program(server: Table) -> str:
    if url := text_in(server.get("url")):
        return "a URL from your environment" if VARIABLE.search(url) else urlsplit(url).hostname or ""
    # A `command` may be a whole command line by mistake, with variables before the program and arguments after it.
    command: str = server["command"]
    is_path = os.path.isfile(command) or re.fullmatch(r"[A-Za-z]:[\\/][^=:]*?\.exe", command, re.I)  # noqa: PTH113
    first = command if is_path else next((word for word in command.split() if "=" not in word), "")
    return PureWindowsPath(first).name


def with_transport(server: Table) -> Table:
    """For programs that try both transports on a URL. Galley needs to be told, and the URL's end usually says."""
    is_sse = text_in(server.get("url")).partition("?")[0].rstrip("/").endswith("/sse")
    return server | {"type": "sse"} if is_sse and not server.get("type") else server
