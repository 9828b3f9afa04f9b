"""Claude Code: ~/.claude and ~/.claude.json."""

import os
import re
from functools import partial
from pathlib import Path

from .....providers.catalog.presets import PRESETS
from .....tools.base import ToolError
from ....base.text import code
from ....config.other_agents.claude import EFFECTS, KINDS, PARTS, is_covered_by_edit, translate_settings
from ....config.other_agents.translation import Table, items_in, table_in
from ....config.project import folders_from_repo_root
from ....permissions.verdict import Effect
from ..files import folder_from, for_each_file, read_settings, short_path, text_in
from ..found import Found, listing
from ..models import set_model
from ..rules import NoCounterpartError, add_hooks, add_rule, gap_of, lose_sandbox
from ..servers import add_server, names_in
from ..texts import (
    add_command,
    add_instructions,
    add_skills,
    anchor_imports,
    copy_agent,
    number_from_zero,
    parse_fields,
)

TITLE = "Claude Code"
MODES = {"plan": "plan", "acceptEdits": "edit", "default": None, "": None}
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "bedrock",
    "CLAUDE_CODE_USE_VERTEX": "vertex",
    "CLAUDE_CODE_USE_FOUNDRY": "foundry",
}


def folder() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def read(found: Found) -> None:
    top, settings = found.folder, read_settings(found, found.folder / "settings.json")
    _read_servers(found)
    _read_permissions(found, table_in(settings.get("permissions")))
    if table_in(settings.get("sandbox")).get("enabled") is True:
        lose_sandbox(found)
    if settings.get("disableAllHooks") is not True:
        add_hooks(found, table_in(settings.get("hooks")))
    _read_model(found, settings)
    found.name_other_settings(settings, ("permissions", "hooks", "disableAllHooks", "model"))
    add_instructions(found, top / "CLAUDE.md")
    _read_instruction_rules(found)
    for_each_file(found, top / "commands", ".md", partial(_add_command, found))
    for_each_file(found, top / "agents", ".md", partial(_add_agent, found))
    add_skills(found, top / "skills")


def _read_servers(found: Found) -> None:
    """The same file holds the login and the history, which are not looked at."""
    path = found.cwd / folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    state = read_settings(found, path, may_restrict=False)
    for name, server in table_in(state.get("mcpServers")).items():
        add_server(found, name, table_in(server))
    for project, given in table_in(state.get("projects")).items():
        if names := listing(servers := table_in(table_in(given).get("mcpServers"))):
            if Path(project) in folders_from_repo_root(found.cwd):
                found.project_servers |= servers
            where = code(short_path(Path(project)))
            found.left_out.append(f"The MCP servers that are only for {where}: {names}. Put them in its .mcp.json.")


def _read_permissions(found: Found, permissions: Table) -> None:
    for effect in EFFECTS:
        for rule in (rules := dict.fromkeys(map(str, items_in(permissions.get(effect))))):
            if not is_covered_by_edit(rule, effect, rules):
                add_rule(found, effect, rule, partial(_translate_rule, found.folder, effect, rule))
    mode = text_in(permissions.get("defaultMode"))
    found.mode = MODES.get(mode)
    if mode not in MODES:
        found.left_out.append(f"The mode {code(mode)} is left out. Choose one of Galley's with the setting `mode`.")
    found.name_other_settings(permissions, (*EFFECTS, "defaultMode"), "permissions.")


def _translate_rule(top: Path, effect: Effect, rule: str) -> list[str]:
    translation = translate_settings({"permissions": {effect: [rule]}}, of_project=False)
    if translation.left_out:
        tool, _, pattern = rule.strip().partition("(")
        kind = (KINDS | PARTS).get(tool.strip().lower())
        reason = translation.left_out[0].rpartition("` is left out. ")[2]
        raise NoCounterpartError(reason, *([gap_of(kind, pattern)] if kind else []))
    # A path that starts with one slash is relative to the folder of the settings.
    rules: list[str] = translation.layer.get("permissions", {}).get(effect, [])
    return [it.replace("(~/.claude/", f"({short_path(top)}/") if "(/" in rule else it for it in rules]


def _read_model(found: Found, settings: Table) -> None:
    variables = {**os.environ, **table_in(settings.get("env"))}
    name = re.sub(r"\[\w+\]$", "", text_in(variables.get("ANTHROPIC_MODEL")) or text_in(settings.get("model")))
    if name in ("", "default"):
        return
    chosen = (cloud for variable, cloud in CLOUDS.items() if str(variables.get(variable)).lower() in ("1", "true"))
    provider = next(chosen, "anthropic")
    known = PRESETS[provider].models if provider in PRESETS else ()
    if full_name := name if "claude" in name else next((it for it in known if f"-{name}-" in it), None):
        set_model(found, provider, full_name, text_in(variables.get("ANTHROPIC_BASE_URL")))
    else:
        found.left_out.append(f"The model {code(name)} is left out. Galley knows no model of that name.")


def _read_instruction_rules(found: Found) -> None:
    conditional: list[str] = []

    def take(name: str, text: str) -> None:
        fields, body = parse_fields(text)
        if fields.get("paths"):
            conditional.append(name)
        else:
            found.instructions.append(anchor_imports(body, found.folder / "rules" / f"{name}.md"))

    for_each_file(found, found.folder / "rules", ".md", take)
    found.name_left_out("The files in `rules` that are only for some paths", conditional)


def _add_command(found: Found, name: str, text: str) -> None:
    """`arguments` gives names to the first words."""
    fields, prompt = parse_fields(text)
    prompt = number_from_zero(prompt)
    for at, word in enumerate(re.findall(r"\w+", " ".join(names_in(fields.get("arguments"))))[:10]):
        prompt = re.sub(rf"(?<!\\)\${word}\b", f"$ARGUMENTS[{at}]", prompt)
    add_command(found, name, fields, prompt, expands=True)
    if variable := re.search(r"\$\{CLAUDE_(?:PROJECT_DIR|SESSION_ID)\}", prompt):
        found.notes.append(
            f"Edit {code(f'/{name}')}: Galley does not fill in {code(variable[0])} in your own commands."
        )


def _add_agent(found: Found, name: str, text: str) -> None:
    if re.match(r"\s*---[ \t]*\n(?:(?!---).*\n)*?[ \t]+PreToolUse:", text):
        raise ToolError("hooks of its own guard its calls, and Galley would run it without them")
    copy_agent(found, name, text)
