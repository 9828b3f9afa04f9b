import asyncio

import pytest

from galley.tools.workspace.local import LocalWorkspace
from support.editor import Refused
from support.model import call, text
from support.outside import missing
from support.processes import until
from support.zed_like import Terminals, screen

SLOW = "echo begun; touch begun; sleep 30"


@pytest.fixture
async def displaying(editor):
    await editor.initialize(_meta={"terminal_output": True}, terminal=True)
    return editor


@pytest.fixture
async def terminals(displaying, home):
    home.configure("[editor]\nterminal = true")
    return Terminals(displaying)


async def run(editor, model, command, answer="allow", **more):
    model.replies(call("shell", command=command, **more), text("Done."))
    return await editor.prompt(answer=answer)


async def cancelled(editor, model, when):
    model.replies(call("shell", command=SLOW))
    await editor.new_session()
    turn = editor.begin()
    await until(when)
    editor.cancel()
    return await turn


async def test_output_is_sent_once_however_long(displaying, model):
    turn = await run(displaying, model, "seq 35000; exit 3")
    assert screen(turn) == ("".join(f"{number}\n" for number in range(1, 35001)) + "[Exit code 3]", 3)


async def test_a_replay_fills_the_terminal(displaying, model):
    turn = await run(displaying, model, "echo a && echo b")
    assert screen(turn) == screen(await displaying.load(displaying.session)) == ("a\nb\n", 0)


async def test_a_refused_command_shows_why(displaying, model):
    turn = await run(displaying, model, "touch a", answer="reject")
    assert screen(turn) == (model.requests[-1].tool_results[0], 1)


async def test_a_cancelled_command_shows_its_output_and_why(displaying, model):
    shown, code = screen(await cancelled(displaying, model, lambda: "terminal_output" in str(displaying.messages)))
    assert (shown.split()[:2], code) == (["begun", "Interrupted"], 1)


async def test_a_command_runs_in_the_editors_terminal_with_no_keys(editor, model, terminals):
    turn = await run(editor, model, 'echo "<$MOCK_KEY>" && exit 3')
    assert model.requests[-1].tool_results == ["<>\n[Exit code 3]"]
    assert terminals.asked == ["create", "wait_for_exit", "output", "release"]
    assert turn.cards[0]["content"] == [{"type": "terminal", "terminalId": "0"}]


async def test_a_timeout_kills_it_and_keeps_its_output(editor, model, terminals):
    await run(editor, model, SLOW, timeout=0.5)
    assert model.requests[-1].tool_results[0].startswith("begun\n[Timed out")
    assert terminals.asked[-3:] == ["kill", "output", "release"]


async def test_a_cancel_releases_the_terminal(editor, model, terminals, project):
    turn = await cancelled(editor, model, (project / "begun").exists)
    assert (turn.stop_reason, terminals.asked[-1]) == ("cancelled", "release")
    assert terminals.processes[0].returncode is not None


async def test_a_terminal_that_comes_after_the_cancel_is_released(editor, model, terminals):
    create, go = editor.handlers["terminal/create"], asyncio.Event()

    async def create_late(params):
        await go.wait()
        return await create(params)

    editor.handlers["terminal/create"] = create_late
    turn = await cancelled(editor, model, lambda: editor.seen().params("terminal/create"))
    go.set()
    await until(lambda: "release" in terminals.asked and terminals.processes[0].returncode is not None)
    assert turn.stop_reason == "cancelled"


async def test_a_terminal_that_fails_is_a_tool_error(editor, model, terminals):
    def refuse(params):
        raise Refused(-32603, "No terminals left")

    editor.handlers["terminal/create"] = refuse
    shown, _ = screen(await run(editor, model, "touch a"))
    assert "The editor failed terminal/create: No terminals left" in shown


async def test_a_confined_command_never_goes_to_the_editor(editor, model, terminals):
    if problem := await LocalWorkspace().sandbox_problem():
        missing(problem)
    await editor.set_mode("auto")
    await run(editor, model, "echo a")
    assert (model.requests[-1].tool_results, terminals.asked) == (["a\n"], [])


async def test_the_editors_terminal_gets_what_the_login_shell_adds(editor, model, terminals, tmp_path, monkeypatch):
    (tmp_path / ".profile").write_text("PATH=/from/profile:$PATH")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/sh")
    await run(editor, model, "echo $PATH")
    assert "/from/profile:" in model.requests[-1].tool_results[0]
    assert "create" in terminals.asked
