import json
import re

import pytest

from support.docs import generated_tables
from support.galley import run
from support.model import call, text, usage

DOCUMENTED = re.findall(r"(?m)^\| `/([\w-]+)", *generated_tables("slash-commands"))


@pytest.mark.parametrize("name", DOCUMENTED)
async def test_every_command_is_announced_and_answers_in_text(editor, model, name):
    model.replies(text("From the model."))
    turn = await editor.prompt(f"/{name}")
    announced = turn.updates("available_commands_update")[0]["availableCommands"]
    assert name in [command["name"] for command in announced]
    assert (turn.stop_reason, bool(turn.text.strip())) == ("end_turn", True)
    assert bool(model.requests) == (name in ("init", "review"))


@pytest.mark.parametrize("prompt", ["/usr/bin/env is missing", "/status/page.html is broken", "/ is full"])
async def test_a_prompt_that_starts_with_a_path_is_a_prompt(editor, model, prompt):
    model.replies(text("I see."))
    await editor.prompt(prompt)
    assert model.requests[0].user_texts == [prompt]


async def test_a_command_is_replayed_but_stays_out_of_the_models_context(editor, model):
    model.replies(text("Hello."))
    answer = (await editor.prompt("/STATUS ")).text
    await editor.prompt("Hi.")
    loaded = await editor.load(editor.session)
    assert (loaded.user_text, loaded.text, model.requests[0].user_texts) == ("/STATUS Hi.", f"{answer}Hello.", ["Hi."])


async def test_usage_sums_the_session(editor, model):
    model.replies(*[text("Hi.") + usage(4000, 50, cache_read=1000, cost=0.25)] * 2)
    await editor.prompt()
    await editor.prompt()
    said = (await editor.prompt("/usage")).text
    assert all(fact in said for fact in ("5,050 tokens of 100,000", "8,000 in, 100 out, 2,000 read from", "$0.5000"))


async def test_mode_and_model_keep_the_pickers_in_step(editor):
    assert (await editor.prompt("/mode Edit")).updates("current_mode_update")[0]["currentModeId"] == "edit"
    assert "demo/echo" in str((await editor.prompt("/model demo/echo")).updates("config_option_update"))
    assert 'Did you mean "plan"?' in (await editor.prompt("/mode pln")).text


async def test_a_lasting_answer_can_be_listed_and_revoked(editor, model):
    model.replies(*[call("shell", command="true"), text("Done.")] * 2)
    await editor.prompt(answer="allow_always")
    assert "1. allow `true` (`shell(true)`)" in (await editor.prompt("/permissions")).text
    await editor.prompt("/permissions revoke 1")
    assert len((await editor.prompt()).questions) == 1
    await editor.new_session()
    assert "shell(true)" not in (await editor.prompt("/permissions")).text


async def test_lasting_answers_are_listed_in_plain_words_too(editor):
    listed = {
        "look": "commands that only look, even outside the project (`look`)",
        "edit(./**)": "edits in this project (`edit(./**)`)",
        "shell(git commit *)": "`git commit` with any arguments (`shell(git commit *)`)",
        "unconfined(docker ps *)": "`docker ps` with any arguments outside the sandbox (`unconfined(docker ps *)`)",
        "mcp(git)": "all tools of the server `git` (`mcp(git)`)",
        "mcp(git__log)": "the tool `log` of the server `git` (`mcp(git__log)`)",
        "shell(ls '*')": "`ls '*'` (`shell(ls '*')`)",
    }
    await editor.new_session()
    for rule in listed:
        await editor.request("_galley/tools/permissions/set", sessionId=editor.session, rule=rule, effect="allow")
    lines = (await editor.prompt("/permissions")).text.splitlines()[-len(listed) :]
    assert lines == [f"{number}. allow {words}" for number, words in enumerate(listed.values(), 1)]
    assert (await editor.prompt("/permissions revoke look")).text == f"Revoked: allow {listed['look']}."


async def test_export_writes_a_new_file_and_never_over_an_old_one(editor, model, project):
    model.replies(text("An answer."))
    await editor.prompt("A question.")
    await editor.prompt("/export talk.md")
    await editor.prompt("/export talk.json")
    kept = (project / "talk.md").read_text()
    assert "An answer." in kept
    assert json.loads((project / "talk.json").read_text())
    assert "exists" in (await editor.prompt("/export talk.md")).text
    assert (project / "talk.md").read_text() == kept


@pytest.mark.slow
@pytest.mark.parametrize(("command", "status", "said"), [("/status", 0, "mock/m"), ("/mode pln", 2, "plan")])
def test_commands_work_in_a_script(home, project, command, status, said):
    done = run("run", command, cwd=project)
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True)


async def test_revoking_an_answer_leaves_the_same_rule_in_the_config(editor, home, model):
    model.replies(*[call("shell", command="true"), text("Done.")] * 2)
    await editor.prompt(answer="reject_always")
    home.configure('permissions.deny = ["shell(true)"]')
    await editor.new_session()
    await editor.prompt("/permissions revoke all")
    assert "deny rule" in (await editor.prompt()).cards[0].output


async def test_fork_saves_a_copy_that_goes_its_own_way(editor, model):
    model.replies(text("An answer."), text("Later."), text("Otherwise."))
    await editor.prompt("A question.")
    copy = (await editor.prompt("/fork Another try")).text.split("`")[1]
    await editor.prompt("Only in the original.")
    original, listed = editor.session, (await editor.request("session/list"))["sessions"]
    assert {it["sessionId"]: it["title"] for it in listed} == {original: "A question.", copy: "Another try"}
    assert f"a fork of `{original}`" in (await editor.load(copy)).text
    await editor.prompt("Only in the copy.")
    assert model.requests[-1].user_texts == ["A question.", "Only in the copy."]
