"""A project's settings for Claude Code, which apply where they are. What they restrict needs no trust."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from ...base.errors import UsageError
from ...base.text import code, shorten
from ..project import CLAUDE_FOLDER, MAX_BYTES, MAX_FILES, MCP_FILE, ProjectDecisions, decisions_for
from ..settings import Permissions
from ..user_files import reason_of
from .claude import translate_settings
from .mcp_servers import translate_servers
from .translation import MAX_JSON_BYTES, Table, Translation, items_in, parse_json, table_in

UNDERSTOOD = {
    *("$schema", "hooks", "disableAllHooks", "permissions", "permissions.allow", "permissions.ask", "permissions.deny"),
    *("enableAllProjectMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers"),
}
SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".ps1")
MAX_NAMED = 5  # Rules in one warning.


@dataclass(frozen=True)
class SettingsFile:
    folder: Path  # Its rules' paths start here, and its hooks run here.
    name: str  # Its path below that folder.
    translation: Translation

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def rules(self) -> Permissions:
        return Permissions.model_validate(self.translation.layer.get("permissions", {}))

    @cached_property
    def grants(self) -> Table:
        """The settings that allow or run something, and so wait for trust."""
        layer, allowed = self.translation.layer, self.rules.allow
        running = {key: layer[key] for key in ("hooks", "mcp_servers") if key in layer}
        return running | ({"permissions": {"allow": allowed}} if allowed else {})

    @cached_property
    def digest(self) -> str:
        """It is taken of what the file turns on, so trust never covers a setting that only a later Galley reads."""
        digest = hashlib.sha256(json.dumps(self.grants, sort_keys=True).encode())
        for path in self.covered_scripts:
            with suppress(OSError), path.open("rb") as script:
                content = hashlib.sha256(script.read(MAX_BYTES)).hexdigest()
                digest.update(ascii((path.relative_to(self.folder).as_posix(), content)).encode())
        return digest.hexdigest()

    @cached_property
    def covered_scripts(self) -> list[Path]:
        """The hooks' scripts in .claude, and the code that they may load. Hooks often keep their logs there too."""
        if not (hooks := self.grants.get("hooks")):
            return []
        from ...permissions.shell.named_paths import NamedPaths

        own = self.folder / CLAUDE_FOLDER
        named = (path for hook in hooks for path in NamedPaths.of(hook["command"], self.folder).scripts)
        beside = (path for path in islice((own / "hooks").rglob("*"), MAX_FILES) if path.suffix in SCRIPT_SUFFIXES)
        return sorted({path for path in (*named, *beside) if path.is_relative_to(own) and path.is_file()})

    def trusting(self, data: Path) -> list[ProjectDecisions]:
        stored = ((file, decisions) for file in decisions_for(data, self.folder) if (decisions := file.read()))
        return [file for file, it in stored if (digest := it.trusted_files.get(self.name)) and digest == self.digest]

    @property
    def warning(self) -> str | None:
        if not (rules := self.translation.unenforced):
            return None
        more = f" and {len(rules) - MAX_NAMED} more" if len(rules) > MAX_NAMED else ""
        named = ", ".join(map(code, rules[:MAX_NAMED]))
        return f"Galley cannot enforce these rules of {code(self.path)}: {named}{more}. `/trust` says why."


def read_files(found: Sequence[tuple[Path, str]]) -> tuple[list[SettingsFile], dict[Path, str]]:
    """Returns the files, each given by its folder and its name, and a warning for each that cannot be read."""
    documents: dict[tuple[Path, str], Table] = {}
    warnings: dict[Path, str] = {}
    for folder, name in found:
        try:
            with (folder / name).open("rb") as file:
                documents[folder, name] = parse_json(file.read(MAX_JSON_BYTES + 1))
        except (OSError, UsageError) as error:
            what = "Its servers are not started" if name == MCP_FILE else "None of its rules or hooks holds"
            warnings[folder / name] = f"{code(folder / name)} cannot be read: {reason_of(error)}. {what}."
    settings = [document for (_, name), document in documents.items() if name != MCP_FILE]
    files = [SettingsFile(folder, name, _translate(name, it, settings)) for (folder, name), it in documents.items()]
    return files, warnings


def _translate(name: str, document: Table, all_settings: list[Table]) -> Translation:
    """Any of the settings files can turn off a server, or all hooks."""
    if name == MCP_FILE:
        disabled = [server for it in all_settings for server in items_in(it.get("disabledMcpjsonServers"))]
        servers = table_in(document.get("mcpServers", document.get("servers", document)))
        return translate_servers({server: it for server, it in servers.items() if server not in disabled})
    without_hooks = any(it.get("disableAllHooks") is True for it in all_settings)
    translation = translate_settings(document | {"disableAllHooks": without_hooks}, of_project=True)
    if unused := [code(shorten(key)) for key in _keys_of(document) if key not in UNDERSTOOD]:
        translation.left_out.append(f"These settings are not used: {', '.join(unused[:50])}.")
    return translation


def _keys_of(document: Table) -> Iterator[str]:
    yield from document
    yield from (f"permissions.{key}" for key in table_in(document.get("permissions")))
