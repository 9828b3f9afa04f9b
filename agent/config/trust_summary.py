"""Says in full what trusting a project would turn on."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..base.text import escape_controls
from ..permissions.shell.named_paths import NamedPaths
from ..permissions.wording import in_words
from .load import Layer, project_layer
from .project import FOLDER
from .project_setup import ProjectSetup
from .settings import McpServer, UserHook
from .written_keys import hide_written_keys


def summary(setup: ProjectSetup) -> str:
    """Plain text, with a section for each file. Raises a UsageError if .galley's config is not valid."""
    sections: list[tuple[Path, list[str]]] = []
    if (project := setup.project).files:
        own = project.root / FOLDER
        settings = _settings(project_layer(project), project.root, [own / name for name in project.files])
        sections.append((own, [f"Has the files: {', '.join(sorted(project.files))}", *settings]))
    for file in setup.others:
        count = len(file.rules.deny) + len(file.rules.ask)
        holding = [f"Its deny and ask rules hold without trust: {count}."] if count else []
        lines = [*_settings(file.grants, file.folder, file.covered_scripts), *holding, *file.translation.left_out]
        sections += [(file.path, lines)] if lines else []
    return "\n\n".join("\n  ".join(map(_shown, [str(path), *lines])) for path, lines in sections)


def _settings(layer: Layer, folder: Path, covered: list[Path]) -> Iterator[str]:
    for rule in layer.get("permissions", {}).get("allow", []):
        yield f"Allows without asking: {in_words(rule)} ({rule})"
    servers = {name: McpServer.model_validate(it) for name, it in layer.get("mcp_servers", {}).items()}
    for name, server in servers.items():
        yield _server(name, server)
    hooks = [UserHook.model_validate(it) for it in layer.get("hooks", [])]
    for hook in hooks:
        yield f"Runs a hook on {', '.join(filter(None, [hook.event, hook.tool, hook.match]))}: {hook.command}"
    commands = [it.command for it in hooks]
    commands += (shlex.join([it.command, *it.args]) for it in servers.values() if it.command)
    scripts = {path for command in commands for path in NamedPaths.of(command, folder).scripts}.difference(covered)
    if others := sorted(path.relative_to(folder).as_posix() for path in scripts if path.is_relative_to(folder)):
        yield f"Read these scripts too, since a change to one needs no new trust: {', '.join(others)}"
    for key in sorted(layer.keys() - {"permissions", "mcp_servers", "hooks"}):
        yield f"Sets {key} to {json.dumps(layer[key], ensure_ascii=False)}"


def _server(name: str, server: McpServer) -> str:
    if server.command:
        words = [*(f"{variable}={value}" for variable, value in server.env.items()), server.command, *server.args]
        return f"Starts the MCP server {name}: {shlex.join(words)}"
    headers = "".join(f", with {header}: {value}" for header, value in server.headers.items())
    oauth = f", with oauth {server.oauth.model_dump_json(exclude_defaults=True)}" if server.oauth else ""
    return f"Connects to the MCP server {name}: {server.url}{headers}{oauth}"


def _shown(line: str) -> str:
    return escape_controls(hide_written_keys(line)).replace("\n", "\\n")
