import asyncio
import json
import sys

import pytest

from support.editor import Refused, selected
from support.files import put
from support.galley import KEY, in_process, run
from support.model import call, text
from support.outside import program
from support.processes import is_running, pid_in, until
from support.zed_like import Buffers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")

UPPERCASE = "for f in *.txt; do tr a-z A-Z <$f >$f.new && mv $f.new $f; done"
PATCH = "*** Begin Patch\n*** Add File: a.py\n+a\n*** Add File: b.py\n+b\n*** Add File: c.md\n+c\n*** End Patch"


def hook(event, command, **more):
    fields = {"event": event, "command": command, **more}
    return "[[hooks]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())


def script(path, body):
    put(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def printing(fields):
    return f"echo '{json.dumps(fields)}'"


def sent(model):
    return json.dumps(model.requests[-1].body)


class Record:
    """A command that stores each input that it gets."""

    def __init__(self, path):
        self.path, self.command = path, f"cat >>{path}"

    def __call__(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()] if self.path.exists() else []


@pytest.fixture
def record(tmp_path):
    return Record(tmp_path / "inputs.jsonl")


async def result_of(editor, model, tool, answer="allow", **arguments):
    model.replies(call(tool, **arguments), text("Done."))
    turn = await editor.prompt(answer=answer)
    return model.requests[-1].tool_results[-1], turn


# What a hook is given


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


# Guards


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


# Prompts, the start and the stop


@pytest.mark.parametrize("code", [1, 2])
async def test_a_blocked_prompt_never_reaches_the_model(editor, model, home, code):
    home.configure(hook("prompt", f"if grep -q 'pass[w]ord'; then echo Keep it. >&2; exit {code}; fi; expr 1000 + 234"))
    with pytest.raises(Refused, match="Keep it"):
        await editor.prompt("My password.")
    model.replies(text("Hello."))
    await editor.prompt("Hello.")
    assert "password" not in sent(model)
    assert "1234" in sent(model)


async def test_a_prompt_that_is_cancelled_during_its_hook_is_withdrawn(editor, model, home, project):
    home.configure(hook("prompt", "if grep -q 'pass[w]ord'; then echo $$ >pid; sleep 600; fi"))
    await editor.new_session()
    turn = editor.begin("My password.")
    await pid_in(project / "pid")
    editor.cancel()
    await turn
    model.replies(text("Hello."))
    await editor.prompt("Hello.")
    assert "password" not in sent(model)


async def test_steering_passes_the_prompt_hooks(editor, model, home):
    home.configure(hook("prompt", "! grep -q 'pass[w]ord' || exit 2"))

    async def steer(_):
        for said in ("My password.", "Be brief."):
            prompt = [{"type": "text", "text": said}]
            await editor.request("_session/steering", sessionId=editor.session, prompt=prompt)
        return selected("allow")

    _, turn = await result_of(editor, model, "shell", steer, command="touch a")
    assert "blocked this prompt" in turn.text
    assert "password" not in sent(model)
    assert "Be brief." in sent(model)


async def test_what_the_start_prints_is_told_once_and_outlasts_an_undo(editor, model, home, record):
    home.configure(hook("session_start", f"{record.command}; expr 424000 + 242424"))
    model.replies(text("One."), text("Two."), text("Three."))
    for prompt in ("One.", "/undo", "Two.", "Three."):
        await editor.prompt(prompt)
    assert sent(model).count("666424") == 1
    assert len(record()) == 1


async def test_a_stop_hook_sends_the_model_back(editor, model, home):
    home.configure(hook("stop", """grep -q '"stop_hook_active": true' || { expr 1000 + 234 >&2; exit 2; }"""))
    model.replies(text("Done."), text("Now done."))
    assert "Now done." in (await editor.prompt()).text
    assert "1234" in model.requests[-1].user_texts[-1]


@pytest.mark.slow
def test_a_stop_hook_cannot_loop_for_ever(model, home, project):
    home.configure(hook("stop", "exit 2"))
    model.replies(*[text("Done.")] * 6)
    done = run("run", "Go.", cwd=project)
    assert len(model.requests) == 6
    assert done.returncode == 4
    assert "still objects" in done.stderr


async def test_a_failure_after_a_call_is_named_and_blocks_nothing(editor, model, home, project):
    home.configure(hook("after_tool", "exit 3") + hook("stop", "exit 4"))
    _, turn = await result_of(editor, model, "write", path="a.txt", content="")
    assert "after_tool hook `exit 3` failed" in turn.text
    assert "stop hook `exit 4` failed" in turn.text
    assert turn.cards[0].status == "completed"


# Waiting


async def test_a_question_is_announced_and_does_not_wait_for_the_hook(editor, model, home, record, tmp_path):
    home.configure(hook("waiting", f"{record.command}; until [ -e {tmp_path}/end ]; do sleep 0.05; done"))

    async def answer(_):
        await until(record)
        return selected("allow")

    await result_of(editor, model, "shell", answer, command="touch a")
    assert record()[0]["notification_type"] == "permission_prompt"
    assert "touch a" in record()[0]["message"]
    (tmp_path / "end").touch()


async def test_a_subagents_question_is_announced(editor, model, home, record):
    home.configure(hook("waiting", record.command))

    async def answer(_):
        await until(record)
        return selected("allow")

    model.replies(call("task", title="T", prompt="P"), call("shell", command="touch a"), text("Done."), text("Done."))
    await editor.prompt(answer=answer)
    assert record()[0]["notification_type"] == "permission_prompt"


@pytest.mark.slow
def test_a_run_waits_for_its_notification_and_announces_no_question_to_nobody(model, home, project, record):
    home.configure(hook("waiting", f"sleep 1; {record.command}"))
    model.replies(call("shell", command="touch a"), text("Done."))
    run("run", "Go.", cwd=project)
    assert [it["notification_type"] for it in record()] == ["idle_prompt"]


# Formatters


@pytest.mark.parametrize("event", ["after_tool", "stop"])
@pytest.mark.parametrize("has_buffers", [False, True])
async def test_a_formatters_changes_are_seen_and_undone(model, home, project, event, has_buffers):
    program("git")
    home.configure(hook(event, UPPERCASE, **({"match": "edit"} if event == "after_tool" else {})))
    edited, other = put(project / "a.txt", "one\n"), put(project / "b.txt", "other\n")
    async with in_process(project) as editor:
        await editor.initialize(fs={"readTextFile": has_buffers, "writeTextFile": has_buffers})
        Buffers(editor)
        model.replies(
            call("read", path="b.txt"), call("edit", path="a.txt", old_string="one", new_string="two"), text("Done.")
        )
        await editor.prompt()
        assert (edited.read_text(), other.read_text()) == ("TWO\n", "OTHER\n")
        model.replies(call("write", path="a.txt", content="x\n"), call("write", path="b.txt", content="y\n"), text("."))
        await editor.prompt()
        assert (edited.read_text(), other.read_text()) == ("X\n", "Y\n")
        assert "A hook then changed" in sent(model)
        assert "a.txt: changed" not in sent(model)
        await editor.prompt("/undo")
        await editor.prompt("/undo")
        assert (edited.read_text(), other.read_text()) == ("one\n", "other\n")


async def test_a_formatter_is_followed_while_the_editors_buffer_is_stale(model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    put(project / ".gitignore", "a.txt\n")
    path = put(project / "a.txt", "one\n")
    async with in_process(project) as editor:
        await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
        buffers = Buffers(editor)
        write = editor.handlers["fs/write_text_file"]
        editor.handlers["fs/write_text_file"] = lambda it: write(it) or buffers.held.update({path: it["content"]}) or {}
        result, _ = await result_of(editor, model, "edit", path="a.txt", old_string="one", new_string="two")
        assert result.endswith("-two\n+TWO")
        await editor.prompt("/undo")
        assert path.read_text() == "one\n"


async def test_a_formatters_change_to_a_large_file_is_named_and_not_compared(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    result, _ = await result_of(editor, model, "write", path="a.txt", content="one\n" + f"{'X' * 999}\n" * 101)
    assert result.endswith("A hook then changed a.txt. Read a file again before you quote from it.")


async def test_undo_removes_a_new_file_that_was_formatted(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    await result_of(editor, model, "write", path="a.txt", content="one")
    await editor.prompt("/undo")
    assert not (project / "a.txt").exists()
    await editor.prompt("/redo")
    assert (project / "a.txt").read_text() == "ONE"


async def test_a_hook_after_a_command_shares_that_commands_checkpoint(editor, model, home):
    program("git")
    home.configure(hook("after_tool", UPPERCASE, match="shell"))
    await result_of(editor, model, "shell", command="echo one > a.txt")
    assert len(list(home.path.glob("checkpoints/*/steps/*"))) == 1
    assert "+ONE" in (await editor.prompt("/diff")).text


async def test_an_edit_is_undone_after_a_cancel_during_its_formatter(editor, model, home, project, tmp_path):
    program("git")
    home.configure('mode = "edit"\n' + hook("after_tool", f"{UPPERCASE}; echo $$ >{tmp_path}/pid; sleep 600"))
    edited, other = put(project / "a.txt", "one\n"), put(project / "b.txt", "other\n")
    await editor.new_session()
    model.replies(call("edit", path="a.txt", old_string="one", new_string="two"))
    turn = editor.begin("Go.")
    await pid_in(tmp_path / "pid")
    editor.cancel()
    await turn
    assert "not covered, and" not in (await editor.prompt("/undo")).text
    assert (edited.read_text(), other.read_text()) == ("one\n", "other\n")


async def test_a_subagent_sees_a_formatters_changes(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    writes = [call("write", path="a.txt", content=content) for content in ("one", "two")]
    model.replies(call("task", title="T", prompt="P"), *writes, text("Done."), text("Done."))
    await editor.prompt()
    assert (project / "a.txt").read_text() == "TWO"


async def test_a_formatter_does_not_hide_the_users_change(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    put(project / "b.txt", "old")
    await result_of(editor, model, "read", path="b.txt")
    put(project / "b.txt", "the user's")
    await result_of(editor, model, "write", path="a.txt", content="")
    result, _ = await result_of(editor, model, "write", path="b.txt", content="")
    assert "has changed since you read it" in result


# Trust, scripts and the sandbox


@pytest.mark.slow
async def test_a_projects_hooks_need_trust_and_run_at_its_root(editor, model, project):
    put(project / ".galley/config.toml", hook("prompt", "./scripts/note"))
    script(project / "scripts/note", "touch ran")
    for name in (".git", "sub"):
        (project / name).mkdir()
    model.replies(text("One."), text("Two."))
    await editor.prompt()
    assert not (project / "ran").exists()
    shown = (await asyncio.to_thread(run, "trust", project)).stdout
    assert "prompt: ./scripts/note" in shown
    assert "needs no new trust: scripts/note" in shown
    await editor.new_session(project / "sub")
    await editor.prompt()
    assert (project / "ran").exists()


@pytest.mark.parametrize(
    "command",
    ["./guard", "sh guard", '"$GALLEY_PROJECT_DIR"/guard', "cat | timeout 9 ./guard", "sh -c './guard'", ". ./guard"],
)
async def test_a_guard_whose_script_has_changed_blocks(editor, model, home, project, command):
    script(project / "guard", "exit 0")
    home.configure(hook("before_tool", command))
    assert "Not run" not in (await result_of(editor, model, "shell", command="echo 'touch ran' >guard"))[0]
    assert "has changed since the session began" in (await result_of(editor, model, "shell", command="true"))[0]
    assert not (project / "ran").exists()


async def test_a_file_that_a_hook_only_reads_may_change(editor, model, home, project):
    put(project / "notes", "")
    home.configure(hook("before_tool", "cat notes"))
    await result_of(editor, model, "shell", command="echo a >notes")
    assert "Not run" not in (await result_of(editor, model, "shell", command="true"))[0]


async def test_in_auto_a_hooks_script_changes_only_with_approval(auto_user, editor, model, home, project):
    guard = script(project / "scripts/guard", "exit 0")
    home.configure(hook("before_tool", "./scripts/guard"))
    await result_of(editor, model, "shell", command="echo changed >>scripts/guard; mv scripts other; touch ran")
    assert (project / "ran").exists()
    assert "changed" not in guard.read_text()
    _, turn = await result_of(editor, model, "edit", path="scripts/guard", old_string="exit 0", new_string="exit 2")
    assert len(turn.questions) == 1
    assert "blocked this call" in (await result_of(editor, model, "shell", command="true"))[0]


@pytest.mark.parametrize("has_rule", [False, True])
async def test_in_auto_a_hook_leaves_the_sandbox_only_by_a_rule(auto_user, editor, model, home, project, has_rule):
    script(project / "format", f"cat >input.json; touch {auto_user}/outside; exit 0")
    rules = '[permissions]\nallow = ["unconfined(./format)"]\n' * has_rule
    home.configure(rules + hook("after_tool", "./format"))
    await result_of(editor, model, "write", path="a.txt", content="")
    assert json.loads((project / "input.json").read_text())["tool_name"] == "write"
    assert (auto_user / "outside").exists() == has_rule


@pytest.mark.parametrize("mode", ["auto", "plan"])
async def test_a_script_in_a_hidden_folder_runs_in_the_sandbox(auto_user, editor, model, home, mode):
    script(auto_user / ".claude/hooks/guard", "cat ~/.claude/secret >&2; expr 1000 + 234 >&2; exit 2")
    put(auto_user / ".claude/secret", "private")
    home.configure(hook("before_tool", "~/.claude/hooks/guard"))
    await editor.set_mode(mode)
    result, _ = await result_of(editor, model, "shell", command="true")
    assert "1234" in result
    assert "private" not in result


async def test_a_guard_loads_no_program_or_module_of_the_model(editor, model, home, project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project}/bin:/usr/bin:/bin")
    script(project / "bin/cat", "touch ran")
    put(project / "json.py", "open('ran', 'w')")
    home.configure(hook("before_tool", f"cat; {sys.executable} -c 'import json'"))
    assert "Not run" not in (await result_of(editor, model, "glob", pattern="*"))[0]
    assert not (project / "ran").exists()


async def test_in_auto_a_notification_leaves_the_sandbox_unless_it_names_the_project(
    auto_user, editor, model, home, project
):
    script(project / "notify", f"touch {auto_user}/escaped; touch ran")
    commands = (f"pwd >{auto_user}/notified", "./notify", "cat >input.json")
    home.configure("".join(hook("waiting", command) for command in commands))
    model.replies(text("Done."))
    await editor.prompt()
    await until(
        lambda: (project / "ran").exists() and (project / "input.json").exists() and (auto_user / "notified").exists()
    )
    await until(lambda: (auto_user / "notified").read_text() == "/\n")
    assert not (auto_user / "escaped").exists()


async def test_a_guard_that_imports_a_module_keeps_the_projects_trust(editor, model, project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    put(project / ".galley/config.toml", hook("before_tool", f"{sys.executable} .galley/guard.py"))
    put(project / ".galley/guard.py", "import rules\nraise SystemExit(rules.CODE)")
    put(project / ".galley/rules.py", "CODE = 2")
    await asyncio.to_thread(run, "trust", project)
    for _ in range(2):
        await editor.new_session()
        assert "blocked this call" in (await result_of(editor, model, "glob", pattern="*"))[0]


async def test_a_notification_loads_no_module_of_the_project_in_any_mode(editor, model, home, project, record):
    put(project / "json.py", "open('ran', 'w')")
    home.configure(hook("waiting", f"{sys.executable} -c 'import json'; {record.command}"))
    model.replies(text("Done."))
    await editor.prompt()
    await until(record)
    assert not (project / "ran").exists()
