"""The modes that have a sandbox, and the tools that need a session."""

import shutil
import sys

import pytest

from support.galley import spawned
from support.model import call, text
from support.outside import program
from support.processes import is_running, pid_in, until


@pytest.fixture
def sandbox():
    program("sandbox-exec" if sys.platform == "darwin" else "bwrap")


async def test_auto_runs_commands_unasked_but_confined(sandbox, editor, home, model, project, tmp_path):
    (project / ".env").write_text("swordfish")
    home.configure('mode = "auto"\npermissions.deny = ["read(.env)"]')
    script = f"touch made; touch {home.path}/escaped; mkdir -p .galley; touch .galley/a; cat .env {home.config}"
    model.replies(call("shell", command=script), text("Done."))
    turn = await editor.prompt(answer="reject")
    assert turn.questions == []
    assert sorted(path.name for path in project.iterdir()) == [".env", "made"]
    assert not (home.path / "escaped").exists()
    assert not any(secret in model.requests[1].tool_results[0] for secret in ("swordfish", "MOCK_KEY"))


async def test_a_workdir_in_the_sessions_tmp_has_the_name_that_the_model_gave(sandbox, editor, home, model):
    home.configure('mode = "auto"')
    model.replies(call("shell", command="mkdir /tmp/q"), call("shell", command="pwd", workdir="/tmp/q"), text("Done."))
    await editor.prompt()
    assert model.requests[-1].tool_results[-1] == "/tmp/q\n"


async def test_leaving_the_sandbox_asks_and_says_so(sandbox, editor, home, model, tmp_path):
    home.configure('mode = "auto"\npermissions.allow = ["shell"]')
    model.replies(call("shell", command="touch ../outside", outside_sandbox=True), text("Done."))
    [question] = (await editor.prompt()).questions
    assert [option["name"] for option in question["options"]][:2] == [
        "Allow outside the sandbox",
        "Always allow `touch ../outside` outside the sandbox",
    ]
    assert (tmp_path / "outside").exists()


async def test_plan_looks_but_changes_nothing(sandbox, editor, home, model, project):
    (project / "a.txt").write_text("apple")
    home.configure('mode = "plan"\npermissions.allow = ["shell", "edit"]')
    tries = call("shell", command="cat a.txt; touch b") + call("shell", command="touch c", outside_sandbox=True)
    model.replies(tries + call("write", path="d", content="d"), text("A plan."), text("At work."))
    turn = await editor.prompt("Plan it.")
    assert (turn.questions, [path.name for path in project.iterdir()]) == ([], ["a.txt"])
    assert model.requests[1].tool_results[0].startswith("apple")
    await editor.set_mode("edit")
    await editor.prompt("Do it.")
    on, plan, off, do = model.requests[2].user_texts
    assert ("Plan mode is on" in on, plan, "may change files" in off, do) == (True, "Plan it.", True, "Do it.")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="macOS always has its sandbox")
@pytest.mark.parametrize(("mode", "questions"), [("auto", 1), ("plan", 0)])
async def test_with_no_sandbox_nothing_runs_unasked(home, model, project, tmp_path, mode, questions):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    model.replies(call("shell", command="echo > marker"), text("Done."))
    async with spawned(project, "--mode", mode, env={"PATH": str(tmp_path)}) as editor:
        turn = await editor.prompt(answer="reject")
    assert "There is no sandbox" in turn.text
    assert (len(turn.questions), list(project.iterdir())) == (questions, [])


async def test_a_background_job_outlives_its_turn_and_ends_with_the_session(editor, model, project):
    model.replies(call("shell", command="echo $$ > pid; exec sleep 60", background=True), text("Started."))
    await editor.prompt()
    pid = await pid_in(project / "pid")
    assert is_running(pid)
    await editor.end_input()
    await until(lambda: not is_running(pid))


@pytest.mark.parametrize(
    ("name", "offered", "absent"), [("gpt-5", "apply_patch", "edit"), ("m", "edit", "apply_patch")]
)
async def test_a_model_gets_the_edit_format_that_it_knows(editor, model, monkeypatch, name, offered, absent):
    monkeypatch.setenv("GALLEY_MODEL", f"mock/{name}")
    model.replies(text("Hello."))
    await editor.prompt()
    assert offered in model.requests[0].tool_names
    assert absent not in model.requests[0].tool_names
