"""Lists the MCP servers in the user's config, in a project's files, and in other agents' set-up. It starts none."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base.errors import UsageError
from ...config.edit import stored_config
from ...config.load import project_layer
from ...config.other_agents.mcp_servers import translate_servers
from ...config.other_agents.translation import Table
from ...config.places import config_file
from ...config.project import FOLDER
from ...config.project_setup import ProjectSetup
from .files import current_folder, short_path
from .logins import CredentialHider
from .scan import scan
from .servers import host_or_program

Source = Literal["user", "project", "agent"]
Transport = Literal["stdio", "http", "sse"]


@dataclass(frozen=True)
class AvailableServer:
    name: str
    source: Source
    agent: str | None
    path: str  # The file that has it, or the other agent's folder.
    transport: Transport
    target: str  # The program's name, or the host.
    trusted: bool | None  # Only a project's file needs trust.
    used: bool  # Whether a new session would connect to it.


@dataclass(frozen=True)
class _Place:
    source: Source
    path: Path
    servers: Table
    agent: str | None = None
    trusted: bool | None = None


def available_servers(cwd: Path | None, data: Path) -> tuple[list[AvailableServer], list[str]]:
    """Returns the servers, and a sentence for each unusable file or server. Without a `cwd`, no project is read."""
    problems: list[str] = []
    user = _Place("user", config_file(), stored_config().get("mcp_servers", {}))
    places = [*(_with_project(user, cwd, data, problems) if cwd else [user])]
    for found in scan(None, cwd or current_folder()):
        for_project = translate_servers(found.project_servers if cwd else {})
        servers = found.servers | for_project.layer.get("mcp_servers", {})
        places.append(_Place("agent", found.folder, servers, found.agent))
        problems += [*found.errors, *_left_out_servers(found.folder, found.left_out + for_project.left_out)]

    hide = CredentialHider(server for place in places for server in place.servers.values()).hide
    listed: list[AvailableServer] = []
    taken: set[str] = set()
    for place in places:
        names = place.servers.keys() - taken if place.source == "user" or place.trusted else set[str]()
        taken |= names
        for name, server in place.servers.items():
            transport = server.get("transport", "http") if server.get("url") else "stdio"
            path, target = short_path(place.path), hide(host_or_program(server))
            listed.append(
                AvailableServer(
                    hide(name), place.source, place.agent, path, transport, target, place.trusted, name in names
                )
            )
    return listed, [*map(hide, problems)]


def _with_project(user: _Place, cwd: Path, data: Path, problems: list[str]) -> Iterator[_Place]:
    """Of two places with a server of one name, a session takes the one that comes first here."""
    setup = ProjectSetup.find(cwd)
    problems += setup.problems
    try:
        if servers := project_layer(setup.project).get("mcp_servers"):
            path = setup.project.root / FOLDER / "config.toml"
            yield _Place("project", path, servers, trusted=setup.project.is_trusted(data))
    except UsageError as error:
        problems.append(str(error))
    yield user
    for file in reversed(setup.others):
        problems += _left_out_servers(file.path, file.translation.left_out)
        if servers := file.grants.get("mcp_servers"):
            yield _Place("project", file.path, servers, trusted=bool(file.trusting(data)))


def _left_out_servers(path: Path, left_out: list[str]) -> list[str]:
    """`left_out` also has sentences about rules, hooks and single settings."""
    return [f"{short_path(path)}: {it}" for it in left_out if it.startswith("The MCP server ") and "is left out." in it]
