"""Turns the settings of an MCP server into the address that a session connects to."""

import os
from collections.abc import Mapping
from pathlib import Path

from ....tools.base import JsonObject
from ....tools.mcp.address import Address
from ....tools.secrets import Secrets
from ...base.errors import UsageError
from ...config.credentials import Keys
from ...config.mcp_server import checked_settings, oauth_of
from ...config.sign_in.mcp_tokens import ServerTokens


def address_of(
    name: str, config: JsonObject, environment: Mapping[str, str] | None, cwd: Path, keys: Keys, secrets: Secrets
) -> Address | str:
    """Returns the server's address, or an error message if its settings are invalid."""
    try:
        server = checked_settings(name, config, environment, secrets)
    except UsageError as error:
        return f"Its settings are wrong: {error}"
    oauth = oauth_of(name, server, ServerTokens(keys, server.url)) if server.url else None
    # Windows takes Path and PATH for one variable, which Python has in upper case.
    env = secrets.environment() | {it.upper() if os.name == "nt" else it: value for it, value in server.env.items()}
    # Some servers work in the roots in place of the folders in their arguments, which the user has chosen for them.
    names_folder = any(os.path.isdir(cwd / os.path.expanduser(it)) for it in server.args if it)
    roots = not names_folder if server.roots is None else server.roots
    return Address(cwd, server.command, server.args, env, server.url, server.headers, server.transport, oauth, roots)
