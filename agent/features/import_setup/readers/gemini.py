"""Gemini CLI: ~/.gemini."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .....tools.base import ToolError
from ....base.text import code
from ....config.other_agents.translation import Table, items_in, table_in
from ....config.user_files import list_folder
from ....permissions.verdict import Effect
from ..files import files_in, folder_from, for_each_file, parse_toml, read_settings, text_in
from ..found import Found, Gap
from ..models import set_model
from ..rules import (
    ALL_KINDS,
    NO_SUCH_TOOL,
    ONE_KIND_FOR_EDITS,
    NoCounterpartError,
    add_rule,
    command_prefix,
    lose_sandbox,
    name_other_hooks,
    settle_order,
)
from ..servers import add_server, names_in, with_braces, with_transport
from ..texts import add_command, add_instructions, add_skills, copy_agent, escape_positions

TITLE = "Gemini CLI"
EFFECTS: dict[str, Effect] = {"allow": "allow", "ask_user": "ask", "deny": "deny"}
KINDS = {
    **dict.fromkeys(("run_shell_command", "ShellTool"), "shell"),
    **dict.fromkeys(("write_file", "WriteFileTool", "replace", "EditTool"), "edit"),
    **dict.fromkeys(("read_file", "ReadFileTool"), "read"),
    **dict.fromkeys(("web_fetch", "WebFetchTool"), "fetch"),
    **dict.fromkeys(("google_web_search", "WebSearchTool"), "search"),
}
# Each setting that is read, with its name in the flat files of early versions.
SETTINGS = {
    "tools.allowed": "allowedTools",
    "tools.exclude": "excludeTools",
    "tools.confirmationRequired": "",
    "tools.core": "coreTools",
    "tools.sandbox": "sandbox",
    "mcp.allowed": "allowMCPServers",
    "mcp.excluded": "excludeMCPServers",
    "model.name": "model",
    "context.fileName": "contextFileName",
    "general.defaultApprovalMode": "",
}
# The fields of a policy's rule that Galley can express, or that do not change what it matches.
PLAIN_FIELDS = {"toolName", "mcpName", "commandPrefix", "decision", "priority", "modes", "deny_message", "denyMessage"}
NAMING_FIELDS = ("mcpName", "toolName", "commandPrefix", "commandRegex", "argsPattern")  # A message quotes these.
_INJECTION = re.compile(r"([!@])\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*+\})*+)\}")


@dataclass(frozen=True)
class _Rule:
    priority: float  # From 0 to 999, as in a policy. The highest that matches wins.
    effect: Effect
    fields: Table  # As in a policy.


def folder() -> Path:
    return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def read(found: Found) -> None:
    top, file = found.folder, read_settings(found, found.folder / "settings.json")
    settings = {
        name: table_in(file.get(name.partition(".")[0])).get(name.partition(".")[2], file.get(old))
        for name, old in SETTINGS.items()
    }
    mode = text_in(settings["general.defaultApprovalMode"])
    found.mode = {"auto_edit": "edit", "plan": "plan"}.get(mode)
    _read_rules(found, settings, _read_servers(found, table_in(file.get("mcpServers")), settings))
    name_other_hooks(found, table_in(file.get("hooks")))
    if (name := text_in(settings["model.name"])).startswith("gemini-"):
        on_vertex = table_in(table_in(file.get("security")).get("auth")).get("selectedType") == "vertex-ai"
        set_model(found, "vertex-ai" if on_vertex else "gemini", name)
    elif name:
        found.left_out.append(f"The model {code(name)} is left out. It is not the name of one model.")
    others = (f"{key}.{it}" if it else key for key, value in file.items() for it in table_in(value) or [""])
    named = dict.fromkeys(key for key in others if not key.startswith(("mcpServers", "hooks")))
    found.name_other_settings(named, (*SETTINGS, *SETTINGS.values()))
    found.name_left_out("Its extensions", (it.name for it in list_folder(top / "extensions") if it.is_dir()))
    for name in dict.fromkeys([*names_in(settings["context.fileName"]), "GEMINI.md"]):
        add_instructions(found, top / Path(name).name)
    for_each_file(found, top / "commands", ".toml", partial(_add_command, found))
    for_each_file(found, top / "agents", ".md", partial(_add_agent, found))
    add_skills(found, top / "skills")


def _read_servers(found: Found, servers: Table, settings: Table) -> list[_Rule]:
    rules: list[_Rule] = []
    allowed, excluded = names_in(settings["mcp.allowed"]), names_in(settings["mcp.excluded"])
    switches = read_settings(found, found.folder / "mcp-server-enablement.json", may_restrict=False)
    for name, given in servers.items():
        server = dict(table_in(given))
        is_off = table_in(switches.get(name.lower())).get("enabled") is False
        if is_off or name in excluded or (allowed and name not in allowed):
            server["enabled"] = False
        if url := server.pop("httpUrl", None):
            server |= {"url": url, "type": "http"}
        is_trusted, removed = server.pop("trust", None) is True, names_in(server.pop("excludeTools", None))
        server["tools"] = server.pop("includeTools", None)
        if add_server(found, name, with_transport(server), with_braces):
            rules += [_Rule(200, "allow", {"mcpName": name})] * is_trusted
            rules += [_Rule(1000, "deny", {"mcpName": name, "toolName": tool}) for tool in removed]
    return rules


def _read_rules(found: Found, settings: Table, rules: list[_Rule]) -> None:
    """The priorities are those that Gemini CLI gives to these settings."""
    lists: list[tuple[str, int, Effect]] = [
        ("tools.allowed", 300, "allow"),
        ("tools.confirmationRequired", 350, "ask"),
        ("tools.exclude", 400, "deny"),
    ]
    for key, priority, effect in lists:
        for entry in names_in(settings[key]):
            tool, _, prefix = entry.strip().removesuffix(")").partition("(")
            rules.append(_Rule(priority, effect, {"toolName": tool} | ({"commandPrefix": prefix} if prefix else {})))
    for path in files_in(found, found.folder / "policies", ".toml", may_restrict=True):
        for fields in map(table_in, items_in(read_settings(found, path).get("rule"))):
            priority = it if isinstance(it := fields.get("priority"), int | float) else 0
            rules.append(_Rule(priority, EFFECTS.get(text_in(fields.get("decision")), "deny"), fields))
    for rule in sorted(rules, key=lambda it: (it.priority, it.effect != "allow")):
        conditions = ("|".join(names_in(rule.fields.get(key))) for key in NAMING_FIELDS)
        written = " ".join(filter(None, conditions))
        add_rule(found, rule.effect, written, partial(_translate_rule, found, rule.effect, rule.fields))
    settle_order(found)
    if settings["tools.core"] is not None:
        found.warn("`tools.core` lists the only tools that it may use. Galley has no such list.", Gap())
    if settings["tools.sandbox"]:
        lose_sandbox(found)


def _translate_rule(found: Found, effect: Effect, fields: Table) -> list[str]:
    modes = names_in(fields.get("modes"))
    if modes == ["plan"] or (modes and "default" not in modes and effect == "allow"):
        raise NoCounterpartError("It is only for some modes, and Galley's rules hold in all.")
    is_for_commands = "commandPrefix" in fields or "commandRegex" in fields
    tools = names_in(fields.get("toolName")) or ["run_shell_command" if is_for_commands else "*"]
    rules = [rule for tool in tools for rule in _rules_of_tool(found, effect, text_in(fields.get("mcpName")), tool)]
    if conditions := sorted(fields.keys() - PLAIN_FIELDS - {"allowRedirection", "allow_redirection", "name"}):
        pattern = text_in(fields.get("commandRegex"))
        start = "" if "|" in re.sub(r"\([^()]*\)", "", pattern) else re.sub(r"(?s)[\w-]?[?*{].*|[^\w-].*", "", pattern)
        gaps = (Gap(rule.partition("(")[0], start) for rule in rules)
        raise NoCounterpartError(f"Galley's rules have nothing like its {code(conditions[0])}.", *gaps)
    if "commandPrefix" in fields:
        if rules != ["shell"]:
            raise NoCounterpartError("Only a rule for commands can have a prefix.")
        return [command_prefix(prefix, effect) for prefix in names_in(fields["commandPrefix"])]
    return rules


def _rules_of_tool(found: Found, effect: Effect, server: str, tool: str) -> list[str]:
    """An MCP tool is SERVER__TOOL in earlier versions, and mcp_SERVER_TOOL in later ones."""
    if not server and "__" in tool:
        server, _, tool = tool.partition("__")
    elif not server and tool.startswith("mcp_"):
        rest = tool.removeprefix("mcp_")
        known = (name for name in found.servers if rest.startswith(f"{name}_"))
        server = max(known, key=len, default=rest.partition("_")[0])
        tool = rest[len(server) + 1 :] or "*"
    if server:
        return ["mcp" if server == tool == "*" else f"mcp({server})" if tool == "*" else f"mcp({server}__{tool})"]
    if tool == "*" and effect != "allow":
        return [*ALL_KINDS]
    if not (kind := KINDS.get(tool)):
        # Early versions call an MCP tool by its own name alone.
        raise NoCounterpartError(NO_SUCH_TOOL, Gap("mcp"))
    if (effect, kind) == ("allow", "edit"):
        raise NoCounterpartError(ONE_KIND_FOR_EDITS)
    return [kind]


def _add_command(found: Found, name: str, text: str) -> None:
    def injection(match: re.Match[str]) -> str:
        sign, inner = match[1], match[2].strip()
        if re.search(r"[`\n]" if sign == "!" else r"\s", inner):
            raise ToolError(f"Galley's commands cannot express its {code(f'{sign}{{…}}')} as it is written")
        before = " " if match.string[match.start() - 1 : match.start()].strip() else ""
        return f"{before}!`{inner}`" if sign == "!" else f"{before}@{inner}"

    fields = parse_toml(text)
    prompt = _INJECTION.sub(injection, escape_positions(text_in(fields.get("prompt"))))
    add_command(found, name, fields, prompt.replace("{{args}}", "$ARGUMENTS"), expands=True)


def _add_agent(found: Found, name: str, text: str) -> None:
    if re.search(r"(?m)^(- )?kind: *[\"']?remote", text):
        raise ToolError("it is a remote agent")
    copy_agent(found, name, text)
