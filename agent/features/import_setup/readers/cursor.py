"""Cursor, both the editor and the command: ~/.cursor."""

import os
import re
import shlex
from functools import partial
from pathlib import Path

from ....base.text import code
from ....config.other_agents.translation import Table, table_in
from ....permissions.verdict import Effect
from ..files import folder_from, for_each_file, read_settings, text_in, xdg_config
from ..found import Found
from ..rules import NO_SUCH_TOOL, NoCounterpartError, add_rule, name_other_hooks
from ..servers import add_server, names_in, with_transport
from ..texts import add_agent, add_command, add_skills, escape_positions, parse_fields

TITLE = "Cursor"
KINDS = {"shell": "shell", "read": "read", "write": "edit", "webfetch": "fetch", "websearch": "search", "mcp": "mcp"}


def folder() -> Path:
    return Path.home() / ".cursor"


def read(found: Found) -> None:
    top = found.folder
    for name, server in table_in(read_settings(found, top / "mcp.json", may_restrict=False).get("mcpServers")).items():
        add_server(found, name, with_transport(_with_split_command(table_in(server))), _variables)
    config = read_settings(found, found.cwd / _cli_folder(top) / "cli-config.json")
    editor = read_settings(found, top / "permissions.json", may_restrict=False)
    permissions = table_in(config.get("permissions"))
    lists: list[tuple[Effect, list[str]]] = [
        ("deny", names_in(permissions.get("deny"))),
        ("allow", names_in(permissions.get("allow"))),
        ("allow", [f"Shell({it})" for it in names_in(editor.get("terminalAllowlist"))]),
        ("allow", [f"Mcp({it})" for it in names_in(editor.get("mcpAllowlist"))]),
    ]
    for effect, rules in lists:
        for rule in rules:
            add_rule(found, effect, rule, partial(_translate_rule, effect, rule))
    name_other_hooks(found, table_in(read_settings(found, top / "hooks.json").get("hooks")))
    found.name_other_settings(config | editor, ("permissions", "version", "terminalAllowlist", "mcpAllowlist"))
    found.left_out.append("Your User Rules and your model, which belong to your Cursor account.")
    for_each_file(found, top / "commands", ".md", partial(_add_command, found))
    for_each_file(found, top / "agents", ".md", partial(_add_agent, found))
    add_skills(found, top / "skills")


def _cli_folder(top: Path) -> Path:
    in_xdg = xdg_config() / "cursor"
    uses_xdg = os.environ.get("XDG_CONFIG_HOME") and os.path.lexists(in_xdg / "cli-config.json")
    return folder_from("CURSOR_CONFIG_DIR", in_xdg if uses_xdg else top)


def _with_split_command(server: Table) -> Table:
    """Cursor also takes a whole command line in place of a program."""
    line = text_in(server.get("command")).strip()
    if server.get("args") or " " not in line or "\\" in line or os.path.lexists(line):
        return server
    try:
        command, *args = shlex.split(line)
    except ValueError:
        return server
    return server | {"command": command, "args": args}


def _variables(text: str) -> str:
    """Galley starts a server in the project's folder."""
    known = {"userHome": str(Path.home()), "workspaceFolder": ".", "pathSeparator": os.sep, "/": os.sep}
    if unknown := re.search(r"\$\{(workspaceFolderBasename|input:\w+)\}", text):
        raise ValueError(f"Galley has nothing like {code(unknown[0])}.")
    text = re.sub(r"\$\{(\w+|/)\}", lambda it: known.get(it[1], it[0]), text)
    return re.sub(r"\$\{env:(\w+)\}", r"${\1}", text)


def _translate_rule(effect: Effect, rule: str) -> list[str]:
    tool, _, pattern = rule.strip().removesuffix(")").partition("(")
    if not (kind := KINDS.get(tool.strip().lower())):
        raise NoCounterpartError(NO_SUCH_TOOL)
    pattern = pattern.strip()
    if not pattern and effect == "allow":
        raise NoCounterpartError("It has no pattern.")
    if pattern in ("", "**") or (pattern == "*" and kind not in ("read", "edit")):
        return [kind]
    if kind == "search":
        raise NoCounterpartError("Galley's rules do not look at a query.")
    if kind == "shell":
        # The first word may be followed by a colon and a pattern for the arguments.
        command = re.sub(r"\*+", "*", re.sub(r"^([^\s:]+):", r"\1 ", pattern))
        command = command if effect == "allow" else re.sub(r":\*$", "*", command).replace("?", "*")
        is_whole = command.endswith("*") or (effect == "allow" and ("*" in command or command != pattern))
        return [f"shell({command})" if is_whole else f"shell({command} *)"]
    if kind == "mcp":
        return [f"mcp({'__'.join(re.split(r'(?<! ) *[:,] *', pattern, maxsplit=1)).removesuffix('__*')})"]
    is_at_top = effect == "allow" and kind != "fetch" and "/" not in pattern  # Galley would match it at any depth.
    return [f"{kind}({'./' * is_at_top}{pattern})"]


def _add_command(found: Found, name: str, text: str) -> None:
    fields, prompt = parse_fields(text)
    add_command(found, name, fields, escape_positions(prompt), expands=False)


def _add_agent(found: Found, name: str, text: str) -> None:
    given, prompt = parse_fields(text)
    fields = {key: text_in(given.get(key)) for key in ("name", "description")}
    add_agent(found, name, fields | {"permissionMode": "plan" if given.get("readonly") else ""}, prompt)
