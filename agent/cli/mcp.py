import asyncio
import os
import re
import shlex
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

from cyclopts import App, Parameter

from ..base.errors import UsageError, suggest
from ..base.text import escape_controls
from ..config.credentials import Keys
from ..config.edit import edit_config
from ..config.load import Layer, SessionConfig, load_settings, validate_layer
from ..config.mcp_server import checked_settings, oauth_of
from ..config.models import Models
from ..config.places import config_file, data_folder
from ..config.settings import McpServer, redact_text
from ..config.sign_in.mcp_tokens import ServerTokens
from ..diagnostics import keep_out_of_log
from .flags import absolute_folder
from .terminal.streams import print_err, print_out

mcp = App("mcp")
URL = re.compile(r"https?://", re.IGNORECASE)


@mcp.command
def add(
    name: str,
    /,
    *command: str,
    url: str | None = None,
    env: Annotated[list[str] | None, Parameter(alias="-e")] = None,
    header: Annotated[list[str] | None, Parameter(alias="-H")] = None,
    transport: Literal["http", "sse"] | None = None,
    client_id: str | None = None,
    callback_port: int | None = None,
) -> None:
    """Add a server to your config: either `add NAME -- COMMAND…` or `add NAME --url URL`.

    Args:
        name: Your name for the server. The names of its tools start with it.
        command: The program to start and its arguments, after `--`.
        url: The address of a remote server.
        env: A variable for the program, as KEY=VALUE. Repeat the flag for more.
        header: A header for a remote server, as "Name: value". Repeat the flag for more.
        transport: How to talk to a remote server. By default, http.
        client_id: The id of an OAuth client that you have registered, for a server that does not register Galley.
        callback_port: The port in the redirect address of that client.
    """
    if not (name.strip() and name.isprintable()) or URL.match(name):
        raise UsageError("Give a name for the server first, as in: galley mcp add docs --url https://example.com/mcp")
    if not url and len(command) == 1 and URL.match(command[0]):
        url, command = command[0], ()
    if bool(command) == bool(url):
        raise UsageError("Give either a command after --, or --url.")
    if command and (header or transport or client_id or callback_port):
        raise UsageError("Only a server with a --url takes --header, --transport, --client-id and --callback-port.")
    if command and " " in command[0] and not _is_path(command[0]):
        raise UsageError(
            "Give the program and each of its arguments as words of their own, with no quotes around them."
        )
    given = {
        "command": command[0] if command else None,
        "args": list(command[1:]) or None,
        "env": _pairs(env, "=", "--env KEY=VALUE"),
        "url": url,
        "headers": _pairs(header, ":", '--header "Name: value"'),
        "transport": transport,
        "oauth": {"client_id": client_id, "callback_port": callback_port} if client_id or callback_port else None,
    }
    server = validate_layer("", {"mcp_servers": {name: given}})["mcp_servers"][name]

    def check_is_new(_: Layer) -> None:
        """This runs under the lock of the file, which is still unchanged."""
        if name in load_settings({}).mcp_servers:
            raise UsageError(f'There is already an MCP server "{name}". Remove it first, or use another name.')

    edit_config(["mcp_servers", name], server, check_is_new)
    print_out(f"Added {name} to {config_file()}.")
    if url:
        print_err(f"If it needs a sign-in, run: galley mcp login {shlex.quote(name)}")


def _is_path(command: str) -> bool:
    return bool(re.match(r"\S*[/\\]", command)) or os.path.exists(command)  # noqa: PTH110


@mcp.command(name="list")
def list_(*, all_: Annotated[bool, Parameter(name="--all")] = False) -> None:
    """List the servers of this folder's sessions, and other servers that you have signed in to. It starts none.

    Args:
        all_: List every server that can be found instead, also in untrusted files and in other agents' set-up.
    """
    if all_:
        _list_available()
        return
    servers = _Servers.load()
    own, records = load_settings({}).mcp_servers, dict(servers.keys.stored().mcp_servers)
    rows: list[tuple[str, str, str, bool]] = []
    for name, server in servers.configured.items():
        record = records.pop(servers.url_of(name) or "", None)
        source = "your config" if own.get(name) == server else "this project"
        rows.append((name, server.url or server.command or "", source, bool(record and record.has_tokens)))
    rows += [(it.name or "-", url, "elsewhere", True) for url, it in records.items() if it.has_tokens]
    width = max((len(name) for name, *_ in rows), default=0)
    for name, where, source, is_signed_in in rows:  # The arguments are left out, since one may be a key.
        facts = f"{source}, signed in" if is_signed_in else source
        print_out(f"{name:{width}}  {redact_text(where, servers.keys.secrets)}  ({facts})")
    if not rows:
        print_err("There are no MCP servers. Add one with `galley mcp add`.")


def _list_available() -> None:
    from ..features.import_setup.available import available_servers

    servers, problems = available_servers(absolute_folder(None), data_folder())
    width = max((len(it.name) for it in servers), default=0)
    for it in servers:
        state = "not trusted" if it.trusted is False else "used" if it.used else "not used"
        print_out(escape_controls(f"{it.name:{width}}  {it.target}  ({it.path}, {state})"))
    for problem in problems if servers or problems else ["No MCP server was found. Add one with `galley mcp add`."]:
        print_err(escape_controls(problem))


@mcp.command
def remove(name: str, /) -> None:
    """Remove a server from your config.

    Args:
        name: The server's name.
    """
    if name not in (own := load_settings({}).mcp_servers):
        raise UsageError(f'There is no MCP server "{name}" in {config_file()}. {suggest(name, own) if own else ""}')
    edit_config(["mcp_servers", name], None, lambda _: None)
    print_out(f"Removed {name} from {config_file()}.")
    if any(it.name == name and it.has_tokens for it in Keys().stored().mcp_servers.values()):
        print_err(f"You are still signed in to it. To end that, run: galley mcp logout {shlex.quote(name)}")


@mcp.command
def login(server: str, /, *, file: bool = False) -> None:
    """Sign in to a remote server with OAuth. It prints the address to open, and opens it if there is a browser.

    Args:
        server: The server's name or its URL.
        file: Keep the tokens in a file that only you can read, even if there is a system keyring.
    """
    servers = _Servers.load()
    name, url, settings = servers.find(server)
    tokens = ServerTokens(servers.keys, url, in_file=file)
    if not (oauth := oauth_of(name or url, settings, tokens)):
        raise UsageError("This server's settings have an Authorization header or a user. Remove that to sign in.")
    from ..config.sign_in.mcp import sign_in
    from .terminal.sign_in import TerminalUser

    print_err(f"Signing in to the MCP server at {_host(url)}.")
    asyncio.run(sign_in(url, oauth, TerminalUser(servers.keys.secrets), tokens.record().wanted_scopes))
    if not oauth.needs_browser:
        print_out(f"The settings of {name} work. Each session gets its own token, so none is stored.")
        return
    tokens.set_request(name, [])
    place = "the system keyring" if tokens.record().keyring else servers.keys.path
    print_out(f"You are signed in to {name or _host(url)}. The tokens are in {place}.")
    print_err("In a session that is open, use /mcp reconnect.")


@mcp.command
def logout(server: str, /) -> None:
    """End the sign-in to a remote server: revoke its tokens, and delete them.

    Args:
        server: The server's name or its URL.
    """
    servers = _Servers.load()
    _, url, settings = servers.find(server)
    if not sign_out(servers.keys, url, settings):
        print_out("You are not signed in to that server.")


def sign_out(keys: Keys, url: str, settings: McpServer | None = None) -> bool:
    """Returns whether there was a sign-in."""
    if not (record := ServerTokens(keys, url).record()).has_tokens:
        keys.forget_server(url)
        return False
    from ..config.sign_in import mcp

    is_revoked = mcp.sign_out(keys, url, settings)
    print_out(f"Signed out of the MCP server {record.name or _host(url)}.")
    if not is_revoked:
        print_err("The server did not revoke the tokens. To be sure that they end, do so in your account there.")
    return True


@dataclass(frozen=True)
class _Servers:
    """The servers that a session in the current folder gets from the config files."""

    configured: dict[str, McpServer]
    keys: Keys
    environment: dict[str, str]

    @classmethod
    def load(cls) -> "_Servers":
        config, keys = SessionConfig.load(absolute_folder(None), data_folder(), {}), Keys()
        for warning in config.warnings:
            print_err(warning)
        keep_out_of_log(keys.secrets)
        Models(config.settings, keys.secrets, keys)  # This adds the keys of models to the secrets.
        return cls(config.settings.mcp_servers, keys, keys.secrets.environment())

    def find(self, given: str) -> tuple[str | None, str, McpServer]:
        """Returns the name, URL and settings. An editor's server is known by name once it has asked for a sign-in."""
        asked = {it.name: url for url, it in self.keys.stored().mcp_servers.items() if it.name}
        if given in self.configured:
            server = self._settings(given)
            if not server.url:
                raise UsageError(f"{given} is a program on this computer. Only a server with a url has a sign-in.")
            if asked.get(given, server.url) != server.url:
                print_err(f"Another server, at {_host(asked[given])}, has this name too. For that one, give its URL.")
            return given, server.url, server
        if not (url := given if URL.match(given) else asked.get(given)):
            hint = suggest(given, names) if (names := [*self.configured, *asked]) else ""
            raise UsageError(f'There is no MCP server "{given}" here. Give its URL instead. {hint}'.strip())
        if name := next((name for name in self.configured if self.url_of(name) == url), None):
            return name, url, self._settings(name)
        server = checked_settings("URL", {"url": url}, None, self.keys.secrets)
        return given if given in asked else None, url, server

    def url_of(self, name: str) -> str | None:
        try:
            return self._settings(name).url
        except UsageError:
            return None

    def _settings(self, name: str) -> McpServer:
        return checked_settings(name, self.configured[name].model_dump(), self.environment, self.keys.secrets)


def _pairs(given: list[str] | None, separator: str, form: str) -> dict[str, str] | None:
    pairs = [it.partition(separator) for it in given or ()]
    if not all(re.fullmatch(r"[\w.-]+", name) and found for name, found, _ in pairs):
        raise UsageError(f"Write it as {form}.")  # The error does not quote the argument, because it may be a key.
    return {name: value.strip() for name, _, value in pairs} or None


def _host(url: str) -> str:
    """The rest of a URL may hold a key."""
    return urlsplit(url).netloc.rpartition("@")[2]
