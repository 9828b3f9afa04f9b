"""Hooks that refuse a call, or end a turn."""

import json
import sys

import pytest

from support.galley import run
from support.model import call, text
from support.processes import is_running, pid_in
from support.user_hooks import hook, printing, result_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo Not here. >&2; exit 2", "Not here."),
        (printing({"decision": "block", "reason": "Old form."}), "Old form."),
        ("echo hello; " + printing({"hookSpecificOutput": {"permissionDecision": "deny"}}), "blocked this call"),
        (printing({"decision": "approve"}) + "; exit 2", "blocked this call"),
        ("""echo '{"decision": "block", "reason": "a "b""}'""", "cannot read"),
        (printing({"decision": "never"}), "cannot read"),
        (printing({"hookSpecificOutput": {"updatedInput": {"command": "true"}}}), "cannot change a call"),
        ("exit 1", "exit code 1"),
        ("./missing", "exit code 127"),
        ("yes >&2", "MB to stderr"),
    ],
)
async def test_a_guard_that_objects_or_fails_blocks_unasked(editor, model, home, project, command, said):
    home.configure(hook("before_tool", command))
    result, turn = await result_of(editor, model, "write", path="a.txt", content="")
    assert said in result
    assert turn.questions == []
    assert not (project / "a.txt").exists()


async def test_a_guard_that_hangs_is_ended_and_named(editor, model, home, project):
    home.configure(hook("before_tool", "echo $$ >pid; sleep 600", timeout=1))
    _, turn = await result_of(editor, model, "write", path="a.txt", content="")
    assert "hook `echo $$ >pid; sleep 600` did not end" in turn.text
    assert not is_running(await pid_in(project / "pid"))
    assert not (project / "a.txt").exists()


async def test_a_hook_never_grants(editor, model, home, project):
    home.configure(hook("before_tool", printing({"hookSpecificOutput": {"permissionDecision": "allow"}})))
    _, turn = await result_of(editor, model, "write", "reject", path="a.txt", content="")
    assert len(turn.questions) == 1
    assert not (project / "a.txt").exists()


@pytest.mark.parametrize("answer", ["allow", "reject"])
async def test_a_hook_can_have_the_user_asked(editor, model, home, project, answer):
    home.configure('mode = "edit"\n' + hook("before_tool", printing({"permissionDecision": "ask"})))
    _, turn = await result_of(editor, model, "write", answer, path="a.txt", content="new")
    (question,) = turn.questions
    assert [it["newText"] for it in question["toolCall"]["content"] if it["type"] == "diff"] == ["new"]
    assert (project / "a.txt").exists() == (answer == "allow")


async def test_continue_false_ends_the_turn(editor, model, home):
    home.configure(hook("before_tool", printing({"continue": False, "stopReason": "Enough."})))
    model.replies(call("shell", command="true"))
    assert "Enough." in (await editor.prompt()).text
    assert len(model.requests) == 1


@pytest.mark.slow
def test_continue_false_ends_a_subagent_too_and_a_run_says_why(model, home, project):
    home.configure(hook("before_tool", printing({"continue": False}), match="read"))
    model.replies(call("task", prompt="P"), call("glob", pattern="*"), text("More."))
    done = run("run", "Go.", cwd=project)
    assert (len(model.requests), done.returncode) == (2, 4)
    assert done.stderr.endswith("ended the turn.\n")


@pytest.mark.slow
def test_after_continue_false_at_the_stop_no_check_sends_the_model_back(model, home, project):
    home.configure(hook("stop", printing({"continue": False})))
    model.replies(text("Done."), text("More."))
    done = run("run", "--check", "false", "Go.", cwd=project)
    assert (len(model.requests), done.returncode) == (1, 4)


async def test_a_guard_holds_for_subagents_and_clients(editor, model, home, project):
    home.configure(hook("before_tool", "exit 2", match="edit"))
    model.replies(call("task", title="T", prompt="P"), call("write", path="a", content=""), text("No."), text("No."))
    await editor.prompt()
    assert "blocked this call" in model.requests[2].tool_results[0]
    arguments = {"path": "a", "content": ""}
    reply = await editor.request("_galley/tools/call", sessionId=editor.session, name="write", arguments=arguments)
    assert "blocked this call" in json.dumps(reply)
    assert not (project / "a").exists()
