"""What Claude Code's rules and hooks become. An allow rule never covers more, and a restriction never less."""

import pytest

from galley.agent.config.other_agents.claude import translate_settings
from galley.agent.config.other_agents.mcp_servers import translate_servers


def translated(effect, rule, of_project=True):
    result = translate_settings({"permissions": {effect: [rule]}}, of_project=of_project)
    return result.layer.get("permissions", {}).get(effect, []), result


@pytest.mark.parametrize(
    ("effect", "rule", "rules"),
    [
        ("allow", "Bash(*)", ["shell"]),
        ("allow", "Bash(npm run test:*)", ["shell(npm run test *)"]),
        (
            "deny",
            "Bash(curl http://example.test/:*)",
            ["shell(curl http://example.test/ *)", "shell(curl http://example.test/*)"],
        ),
        ("deny", "bash(rm\xa0*)", ["shell(rm *)"]),
        ("deny", "bash(rm:*)", ["shell(rm *)"]),
        ("allow", r"Bash(python -c 'print\(1\)')", ["shell(python -c 'print(1)')"]),
        ("allow", "Edit(/src/**)", ["edit(./src/**)"]),
        ("allow", "Read(//tmp/**)", ["read(/tmp/**)"]),
        ("deny", "Read(/etc/passwd)", ["read(./etc/passwd)", "read(/etc/passwd)"]),
        ("deny", "Edit(/**)", ["edit(./**)"]),
        ("deny", "Read(./.env)", ["read(.env)"]),
        ("ask", "Write(secrets/**)", ["edit(secrets)"]),
        ("deny", "Read(~/.aws/**)", ["read(~/.aws/**)"]),
        ("deny", r"Read(C:\secret\**)", ["read(C:/secret/**)"]),
        ("deny", r"Read(C:\\secret\\key.txt)", ["read(C:/secret/key.txt)"]),
        ("ask", r"Edit(~\.ssh\**)", ["edit(~/.ssh/**)"]),
        ("deny", r"Edit(.\a\b)", ["edit(./a/b)"]),
        ("allow", "WebFetch(domain:docs.example.test)", ["fetch(docs.example.test)"]),
        ("allow", "WebSearch", ["search"]),
        ("allow", "mcp__github__get_issue", ["mcp(github__get_issue)"]),
        ("deny", "mcp__*", ["mcp(*)"]),
        ("allow", "TodoWrite", []),
    ],
)
def test_a_rule_keeps_its_meaning(effect, rule, rules):
    found, result = translated(effect, rule)
    assert (found, result.left_out) == (rules, [])


@pytest.mark.parametrize(
    "rule", ["Write", "Write(docs/**)", "mcp__*", "mcp__db__query(table:a)", "*", "WebSearch(news)", "Bash(a | b)", 7]
)
def test_an_allow_rule_that_would_cover_more_is_left_out(rule):
    found, result = translated("allow", rule)
    assert (found, len(result.left_out), result.unenforced) == ([], 1, [])


@pytest.mark.parametrize("rule", ["Bash(curl * | sh)", "Agent(Explore)", "Read(!.env.example)", "Glob"])
def test_a_restriction_that_cannot_hold_is_named(rule):
    found, result = translated("deny", rule)
    assert (found, result.unenforced) == ([], [rule])


@pytest.mark.parametrize(
    ("effect", "rule"), [("allow", r"Read(C:\docs\**)"), ("deny", r"Read(C:\a \(x86\)\b)"), ("deny", r"Read(a\*b)")]
)
def test_a_backslash_that_may_not_be_meant_as_a_slash_is_not_made_one(effect, rule):
    found, result = translated(effect, rule)
    assert (found, len(result.left_out)) == ([], 1)


def test_an_allow_rule_for_write_beside_the_same_for_edit_is_not_reported():
    result = translate_settings({"permissions": {"allow": ["Write(a/**)", "Edit(a/**)"]}}, of_project=True)
    assert (result.layer, result.left_out) == ({"permissions": {"allow": ["edit(a/**)"]}}, [])


def test_a_slash_in_the_users_own_allow_rule_does_not_open_every_project():
    assert translated("allow", "Edit(/src/**)", of_project=False)[0] == ["edit(~/.claude/src/**)"]


@pytest.mark.parametrize(
    ("event", "group", "words"),
    [
        ("PreCompact", {"hooks": [{"command": "true"}]}, "no such event"),
        ("Stop", {"hooks": [{"type": "prompt", "prompt": "Done?"}]}, "only hooks that are commands"),
        ("SessionStart", {"matcher": "compact", "hooks": [{"command": "true"}]}, "no hook on `compact`"),
        ("PreToolUse", {"matcher": "Bash(", "hooks": [{"command": "true"}]}, "not a regular expression"),
        ("Stop", {"hooks": [{"command": 7}]}, "valid string"),
    ],
)
def test_a_hook_that_cannot_run_is_named_with_the_reason(event, group, words):
    result = translate_settings({"hooks": {event: [group]}}, of_project=True)
    assert (result.layer, words in result.left_out[0]) == ({}, True)


def test_a_bad_server_is_named_without_its_values_and_the_others_are_kept():
    servers = {
        "port": {"command": "serve", "args": ["--port", 80], "env": {"DEBUG": True}},
        "old": {"type": "sse", "url": "https://example.test/sse", "oauth": {"clientId": "app", "scopes": "a b"}},
        "off": {"command": "serve", "disabled": True},
        "socket": {"type": "ws", "url": "wss://example.test/?key=hush"},
    }
    result = translate_servers(servers)
    assert result.layer["mcp_servers"] == {
        "port": {"command": "serve", "args": ["--port", "80"], "env": {"DEBUG": "true"}},
        "old": {
            "url": "https://example.test/sse",
            "transport": "sse",
            "oauth": {"client_id": "app", "scopes": ["a", "b"]},
        },
    }
    assert [("`socket` is left out" in it, "hush" in it) for it in result.left_out] == [(True, False)]
