"""Each agent's format, and what it becomes."""

import pytest

from galley.agent.core.sources.agent_file import parse_agent
from support.galley import KEY


def agent(user, name):
    return parse_agent(user.folder / f"agents/{name}.md", user.text(f"agents/{name}.md"), is_trusted=True)


def hooks(event, matcher, *commands):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": it} for it in commands]}]}


def test_claude_a_lost_deny_rule_is_loud_and_takes_the_allow_rules_that_overlap_it(user):
    allow = ["Bash(curl:*)", "Bash", "Bash(git:*)", "Edit(src/**)", "Write(src/**)"]
    user.has(".claude/settings.json", {"permissions": {"allow": allow, "deny": ["Bash(curl * | sh)", "Task(x)"]}})
    summary = user.imports()
    assert user.rules == {"allow": ["shell(git *)", "edit(src/**)"]}
    assert [it.partition(" is left out")[0] for it in summary.warnings] == [
        "The deny rule `Bash(curl * | sh)`",
        "The deny rule `Task(x)`",
    ]
    assert summary.left_out == [
        "These allow rules, as they could allow what a lost restriction stopped: `shell(curl *)`, `shell`."
    ]


@pytest.mark.parametrize(
    ("more", "mode", "allowed"),
    [
        ({}, "edit", ["shell(ls)", "search"]),
        ({"sandbox": {"enabled": True}}, "edit", ["search"]),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Safe?"}]}]}}, None, None),
    ],
)
def test_claude_a_sandbox_or_a_lost_guard_holds_back_what_allows(user, more, mode, allowed):
    permissions = {"allow": ["Bash(ls)", "WebSearch"], "defaultMode": "acceptEdits"}
    user.has(".claude/settings.json", {"permissions": permissions} | more)
    assert len(user.imports().warnings) == len(more)
    assert (user.config.get("mode"), user.rules.get("allow")) == (mode, allowed)


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({"model": "opus[1m]"}, "anthropic/claude-opus-"),
        ({"model": "haiku", "env": {"CLAUDE_CODE_USE_VERTEX": "1"}}, "vertex/claude-haiku-"),
        ({"model": "opusplan"}, "none"),
        ({"model": "opus", "env": {"ANTHROPIC_BASE_URL": "https://gateway.example.test"}}, "none"),
    ],
)
def test_claude_model(user, settings, start):
    user.has(".claude/settings.json", settings | {"permissions": {"defaultMode": "bypassPermissions"}})
    user.imports()
    assert user.config.get("model", "none").startswith(start)
    assert "mode" not in user.config


def test_claude_files(user, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(user.path / "c"))
    user.has("c/settings.json", {"permissions": {"allow": ["Edit(/notes/**)"]}})
    user.has("c/.claude.json", {"projects": {"/p": {"mcpServers": {"local": {"command": "x"}}}}})
    user.has("c/rules/always.md", "Always.")
    user.has("c/rules/python.md", "---\npaths: **/*.py\n---\nSometimes.")
    command = (
        "---\nargument-hint: [a] [b]\nallowed-tools: Bash\narguments: a b\n---\n$0 $b $4,050 !`awk '{print $1}' $1`"
    )
    user.has("c/commands/My Go.md", "\ufeff" + command.replace("\n", "\r\n"))
    user.has("c/agents/guarded.md", "---\ndescription: d\nhooks:\n  PreToolUse: []\n---\nGo.")
    left_out = " ".join(user.imports().left_out)
    assert (user.config, user.text("AGENTS.md")) == ({"permissions": {"allow": ["edit(~/c/notes/**)"]}}, "Always.\n")
    assert user.text("commands/my-go.md") == (
        "---\nargument-hint: '[a] [b]'\nexpand: true\n---\n\n"
        "$ARGUMENTS[0] $ARGUMENTS[1] $4,050 !`awk '{print $1}' $ARGUMENTS[1]`\n"
    )
    assert [it for it in ("`local`", "`python`", "guarded.md") if it not in left_out] == []
    assert not (user.folder / "agents").exists()


CODEX = """
model = "old"
profile = "work"
web_search = "disabled"
notify = ["say"]
profiles.work.model = "gpt-x"
agents.critic = { description = "Finds faults", config_file = "agents/c.toml" }
hooks.state."/u/.codex/hooks.json:pre_tool_use:0:1".enabled = false
[mcp_servers]
off = { command = "x", enabled = false }
elsewhere = { command = "node", args = ["main.js"], cwd = "/srv" }
local = { command = "x", env = { A = "1" }, enabled_tools = ["a", "b"], disabled_tools = ["b"] }
[mcp_servers.web]
url = "https://example.test/mcp"
bearer_token_env_var = "WEB"
env_http_headers = { X-Team = "TEAM" }
tools.find.approval_mode = "approve"
"""


def test_codex(user, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    user.has(".codex/config.toml", CODEX)
    user.has(
        ".codex/hooks.json",
        {"hooks": hooks("PreToolUse", "^Bash$", "on", "off") | hooks("PostToolUse", "apply_patch", "x")},
    )
    user.has(
        ".codex/rules/default.rules",
        'prefix_rule(pattern=["ls", "*.py"])\nhost_executable(name="git", paths=[])\n'
        'prefix_rule(["git", "push"], "prompt")\nprefix_rule(pattern=["rm", ["-r", "-f"]], decision="forbidden")\n',
    )
    user.has(".codex/AGENTS.md", "Usual.")
    user.has(".codex/AGENTS.override.md", "Override.")
    user.has(".codex/prompts/go.md", "Do $1 for $0 in $FILE, @team")
    user.has(".codex/agents/c.toml", 'sandbox_mode = "read-only"\ndeveloper_instructions = "Be hard."')
    user.has(".codex/skills/.system/SKILL.md", "Codex's own.")
    summary = user.imports()
    assert user.config["model"] == "openai/gpt-x"
    assert user.config["mcp_servers"] == {
        "local": {"command": "x", "env": {"A": "1"}, "tools": ["a", "b"]},
        "web": {
            "url": "https://example.test/mcp",
            "headers": {"X-Team": "${TEAM:-}", "Authorization": "Bearer ${WEB}"},
        },
    }
    assert user.rules == {
        "allow": ["mcp(web__find)", "shell(ls '*.py' *)"],
        "ask": ["shell(git push *)"],
        "deny": ["mcp(local__b)", "shell(rm -r *)", "shell(rm -f *)", "search"],
    }
    assert [it["command"] for it in user.config["hooks"]] == ["on"]
    assert user.text("AGENTS.md") == "Override.\n"
    assert user.text("commands/go.md") == "---\nexpand: false\n---\n\nDo $1 for \\$0 in $FILE, @team\n"
    assert (agent(user, "critic").tools.read_only, agent(user, "critic").prompt) == (True, "Be hard.")
    said = " ".join([*summary.left_out, *summary.notes])
    assert [it for it in ("`off`", "`elsewhere`", "`notify`", "`PostToolUse`", "`$FILE`") if it not in said] == []
    assert not (user.folder / "skills").exists()


@pytest.mark.parametrize("line", ['prefix_rule(GIT, "forbidden")', "for it in ALL: forbid(it)", "prefix_rule([])"])
def test_codex_starlark_that_is_not_plain_holds_back_the_allow_rules(user, line):
    user.has(".codex/rules/default.rules", f'prefix_rule(["git"])\n{line}\n')
    assert "Line 2 of `~/.codex/rules/default.rules`" in user.imports().warnings[0]
    assert user.rules == {}


GOOSE = """
active_provider: ollama
providers: {ollama: {model: qwen}}
OLLAMA_HOST: localhost
extensions:
  developer: {type: builtin, enabled: true}
  memory: {type: builtin, enabled: true}
  one: {name: My Tools, type: stdio, cmd: npx, args: [-y, 8080], envs: {}, env_keys: [STORED], available_tools: []}
  web: {type: streamable_http, uri: "https://example.test", headers: {A: Bearer $T}, available_tools: [find]}
"""


def test_goose(user):
    user.has(".config/goose/config.yaml", GOOSE)
    user.has(
        ".config/goose/permission.yaml",
        "user: {always_allow: [mytools__a, write, memory__save], never_allow: [web__drop, developer__text_editor]}\n"
        "smart_approve: {always_allow: [shell]}",
    )
    summary = user.imports()
    assert user.config == {
        "model": "ollama/qwen",
        "mcp_servers": {
            "mytools": {"command": "npx", "args": ["-y", "8080"]},
            "web": {"url": "https://example.test", "headers": {"A": "Bearer ${T}"}, "tools": ["find"]},
        },
        "permissions": {"allow": ["mcp(mytools__a)"], "deny": ["edit", "mcp(web__drop)"]},
    }
    assert "needs `STORED`" in summary.notes[0]
    assert summary.left_out[0] == "The extensions that are not MCP servers: `memory`."


def test_gemini(user):
    servers = {
        "my_tools": {
            "command": "x",
            "env": {"A": "$B"},
            "trust": True,
            "excludeTools": ["drop"],
            "includeTools": ["a"],
        },
        "web": {"httpUrl": "https://example.test/sse"},
        "old": {"url": "https://example.test/sse"},
        "off": {"command": "x"},
    }
    tools = {"allowed": ["run_shell_command(git)", "write_file"], "exclude": ["run_shell_command(git push)"]}
    settings = {"mcpServers": servers, "tools": tools, "excludeMCPServers": ["off"], "model": {"name": "gemini-x"}}
    user.has(".gemini/settings.json", settings | {"general": {"defaultApprovalMode": "auto_edit", "vimMode": True}})
    user.has(".gemini/policies/a.toml", '[[rule]]\ntoolName = "mcp_my_tools_send"\ndecision = "ask_user"')
    user.has(".gemini/commands/git/log.toml", 'description = "Log"\nprompt = "{{args}} $1:!{git log @{u}} @{a.md}"')
    user.has(".gemini/agents/a.md", "---\nname: looker\ndescription: d\ntools: [read_file]\n---\nLook.")
    assert "These settings: `general.vimMode`." in user.imports().left_out
    assert user.config == {
        "model": "gemini/gemini-x",
        "mode": "edit",
        "mcp_servers": {
            "my_tools": {"command": "x", "env": {"A": "${B}"}, "tools": ["a"]},
            "web": {"url": "https://example.test/sse"},
            "old": {"url": "https://example.test/sse", "transport": "sse"},
        },
        "permissions": {
            "allow": ["shell(git *)", "mcp(my_tools)"],
            "ask": ["mcp(my_tools__send)"],
            "deny": ["shell(git push*)", "mcp(my_tools__drop)"],
        },
    }
    assert user.text("commands/git/log.md").endswith("expand: true\n---\n\n$ARGUMENTS \\$1: !`git log @{u}` @a.md\n")
    assert "read" in agent(user, "looker").tools.allowed


@pytest.mark.parametrize(
    ("rule", "allowed", "warnings"),
    [
        ('decision = "deny"\ncommandRegex = "git (push|reset)"', ["shell(ls *)"], 1),
        ('decision = "deny"\ncommandRegex = "rm|git push"', None, 1),
        ('decision = "deny"\ncommandRegex = "x?git"', None, 1),
        ('decision = "ask_user"\ntoolName = "run_shell_command"\npriority = 900', None, 0),
        ('decision = "ask_user"\ntoolName = "run_shell_command"', ["shell(git *)", "shell(ls *)"], 0),
        ('decision = "deny"\ntoolName = "run_shell_command"', ["shell(git *)", "shell(ls *)"], 1),
        ('decision = "allow"\ntoolName = "run_shell_command"\nargsPattern = "x"', ["shell(git *)", "shell(ls *)"], 0),
        ('decision = "allow"\ncommandPrefix = "rm"\nmodes = ["yolo"]', ["shell(git *)", "shell(ls *)"], 0),
        ('decision = "allow"\ncommandPrefix = "rm *"', ["shell(git *)", "shell(ls *)"], 0),
        ('decision = "allow"\nmcpName = "*"', ["shell(git *)", "shell(ls *)"], 0),
    ],
)
def test_gemini_policies_never_come_to_allow_more(user, rule, allowed, warnings):
    first = '[[rule]]\ncommandPrefix = ["git", "ls"]\ndecision = "allow"\npriority = 100'
    user.has(".gemini/policies/a.toml", f"{first}\n[[rule]]\n{rule}")
    assert len(user.imports().warnings) == warnings
    assert user.rules == ({"allow": allowed} if allowed else {})


@pytest.mark.parametrize(
    "more",
    [
        {"coreTools": ["read_file"]},
        {"hooks": hooks("BeforeTool", "", "x")},
        {"excludeTools": ["run_shell_command", "replace"]},
    ],
)
def test_gemini_restrictions_in_the_settings_hold_back_what_allows(user, more):
    settings = {"allowedTools": ["run_shell_command(ls)"], "general": {"defaultApprovalMode": "auto_edit"}}
    user.has(".gemini/settings.json", settings | more)
    user.imports()
    assert (user.config.get("mode"), user.rules.get("allow")) == (None, None)


def test_opencode(user):
    servers = {
        "git": {"type": "local", "command": ["uvx", "git"], "environment": {"A": "{env:B}"}, "enabled": True},
        "filed": {"type": "remote", "url": "https://example.test", "headers": {"A": "{file:~/token}"}},
    }
    user.has(".config/opencode/opencode.json", {"mcp": servers, "model": "google/x", "tools": {"git_push": False}})
    user.has(
        ".config/opencode/opencode.jsonc",
        """{ // It adds to the other file.
          "mcp": {"git": {"command": ["uvx", "git2"]}},
          "command": {"go": {"template": "{file:./go.txt}", "agent": "plan"}},
          "agent": {"build": {"permission": {"webfetch": "deny"}}},
        }""",
    )
    user.has(".config/opencode/go.txt", "Do $1.")
    rules = 'permission:\n  edit: deny\n  bash: {"*": deny, "git diff *": allow}'
    user.has(".config/opencode/agent/critic.md", f"---\ndescription: d\nmodel: a/b\n{rules}\n---\nBe hard.")
    user.has(".config/opencode/agents/git.md", '---\ndescription: d\ntools: {"*": false, "git_*": true}\n---\nGo.')
    left_out = " ".join(user.imports().left_out)
    assert user.config == {
        "model": "gemini/x",
        "mcp_servers": {"git": {"command": "uvx", "args": ["git2"], "env": {"A": "${B:-}"}}},
        "permissions": {"deny": ["fetch", "mcp(git__push)"]},
    }
    assert user.text("commands/go.md") == "Do $ARGUMENTS.\n"
    critic = agent(user, "critic")
    assert ({*critic.tools.removed}, critic.tools.commands) == ({"edit", "write", "apply_patch"}, ("git diff *",))
    assert (critic.model, agent(user, "git").tools.allowed) == ("b", ("git__*",))
    assert [it for it in ("`filed`", "`/go`") if it not in left_out] == []


@pytest.mark.parametrize(
    ("permission", "rules", "warnings"),
    [
        (
            {"bash": {"*": "ask", "git *": "allow", "rm ?": "deny"}},
            {"allow": ["shell(git *)"], "deny": ["shell(rm *)"]},
            0,
        ),
        ({"bash": {"git *": "allow", "*": "ask"}}, {}, 0),
        ({"bash": {"git *": "allow"}, "*": "deny"}, {"deny": ["read", "edit", "shell", "fetch", "search", "mcp"]}, 0),
        ({"bash": {"*": "deny", "ls": "allow"}}, {"allow": ["shell(ls)"]}, 1),
        ({"bash": "allow", "*": "allow"}, {}, 0),
        ({"*": "deny", "bash": "allow", "read": "allow"}, {"deny": ["edit", "fetch", "search", "mcp"]}, 0),
        ({"edit": {"a.md": "allow", "~/b": "allow"}}, {"allow": ["edit(./a.md)"]}, 0),
        ({"read": {"*": "allow", "*/keys/*.pem": "deny"}}, {"deny": ["read(**/keys/**/*.pem)"]}, 0),
        ({"webfetch": {"*": "allow", "https://example.test/*": "deny"}}, {}, 1),
        ({"external_directory": {"$HOME/.ssh/*": "deny"}}, {"deny": ["read(~/.ssh/**)", "edit(~/.ssh/**)"]}, 0),
    ],
)
def test_opencode_rules(user, permission, rules, warnings):
    user.has(".config/opencode/opencode.json", {"permission": permission})
    assert len(user.imports().warnings) == warnings
    assert user.rules == rules


def test_a_rule_of_cursors_with_a_long_run_of_spaces_is_left_out(user):
    user.has(".cursor/permissions.json", {"mcpAllowlist": [f"a{' ' * 900_000}b", "c , find"]})
    user.imports()
    assert user.rules == {"allow": ["mcp(c__find)"]}


def test_cursor(user):
    servers = {"a": {"command": "npx -y 'a b'", "env": {"A": "${env:B}", "C": "${userHome}${/}c"}}}
    user.has(".cursor/mcp.json", {"mcpServers": servers | {"b": {"command": "x", "args": ["${input:key}"]}}})
    allow = ["Shell(ls)", "Shell(npm:test)", "Write(a.md)", "Write(*)", "Mcp(a:find)", "WebSearch(one query)"]
    deny = ["Shell(rm -rf **)", "Shell(curl:*)", "Read(.env*)", "WebFetch(*.example.test)"]
    user.has(".cursor/cli-config.json", {"permissions": {"allow": allow, "deny": deny}})
    user.has(".cursor/permissions.json", {"terminalAllowlist": ["git log"], "mcpAllowlist": ["a:*", "*:find"]})
    user.has(".cursor/commands/go.md", "It costs $5.")
    user.has(".cursor/agents/critic.md", "---\ndescription: d\nreadonly: true\nmodel: fast\n---\nBe hard.")
    user.imports()
    assert user.config["mcp_servers"] == {
        "a": {"command": "npx", "args": ["-y", "a b"], "env": {"A": "${B}", "C": f"{user.path}/c"}}
    }
    assert user.rules == {
        "allow": [
            "shell(ls *)",
            "shell(npm test)",
            "edit(./a.md)",
            "edit(./*)",
            "mcp(a__find)",
            "shell(git log *)",
            "mcp(a)",
        ],
        "deny": ["shell(rm -rf *)", "shell(curl *)", "read(.env*)", "fetch(*.example.test)"],
    }
    assert user.text("commands/go.md") == "It costs \\$5.\n"
    assert (agent(user, "critic").tools.read_only, agent(user, "critic").model) == (True, None)


def test_goose_in_chat_mode_allows_nothing(user):
    user.has(".config/goose/config.yaml", "GOOSE_MODE: chat")
    user.has(".config/goose/permission.yaml", "user: {always_allow: [developer__shell]}")
    assert (len(user.imports().warnings), user.rules) == (1, {})
