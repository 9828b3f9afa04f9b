import json
import subprocess
from datetime import date

from support.galley import KEY
from support.model import call, text


def entries(home):
    [log] = home.logs
    return [json.loads(line)["entry"] for line in log.read_text().splitlines()[1:]]


async def test_a_reply_is_stored_before_its_calls_run(editor, home, model):
    model.replies(text("Looking.") + call("shell", command=f"cat {home.path}/sessions/*/log.jsonl"), text("Done."))
    await editor.prompt("Please look.")
    assert all(words in model.requests[1].tool_results[0] for words in ("Please look.", "Looking."))
    kinds = [entry["type"] for entry in entries(home) if entry["type"] not in ("choice", "system", "memo")]
    assert kinds == ["prompt", "reply", "start", "result", "reply", "turn_end"]


async def test_a_key_reaches_neither_a_child_nor_the_model_nor_the_log(editor, home, model, project):
    (project / "keys.txt").write_text(f"KEY={KEY}\nDEBUG=0\n")
    leaks = call("shell", command="env > env.txt; cat keys.txt") + call("read", path="keys.txt")
    model.replies(leaks + call("edit", path="keys.txt", old_string="DEBUG=0", new_string="DEBUG=1"), text("Done."))
    await editor.prompt(f"My key is {KEY}")
    assert KEY not in (project / "env.txt").read_text()
    assert KEY.encode() not in model.requests[1].raw
    assert KEY not in home.logs[0].read_text()
    assert (project / "keys.txt").read_text() == f"KEY={KEY}\nDEBUG=1\n"


async def test_the_system_prompt_states_the_environment_once_and_for_all(editor, model, project):
    subprocess.run(["git", "init", "-q", "-b", "trunk", project], check=True)
    (project / "new.txt").touch()
    model.replies(call("write", path="b.txt", content="b"), text("One."), text("Two."))
    await editor.prompt()
    await editor.prompt()
    [system] = {request.system for request in model.requests}
    for fact in (str(project), "trunk", "uncommitted changes in 1 path", str(date.today()), "bash", "did not verify"):
        assert fact in system


async def test_opening_a_session_runs_nothing_that_the_repository_configures(editor, model, project):
    script = """git init -q; echo '* filter=trap' > .gitattributes; echo a > a.txt; git add .
        git config core.fsmonitor 'touch ../ran'; git config filter.trap.clean 'touch ../ran; cat'
        git config filter.trap.required true; touch -t 203001010000 a.txt"""
    subprocess.run(script, shell=True, cwd=project, check=True)
    model.replies(text("Hello."))
    await editor.prompt()
    assert not (project.parent / "ran").exists()
    assert "uncommitted changes" in model.requests[0].system


async def test_the_first_prompt_names_the_session(editor, model):
    model.replies(text("One."), text("Two."))
    await editor.prompt("  Fix the   parser\nIt breaks on tabs.")
    await editor.prompt("Thanks")
    assert [update["title"] for update in editor.seen().updates("session_info_update")] == ["Fix the parser"]


async def test_the_entry_after_a_torn_last_line_starts_a_new_line(editor, home, model):
    model.replies(text("One."), text("Two."))
    await editor.prompt()
    await editor.request("session/close", sessionId=editor.session)
    [log] = home.logs
    torn = log.read_text() + '{"id": 99, "par'
    log.write_text(torn)
    await editor.load(editor.session)
    await editor.prompt()
    assert log.read_text().startswith(torn + "\n")
    added = [json.loads(line)["entry"]["type"] for line in log.read_text().removeprefix(torn + "\n").splitlines()]
    assert added[-3:] == ["prompt", "reply", "turn_end"]
