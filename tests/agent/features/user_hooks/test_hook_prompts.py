"""Hooks on a prompt, on the start of a session and on the end of a turn."""

import sys

import pytest

from support.editor import Refused, selected
from support.galley import run
from support.model import text
from support.processes import pid_in
from support.user_hooks import hook, result_of, sent

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")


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
