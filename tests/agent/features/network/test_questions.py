"""A sandboxed command connects to a host: who is asked, what the answer covers, and who is told of a refusal."""

import asyncio

import pytest

from galley.agent.features.network import approvals
from support.editor import selected
from support.galley import in_process, run
from support.model import call, text
from support.processes import until


@pytest.fixture
def host(site):
    return f"a.example.test:{site.port}"


@pytest.fixture
def get(host):
    return f"curl -sS http://{host}/page"


async def test_a_new_host_asks_while_the_command_waits(shell, host, get):
    turn = await shell(get)
    [question] = turn.questions
    assert question["toolCall"]["title"] == f"Connect to {host}, for {get}"
    assert f"Always allow connections to {host}" in [option["name"] for option in question["options"]]
    assert turn.result == "the page\n"


async def test_a_yes_holds_for_its_host_until_the_turn_ends(shell, get):
    other = get.replace("//a.", "//b.")
    assert len((await shell(f"{get} & {get} & {get}; wait", get, other)).questions) == 2
    assert len((await shell(get)).questions) == 1


@pytest.mark.parametrize(("answer", "result"), [("allow_always", "the page"), ("reject_always", "the deny rule")])
async def test_a_lasting_answer_holds_in_the_next_session(shell, model, project, get, answer, result):
    await shell(get, answer=answer)
    model.replies(call("shell", command=get), text("Done."))
    async with in_process(project) as later:
        await later.initialize()
        assert (await later.prompt()).questions == []
    assert result in model.requests[-1].tool_results[-1]


async def test_a_no_is_asked_once_and_told_to_both(shell, site, lookups, host, get):
    turn = await shell(f"{get} >/dev/null", f"curl -sp http://{host}/page", answer="reject")
    told = f"refused a connection to {host}: the user did not allow this."
    assert (len(turn.questions), turn.result.count(told), turn.text.count(told)) == (1, 1, 1)
    assert (f"The rule network({host}) would allow it." in turn.result, "network(" in turn.text) == (True, False)
    assert (site.requests, lookups) == ([], [])


async def test_an_allow_rule_does_not_ask_but_a_fetch_rule_grants_nothing(shell, rules, get):
    rules("network(a.example.test)", "fetch")
    turn = await shell(get.replace("//a.", "//b."), get, answer="reject")
    assert ["b.example.test" in question["toolCall"]["title"] for question in turn.questions] == [True]
    assert turn.result == "the page\n"


async def test_a_deny_rule_refuses_without_a_question_or_a_lookup(shell, rules, lookups, get):
    rules("network", deny=["network(a.*)"])
    turn = await shell(get)
    assert (turn.questions, lookups) == ([], [])
    assert "the user has the deny rule network(a.*)" in turn.result
    assert "would allow" not in turn.result


async def test_an_ask_rule_beats_an_allow_rule(shell, rules, get):
    rules("network", ask=["network(a.example.test)"])
    turn = await shell(get)
    assert [[option["name"] for option in question["options"]] for question in turn.questions] == [["Allow", "Reject"]]


async def test_a_late_yes_counts_for_the_next_try_and_sends_no_abandoned_request(
    shell, model, project, site, host, get
):
    async def late(question):
        (project / "asked").touch()
        await until((project / "gave-up").exists)
        await asyncio.sleep(0.5)
        return selected("allow")

    give_up = f"curl -s -d x http://{host}/order & until [ -e asked ]; do sleep .02; done; kill $!; wait; touch gave-up"
    turn = await shell(give_up, get, answer=late)
    assert (len(turn.questions), site.lines, turn.result) == (1, ["GET /page"], "the page\n")
    assert f"The user allowed {host} after the command had stopped waiting" in model.requests[1].tool_results[0]


async def test_the_time_limit_stands_still_while_the_user_is_asked(shell, get):
    async def slow(question):
        await asyncio.sleep(2.2)
        return selected("allow")

    turn = await shell(f"{get}; sleep 100", answer=slow, timeout=2)
    assert turn.result.startswith("the page\n")
    assert "Timed out" in turn.result


async def test_a_cancel_withdraws_the_question(rules, editor, model, site, get):
    model.replies(call("shell", command=get))
    await editor.new_session()
    editor.answer = None
    running = editor.begin()
    await until(lambda: editor.seen().questions)
    editor.cancel()
    turn = await running
    assert (turn.stop_reason, [card.status for card in turn.cards]) == ("cancelled", ["failed", "failed"])
    assert site.requests == []


async def test_between_turns_a_job_is_refused_and_only_the_job_is_told(shell, editor, model, project, host, get):
    await shell(f"until [ -e go ]; do sleep .02; done; {get} >/dev/null; touch tried; sleep 100", background=True)
    (project / "go").touch()
    await until((project / "tried").exists)
    assert editor.seen().questions == []
    model.replies(call("shell", command=get), call("job", action="read", id=1), text("Done."))
    await editor.prompt()
    of_command, of_job = model.requests[-1].tool_results[-2:]
    assert of_command == "the page\n"
    assert f"nobody can be asked between turns. The rule network({host}) would allow it." in of_job


async def test_a_refusal_between_turns_does_not_settle_a_call_that_the_client_makes(shell, editor, project, get):
    await shell(f"until [ -e go ]; do sleep .02; done; {get}; touch tried; sleep 100", background=True)
    (project / "go").touch()
    await until((project / "tried").exists)
    await editor.request("_galley/tools/call", sessionId=editor.session, name="shell", arguments={"command": get})
    assert len(editor.seen().questions) == 1


async def test_a_subagents_command_asks_too(rules, editor, model, get):
    model.replies(call("task", title="Get", prompt="Get it."), call("shell", command=get), text("Got."), text("Done."))
    assert len((await editor.prompt()).questions) == 1
    assert model.requests[2].tool_results == ["the page\n"]


async def test_a_command_cannot_ask_without_end(shell, monkeypatch):
    monkeypatch.setattr(approvals, "MAX_DESTINATIONS", 2)
    turn = await shell("for n in 1 2 3 4; do curl -s http://h$n.example.test; done", answer="reject")
    assert len(turn.questions) == 2
    assert "h4.example.test:80: commands have tried over" in turn.result


def test_with_nobody_to_ask_the_real_command_refuses_and_names_the_rule(rules, model, project):
    model.replies(call("shell", command="curl -s https://a.example.test"), text("Done."))
    done = run("run", "--fail-on-denied", "Go.", cwd=project)
    assert "nobody is there to ask. The rule network(a.example.test) would" in model.requests[1].tool_results[0]
    assert "--allow 'network(a.example.test)'" in done.stderr
    assert "Refused: Connect to a.example.test:443" in done.stderr


async def test_the_model_is_told_once_what_its_commands_reach(rules, editor, model):
    rules("network(*.example.test)", address=False)
    model.replies(text("One."), text("Two."), text("Three."))
    await editor.set_mode("ask")
    await editor.prompt()
    await editor.set_mode("auto")
    await editor.prompt()
    await editor.prompt()
    told = [sum("new host. Already allowed: *.example.test." in it for it in r.user_texts) for r in model.requests]
    assert told == [0, 1, 1]
