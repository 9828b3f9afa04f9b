"""What a hook is given."""

import json
import sys

import pytest

from support.files import put, script
from support.galley import KEY
from support.processes import until
from support.user_hooks import PATCH, hook, result_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")


async def test_each_event_gets_claude_codes_fields(editor, model, home, project, record):
    events = ("session_start", "prompt", "before_tool", "after_tool", "stop", "waiting")
    home.configure('mode = "edit"\n' + "".join(hook(event, record.command) for event in events))
    await result_of(editor, model, "write", path="a.txt", content="é")
    await until(lambda: len(record()) == 6)
    start, prompt, before, after, stop, waiting = inputs = record()
    names = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "Notification"]
    assert [it["hook_event_name"] for it in inputs] == names
    assert {(it["session_id"], it["cwd"]) for it in inputs} == {(editor.session, str(project))}
    assert (start["source"], prompt["prompt"], before["tool_name"]) == ("startup", "Go.", "write")
    assert before["tool_input"] == {"path": "a.txt", "content": "é", "file_path": str(project / "a.txt")}
    assert after["tool_response"]["success"] is True
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")
    assert waiting["notification_type"] == "idle_prompt"


async def test_a_hook_from_claude_codes_folder_gets_its_tool_names(editor, model, home, project, record):
    script(project / ".claude/hooks/guard", record.command)
    home.configure(hook("before_tool", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard'))
    await result_of(editor, model, "shell", command="true")
    assert record()[0]["tool_name"] == "Bash"


async def test_no_key_reaches_a_hook_or_comes_back_from_one(editor, model, home, project, record, tmp_path):
    put(tmp_path / "key", KEY)
    command = f"{record.command}; env >{tmp_path}/env; (cat {tmp_path}/key; printf '\\033[2J'; seq 99999) >&2; exit 2"
    home.configure(hook("before_tool", command))
    result, turn = await result_of(editor, model, "shell", command=f"echo {KEY} $(touch injected)")
    assert KEY not in record.path.read_text() + (tmp_path / "env").read_text() + result + turn.cards[0].output
    assert "\x1b" not in result
    assert len(result) < 11_000
    assert not (project / "injected").exists()


@pytest.mark.parametrize(
    ("match", "tool", "arguments", "runs"),
    [
        ("shell", "shell", {"command": "true"}, 1),
        ("shell", "write", {"path": "a.py", "content": ""}, 0),
        ("shell(git push *)", "shell", {"command": "true || env git push"}, 1),
        ("shell(git push *)", "shell", {"command": "true || $x push"}, 1),
        ("shell(git push *)", "shell", {"command": "echo git"}, 0),
        ("edit(*.py)", "write", {"path": "src/a.py", "content": ""}, 1),
        ("edit(*.py)", "write", {"path": "a.md", "content": ""}, 0),
        ("edit(*.py)", "write", {"path": "link.py", "content": ""}, 1),
        ("edit(*.py)", "apply_patch", {"patch": PATCH}, 2),
    ],
)
async def test_a_match_covers_what_a_deny_rule_would(
    editor, model, home, project, record, match, tool, arguments, runs
):
    (project / "link.py").symlink_to("target.md")
    facts = f"context_window = 100000\napply_patch = {json.dumps(tool == 'apply_patch')}"
    home.configure(hook("before_tool", record.command, match=match), facts=facts)
    await result_of(editor, model, tool, **arguments)
    assert len({json.dumps(it) for it in record()}) == runs
