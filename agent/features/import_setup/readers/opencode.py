"""opencode: ~/.config/opencode."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .....tools.base import ToolError
from ....base.text import code
from ....config.other_agents.translation import Table, items_in, table_in
from ....config.user_files import list_folder, reason_of
from ....permissions.verdict import Effect
from ..files import folder_from, for_each_file, read_prose, read_settings, text_in, xdg_config
from ..found import Found, Gap
from ..models import set_model
from ..rules import ALL_KINDS, NO_SUCH_TOOL, NoCounterpartError, add_rule, settle_order
from ..servers import add_server, with_transport
from ..texts import add_agent, add_command, add_instructions, add_skills, escape_positions, parse_fields

TITLE = "opencode"
EFFECTS: dict[str, Effect] = {"allow": "allow", "ask": "ask", "deny": "deny"}
KINDS = {
    "bash": "shell",
    "read": "read",
    "webfetch": "fetch",
    "websearch": "search",
    **dict.fromkeys(("edit", "write", "patch", "multiedit"), "edit"),
}
NEED_NO_PERMISSION = ("glob", "grep", "list", "task", "skill", "lsp", "question", "todowrite", "todoread")
BUILT_IN_AGENTS = ("build", "plan", "general", "explore", "title", "summary", "compaction")
UNDERSTOOD = ("mcp", "permission", "tools", "model", "command", "agent", "default_agent")


def folder() -> Path:
    return xdg_config() / "opencode"


def read(found: Found) -> None:
    folders = list(dict.fromkeys([found.folder, found.cwd / folder_from("OPENCODE_CONFIG_DIR", found.folder)]))
    files = [
        found.folder / "config.json",
        *(it / name for it in folders for name in ("opencode.json", "opencode.jsonc")),
    ]
    config: Table = {}
    for path in dict.fromkeys([*files, found.cwd / folder_from("OPENCODE_CONFIG", files[0])]):
        config = _merged(config, read_settings(found, path))
    for name, server in table_in(config.get("mcp")).items():
        _add_server(found, name, dict(table_in(server)))
    agents = table_in(config.get("agent"))
    main_agent = table_in(agents.get(text_in(config.get("default_agent")) or "build"))
    for tool, pattern, effect in (*_permissions(config), *_permissions(main_agent)):
        written = tool if pattern == "*" else f"{tool}: {pattern}"
        add_rule(found, effect, written, partial(_translate_rule, found, effect, tool, pattern))
        if (written, effect) == ("bash", "allow"):
            add_rule(found, "ask", written, lambda: ["shell"])  # It is left out, but still ends a rule that denies all.
    settle_order(found)
    provider, _, name = text_in(main_agent.get("model") or config.get("model")).partition("/")
    if name:
        options = table_in(table_in(table_in(config.get("provider")).get(provider)).get("options"))
        set_model(found, provider, name, text_in(options.get("baseURL")))
    found.name_other_settings(config, UNDERSTOOD)
    for kind, key, take in (("command", "template", _add_command), ("agent", "prompt", _add_agent)):
        for name, given in table_in(config.get(kind)).items():
            try:
                take(found, name, table_in(given), _with_files(found, text_in(table_in(given).get(key))))
            except (ToolError, OSError) as error:
                found.left_out.append(f"The {kind} {code(name)} is left out: {reason_of(error)}.")
    for top in folders:
        _read_folder(found, top)


def _read_folder(found: Found, top: Path) -> None:
    """Each subfolder may have its name in the singular or in the plural."""
    add_instructions(found, top / "AGENTS.md")
    for ending in ("", "s"):
        for_each_file(
            found, top / f"command{ending}", ".md", lambda name, it: _add_command(found, name, *parse_fields(it))
        )
        for_each_file(found, top / f"agent{ending}", ".md", lambda name, it: _add_agent(found, name, *parse_fields(it)))
        add_skills(found, top / f"skill{ending}")
        found.name_left_out("Its plug-ins", (it.name for it in list_folder(top / f"plugin{ending}")))


def _merged(below: Table, above: Table) -> Table:
    both = (key for key in above if table_in(above[key]) and table_in(below.get(key)))
    return below | above | {key: _merged(below[key], above[key]) for key in both}


def _add_server(found: Found, name: str, server: Table) -> None:
    def variables(text: str) -> str:
        if "{file:" in text:
            raise ValueError("It reads a value from a file. Galley can take one from a variable, as ${NAME}.")
        return re.sub(r"\{env:(\w+)\}", r"${\1:-}", text)

    command, *args = items_in(server.pop("command", None)) or [None]
    server |= {"type": None, "command": command, "args": args, "env": server.pop("environment", None)}
    add_server(found, name, with_transport(server), variables)


def _permissions(given: Table) -> Iterator[tuple[str, str, Effect]]:
    """The tool, the pattern and the effect of each rule. The last that matches a call wins."""
    for tool, is_on in table_in(given.get("tools")).items():
        if is_on is False:
            yield str(tool), "*", "deny"
    permission = given.get("permission")
    for tool, value in ({"*": permission} if text_in(permission) else table_in(permission)).items():
        for pattern, effect in ({"*": value} if text_in(value) else table_in(value)).items():
            yield str(tool), str(pattern), EFFECTS.get(text_in(effect), "deny")


def _translate_rule(found: Found, effect: Effect, tool: str, pattern: str) -> list[str]:
    is_all = not pattern.strip("*")
    if tool == "external_directory":
        return _outside_rules(effect, pattern)
    if effect == "allow" and is_all and tool in ("*", "bash"):
        raise NoCounterpartError("opencode still asks about paths outside the project. Use the mode `auto` for that.")
    if tool == "*":
        return [*ALL_KINDS]
    if not (kind := KINDS.get(tool)):
        return _other_tool_rules(found, effect, tool)
    if is_all:
        return [kind]
    if kind in ("read", "edit"):
        return [f"{kind}({_path(effect, pattern)})"]
    if kind != "shell":
        raise NoCounterpartError("Galley's rules do not look at a whole URL or at a query.", Gap(kind))
    return [f"shell({pattern if effect == 'allow' else pattern.replace('?', '*')})"]


def _other_tool_rules(found: Found, effect: Effect, tool: str) -> list[str]:
    """An MCP tool is SERVER_TOOL."""
    prefixes = {re.sub(r"[^\w-]", "_", name): name for name in found.servers}
    if prefix := max((it for it in prefixes if tool.startswith((f"{it}_", f"{it}*"))), key=len, default=None):
        rest = tool.removeprefix(prefix).removeprefix("_")
        return [f"mcp({prefixes[prefix]})" if rest == "*" else f"mcp({prefixes[prefix]}__{rest})"]
    if (effect == "allow" and tool in NEED_NO_PERMISSION) or (effect, tool) == ("ask", "doom_loop"):
        return []
    raise NoCounterpartError(NO_SUCH_TOOL, *([Gap("mcp")] if "*" in tool else []))


def _outside_rules(effect: Effect, pattern: str) -> list[str]:
    if effect == "ask":
        return []  # Galley asks about every path outside the project.
    if effect == "allow" or not pattern.startswith(("/", "~", "$HOME")):
        raise NoCounterpartError("Galley has no rule for all that is outside the project, and asks about it.")
    return [f"{kind}({_path(effect, pattern)})" for kind in ("read", "edit")]


def _path(effect: Effect, pattern: str) -> str:
    """There a * also matches a slash, and a name without one is at the top of the project."""
    pattern = re.sub(r"^\$HOME\b", "~", pattern)
    if effect == "allow":
        if re.search(r"^[/~]|^\.\./|[\[{]", pattern):
            raise NoCounterpartError("It would cover other paths here than it does there.")
        return pattern if "/" in pattern or pattern.startswith("*") else f"./{pattern}"
    if "/" not in pattern:
        return pattern
    pattern = re.sub(r"(?<![^/])\*+(?![^/])", "**", pattern)
    pattern = re.sub(r"(?<![^/])\*+(?=[^/*])", "**/*", pattern)
    return re.sub(r"(?<=[^/*])\*+/", "*/**/", pattern)


def _with_files(found: Found, text: str) -> str:
    return re.sub(
        r"\{file:([^{}\0\ud800-\udfff]+)\}", lambda it: read_prose(found.folder / os.path.expanduser(it[1])), text
    )


def _add_command(found: Found, name: str, fields: Table, prompt: str) -> None:
    """The last placeholder takes the rest of the arguments."""
    positions = set(re.findall(r"\$([1-9])\b", prompt))
    prompt = re.sub(r"\$1\b", "$ARGUMENTS", prompt) if positions == {"1"} else prompt
    add_command(found, name, fields, escape_positions(prompt, "0"), expands=True)
    if positions - {"1"}:
        found.notes.append(f"In {code(f'/{name}')}, put a last argument of several words in quotes.")


def _add_agent(found: Found, name: str, given: Table, prompt: str) -> None:
    if given.get("disable") is True:
        raise ToolError("it is turned off there")
    if name in BUILT_IN_AGENTS:
        raise ToolError("it is one of opencode's own")
    fields = {
        "description": given.get("description"),
        "model": text_in(given.get("model")).rpartition("/")[2],  # Galley looks for it at the session's provider.
        "maxTurns": steps if type(steps := given.get("steps", given.get("maxSteps"))) is int else None,
    }
    add_agent(found, name, fields | _tool_choice(found, name, given), prompt)


def _tool_choice(found: Found, name: str, given: Table) -> Table:
    """An agent of Galley's has no rules of its own. So it loses each tool that is denied to it, even in part."""
    rules = list(_permissions(given))
    denied = {tool for tool, _, effect in rules if effect == "deny"}
    granted = [tool for tool, is_on in table_in(given.get("tools")).items() if is_on is True]
    granted += [tool for tool, _, effect in rules if effect != "deny"]
    tools = (
        [*dict.fromkeys(own for tool in granted for own in _tool_names(found, str(tool)))] if "*" in denied else ["*"]
    )
    # A list of the only commands that it may run is the one limit that Galley has.
    commands = [(pattern, effect) for tool, pattern, effect in rules if tool == "bash"]
    if commands[:1] == [("*", "deny")] and commands[1:] and all(it[1] != "deny" for it in commands[1:]):
        limits = [f"bash({pattern})" for pattern, _ in commands[1:] if not re.search(r"[()|<>;&$]", pattern)]
        tools = [*(it for it in tools if it != "bash"), *limits]
        denied -= {"bash"} if limits else set[str]()
    removed = sorted({own for tool in denied - {"*"} for own in _tool_names(found, tool)})
    if any(effect == "ask" for _, _, effect in rules):
        found.warn(f"The ask rules of the agent {code(name)} are left out. The session's rules and mode hold for it.")
    return {"tools": None if tools == ["*"] else tools, "disallowedTools": removed or None}


def _tool_names(found: Found, tool: str) -> tuple[str, ...]:
    if server := next((name for name in found.servers if tool.startswith((f"{name}_", f"{name}*"))), None):
        tool = f"mcp__{server}__{tool.removeprefix(server).removeprefix('_')}"
    if KINDS.get(tool) == "edit":
        return ("edit", "write")
    return (tool,) if re.fullmatch(r"[\w.*-]+", tool) else ()
