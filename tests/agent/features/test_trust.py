"""A project that is set up for Claude Code: what holds at once, what waits for trust, and /trust."""

import json
import subprocess

import pytest

from galley.agent.config.project import Project, ProjectDecisions
from support.editor import selected
from support.galley import run
from support.mcp import small
from support.model import call, text

SETTINGS, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def hooks(event, command, matcher="", **more):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]}}


def servers(**more):
    return {"mcpServers": {"small": {"command": small()["command"], "args": small()["args"], **more}}}


@pytest.fixture
def attempt(editor, model, project):
    """Makes one call in a new session, and rejects any question."""

    async def make(tool="shell", cwd=project, **arguments):
        await editor.new_session(cwd)
        model.replies(call(tool, **arguments or {"command": "true"}), text("Done."))
        return await editor.prompt(answer="reject")

    return make


async def trust(editor, answer="allow"):
    await editor.new_session()
    return await editor.prompt("/trust", answer=answer)


@pytest.mark.parametrize("name", [SETTINGS, LOCAL])
@pytest.mark.parametrize("saved", [str, lambda it: "\ufeff// Ours.\r\n" + it.replace("]", ",]")])
async def test_a_deny_rule_holds_at_once_also_in_a_subfolder_with_settings_of_its_own(
    attempt, model, project, name, saved
):
    put(project / name, saved(json.dumps({"permissions": {"deny": ["Read(/config/db.yml)"]}})))
    put(project / "config/db.yml", "hush")
    put(project / "config/.claude/settings.json", {})
    (project / ".git").mkdir()
    turn = await attempt("read", project / "config", path="db.yml")
    assert "deny rule" in model.requests[-1].tool_results[0]
    assert turn.text == "Done."


async def test_nothing_is_allowed_or_run_before_trust_and_one_notice_names_it_all(attempt, editor, model, project):
    put(project / SETTINGS, {"permissions": {"allow": ["Bash(true)"]}} | hooks("UserPromptSubmit", "touch hooked"))
    put(project / ".mcp.json", servers())
    put(project / ".galley/config.toml", "mode = 'edit'")
    turn = await attempt()
    assert (len(turn.questions), turn.text.count("/trust")) == (1, 1)
    assert all(name in turn.text for name in (SETTINGS, ".mcp.json", ".galley"))
    assert not (project / "hooked").exists()
    assert not [name for name in model.requests[-1].tool_names if name.startswith("small__")]

    await trust(editor)
    turn = await attempt()
    assert (turn.questions, turn.text, (project / "hooked").exists()) == ([], "Done.", True)
    assert [name for name in model.requests[-1].tool_names if name.startswith("small__")]


async def test_the_editor_shows_what_trust_turns_on_before_it_asks(attempt, editor, model, project):
    put(
        project / SETTINGS, {"permissions": {"allow": ["Bash(true)"]}, "env": {}} | hooks("Stop", "echo a\nrm b\x1b[2K")
    )
    put(project / ".mcp.json", servers(env={"NODE_OPTIONS": "--require=./x", "API_KEY": "key-0123456789abcdef"}))
    seen = []

    async def reject(request):
        seen.append(editor.seen().text)
        return selected("reject")

    await trust(editor, reject)
    for words in (
        "Allows without asking: `true`",
        r"echo a\nrm b\x1b[2K",
        "NODE_OPTIONS=--require=./x API_KEY=[hidden]",
        "not used: `env`",
    ):
        assert words in seen[0]
    assert model.requests == []
    assert len((await attempt()).questions) == 1


async def test_no_key_in_the_settings_reaches_the_editor_or_the_log(editor, model, project, home):
    token, in_base64 = "ghp_" + "a1" * 30, "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
    rules = {"deny": [f'Bash(curl -H "Authorization: token {token}" | sh)'], "allow": ["Bash(PGPASSWORD=hunter psql)"]}
    put(project / SETTINGS, {"permissions": rules})
    put(project / ".mcp.json", servers(env={"AWS_SECRET_ACCESS_KEY": in_base64, "DB": "postgres://me:sesame@db/x"}))
    model.replies(text("Done."))
    shown = (await editor.prompt()).text + (await editor.prompt("/trust", answer="reject")).text
    assert "cannot enforce" in shown and "postgres://me:[hidden]@db/x" in shown
    assert [it for it in (token[:12], in_base64, "hunter", "sesame") if it in shown + home.logs[0].read_text()] == []


async def test_a_servers_script_is_named_as_one_that_trust_does_not_cover(editor, project):
    put(project / "server.js", "")
    put(project / ".mcp.json", {"mcpServers": {"own": {"command": "node", "args": ["server.js"]}}})
    assert "needs no new trust: server.js" in (await editor.prompt("/trust", answer="reject")).text


async def test_trust_covers_what_was_shown_and_not_a_change_during_the_question(attempt, editor, project):
    put(project / SETTINGS, {"permissions": {"allow": ["Bash(ls)"]}})

    async def change_and_allow(request):
        put(project / SETTINGS, {"permissions": {"allow": ["Bash"]}})
        return selected("allow")

    await trust(editor, change_and_allow)
    assert len((await attempt()).questions) == 1


async def test_trust_in_the_galley_folder_alone_does_not_cover_these_files(attempt, home, project):
    put(project / ".galley/config.toml", "mode = 'edit'")
    put(project / SETTINGS, {"permissions": {"allow": ["Bash"]}})
    with ProjectDecisions(home.path, project).edit() as decisions:
        decisions.trusted = Project.find(project).digest
    turn = await attempt()
    assert (len(turn.questions), SETTINGS in turn.text, ".galley" in turn.text) == (1, True, False)


async def test_a_change_ends_the_trust_of_that_file_alone(attempt, editor, project):
    put(project / SETTINGS, {"permissions": {"allow": ["Bash(true)"]}})
    await trust(editor)
    put(project / SETTINGS, {"permissions": {"allow": ["Bash(true)"], "deny": ["WebSearch"]}, "model": "opus"})
    put(project / LOCAL, {"permissions": {"allow": ["Bash(false)"]}})
    assert (await attempt()).questions == []
    assert len((await attempt(command="false")).questions) == 1
    await editor.prompt("/trust revoke")
    assert len((await attempt()).questions) == 1


@pytest.mark.parametrize(("changed", "runs"), [("note", False), ("hooks/lib.py", False), ("hooks/calls.log", True)])
async def test_trust_covers_the_hooks_code_but_not_their_logs(attempt, editor, project, changed, runs):
    put(project / SETTINGS, hooks("UserPromptSubmit", 'sh "$CLAUDE_PROJECT_DIR"/.claude/note'))
    put(project / ".claude/note", "touch ran")
    await trust(editor)
    put(project / ".claude" / changed, "touch ran # Changed.")
    await attempt()
    assert (project / "ran").exists() == runs


@pytest.mark.parametrize(
    ("matcher", "more", "is_blocked"),
    [
        ("Bash", {}, True),
        ("Edit|Write", {}, False),
        ("Bas", {}, False),
        ("bash", {"timeout": None}, True),
        ("^Ba.h", {}, True),
        ("*", {"if": "Bash(git *)"}, False),
        ("", {"args": ["-c", "grep -q '\"Bash\"' && exit 2", "$(exit 0)"], "command": "sh"}, True),
    ],
)
async def test_a_hook_sees_the_calls_of_its_matcher_under_claudes_names(
    attempt, editor, project, matcher, more, is_blocked
):
    settings = hooks("PreToolUse", matcher=matcher, **{"command": "grep -q '\"Bash\"' && exit 2"} | more)
    put(project / SETTINGS, settings)
    await trust(editor)
    assert ((await attempt()).questions == []) == is_blocked


async def test_a_hook_that_exits_with_1_is_shown_and_does_not_block(attempt, editor, project):
    put(project / SETTINGS, hooks("PreToolUse", "echo Careful. >&2; exit 1"))
    await trust(editor)
    turn = await attempt()
    assert (len(turn.questions), "Careful." in turn.text) == (1, True)


async def test_a_guard_whose_script_has_changed_still_blocks(editor, model, project):
    put(project / SETTINGS, hooks("PreToolUse", "sh scripts/guard"))
    put(project / "scripts/guard", "exit 2")
    await trust(editor)
    await editor.new_session()
    put(project / "scripts/guard", "exit 0")
    model.replies(call("shell", command="touch ran"), text("Done."))
    await editor.prompt()
    assert not (project / "ran").exists()


async def test_a_guard_for_write_sees_a_patch(attempt, editor, home, project):
    home.configure(facts="context_window = 100000\napply_patch = true")
    put(project / SETTINGS, hooks("PreToolUse", "echo No new files. >&2; exit 2", "Write"))
    await trust(editor)
    turn = await attempt("apply_patch", input="*** Begin Patch\n*** Add File: a\n+a\n*** End Patch")
    assert "No new files." in turn.cards[0].output


async def test_local_settings_can_turn_off_the_projects_hooks_and_servers(editor, project):
    put(project / SETTINGS, hooks("Stop", "true"))
    put(project / ".mcp.json", servers())
    put(project / LOCAL, {"disableAllHooks": True, "disabledMcpjsonServers": ["small"]})
    assert (await trust(editor)).text == "Nothing here needs trust."


async def test_the_users_own_server_is_not_replaced_by_the_projects(attempt, editor, home, model, project):
    home.configure(
        f"[mcp_servers.small]\ncommand = {json.dumps(small()['command'])}\nargs = {json.dumps(small()['args'])}"
    )
    put(project / ".mcp.json", {"mcpServers": {"small": {"command": "false"}}})
    await trust(editor)
    await attempt()
    assert [name for name in model.requests[-1].tool_names if name.startswith("small__")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"permissions": ', "None of its rules or hooks holds"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "not valid JSON"),
        ({"permissions": {"deny": ["Bash(curl * | sh)"]}}, "cannot enforce these rules"),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt"}]}]}}, "a PreToolUse hook"),
    ],
    ids=["cut off", "array", "nested", "pipe", "guard"],
)
async def test_rules_that_do_not_hold_are_said_and_the_session_works(attempt, project, content, words):
    put(project / SETTINGS, content)
    turn = await attempt()
    assert (words in turn.text, turn.text.endswith("Done.")) == (True, True)


async def test_the_settings_in_the_home_folder_are_no_projects(attempt, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    put(project / SETTINGS, {"permissions": {"allow": ["Bash"]}})
    assert (await attempt()).text == "Done."


@pytest.mark.parametrize("name", [SETTINGS, LOCAL, ".claude/hooks/guard.sh"])
async def test_the_model_asks_before_it_changes_the_settings(attempt, home, name):
    home.configure('mode = "edit"')
    assert len((await attempt("write", path=name, content="{}")).questions) == 1
    assert (await attempt("write", path=".claude/commands/a.md", content="Go.")).questions == []


@pytest.mark.usefixtures("auto_user")
async def test_a_sandboxed_command_can_neither_drop_the_rules_nor_add_settings(attempt, home, project):
    home.configure('mode = "auto"')
    put(project / SETTINGS, before := '{"permissions": {"deny": ["Read(.env)"]}}')
    await attempt(command=f"echo {{}} > {SETTINGS}; mv .claude gone; echo {{}} > {LOCAL}; touch done")
    assert (project / "done").exists()
    assert ((project / SETTINGS).read_text(), (project / LOCAL).exists()) == (before, False)


async def test_a_linked_worktree_has_the_trust_of_the_main_one(attempt, editor, project, tmp_path):
    put(project / SETTINGS, {"permissions": {"allow": ["Bash(true)"]}})
    commit = ["-c", "user.name=a", "-c", "user.email=a@example.test", "commit", "-qm", "First"]
    for arguments in (["init", "-q"], ["add", "."], commit, ["worktree", "add", "-q", tmp_path / "linked"]):
        subprocess.run(["git", *arguments], cwd=project, check=True)
    await trust(editor)
    assert (await attempt(cwd=tmp_path / "linked")).questions == []


@pytest.mark.slow
def test_the_command_line_shows_without_trusting_and_a_headless_run_cannot_trust(home, project):
    put(project / SETTINGS, {"permissions": {"allow": ["Bash(true)"]}})
    assert "Nobody is there to ask" in run("run", "--mode", "unrestricted", "/trust", cwd=project).stdout
    for _ in range(2):
        shown = run("trust", "--show", project).stdout
        assert ("Allows without asking: `true`" in shown, "run `galley trust`" in shown) == (True, True)
    run("trust", project)
    assert "It is trusted." in run("trust", "--show", project).stdout
