"""Reads a table of MCP servers in the form that Claude Code, Cursor and most other programs share."""

from pydantic import ValidationError

from ...base.text import code, shorten
from ..settings import McpServer, plain_reason
from .translation import Table, Translation, items_in, table_in

TRANSPORTS = {"http": "http", "streamable-http": "http", "streamablehttp": "http", "sse": "sse"}
UNDERSTOOD = {
    *("type", "command", "args", "env", "url", "headers", "disabled", "description", "$comment"),
    *("oauth", "oauth.clientId", "oauth.callbackPort", "oauth.scopes"),
}


def translate_servers(servers: object) -> Translation:
    """`servers` is the value of `mcpServers`. No value is quoted in `left_out`, since any of them may be a key."""
    result = Translation()
    for name, given in table_in(servers).items():
        server, label = table_in(given), f"The MCP server {code(shorten(name))}"
        if server.get("disabled") is True:
            continue
        try:
            McpServer.model_validate(settings := _settings_of(server))
        except ValidationError as error:
            reason = ": ".join([*map(str, error.errors()[0]["loc"][:1]), plain_reason(error)])
            result.left_out.append(f"{label} is left out. {reason.rstrip('.')}.")
            continue
        result.layer.setdefault("mcp_servers", {})[name] = settings
        fields = server | {f"oauth.{key}": value for key, value in table_in(server.get("oauth")).items()}
        if unknown := sorted(key for key in fields.keys() - UNDERSTOOD if fields[key]):
            result.left_out.append(f"{label} is used without its {', '.join(code(shorten(it)) for it in unknown)}.")
    return result


def _settings_of(server: Table) -> Table:
    kind = str(server.get("type") or "http").lower().replace("_", "-")
    transport = TRANSPORTS.get(kind, kind)
    settings = {
        "command": server.get("command"),
        "args": [_as_text(it) for it in items_in(server.get("args"))],
        "env": {name: _as_text(value) for name, value in table_in(server.get("env")).items()},
        "url": server.get("url"),
        "headers": server.get("headers"),
        "transport": transport if server.get("url") and transport != "http" else None,
        "oauth": _oauth_of(table_in(server.get("oauth"))),
    }
    return {key: value for key, value in settings.items() if value}


def _oauth_of(given: Table) -> Table:
    """A client's secret is part of a login, and so is not taken."""
    scopes = " ".join(map(str, items_in(given.get("scopes")))).split()
    settings = {"client_id": given.get("clientId"), "callback_port": given.get("callbackPort"), "scopes": scopes}
    return {key: value for key, value in settings.items() if value}


def _as_text(value: object) -> object:
    """People write a port or a switch without quotes."""
    return str(value).lower() if isinstance(value, int | float) else value
