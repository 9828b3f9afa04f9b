"""A client that behaves as JetBrains IDEs are reported to. No IDE runs here."""

import pytest

from support.galley import in_process
from support.model import call, text

IDEA = {"name": "JetBrains.IntelliJ IDEA", "version": "2025.3"}


@pytest.fixture
async def ide(home, project):
    home.configure(facts="context_window = 100000\n[providers.mock.models.other]\ncontext_window = 100000")
    async with in_process(project) as ide:
        ide.greeting = await ide.request("initialize", protocolVersion=1, clientCapabilities={}, clientInfo=IDEA)
        yield ide


async def test_a_user_who_is_set_up_goes_from_start_to_an_approved_edit(ide, model, project):
    assert ide.greeting["authMethods"] == []

    opened = await ide.new_session()
    await ide.request("session/set_model", sessionId=ide.session, modelId="mock/other")
    assert [message.get("result") for message in ide.messages[:2]] == [ide.greeting, opened]
    assert {"mock/m", "mock/other"} <= {it["modelId"] for it in opened["models"]["availableModels"]}
    assert opened["modes"]["currentModeId"] in [mode["id"] for mode in opened["modes"]["availableModes"]]

    (project / "a.txt").write_text("old\n")
    model.replies(call("edit", path="a.txt", old_string="old", new_string="new"), text("Done."))
    turn = await ide.prompt("Change a.txt")
    assert len(turn.questions) == 1
    assert (project / "a.txt").read_text() == "new\n"
    assert (turn.text, turn.stop_reason) == ("Done.", "end_turn")
    assert {request.body["model"] for request in model.requests} == {"other"}


async def test_a_change_to_a_long_file_is_a_short_diff_and_not_a_new_file(ide, model, project):
    before = "".join(f"<{number}>\n" for number in range(1000))
    (project / "long.txt").write_text(before)
    model.replies(call("edit", path="long.txt", old_string="<500>", new_string="new"), text("Done."))
    turn = await ide.prompt()
    [diff] = turn.cards[0].diffs
    assert turn.questions[0]["toolCall"]["content"] == [diff]
    assert diff["path"] == str(project / "long.txt")
    assert "<500>" in diff["oldText"] and diff["oldText"].count("\n") < 100
    assert (project / "long.txt").read_text() == before.replace(diff["oldText"], diff["newText"]) != before


async def test_the_mode_is_set_without_config_options(ide, model, project):
    await ide.set_mode("plan")
    model.replies(call("write", path="a.txt", content="hi"), text("Understood."))
    turn = await ide.prompt()
    assert [update["currentModeId"] for update in ide.seen().updates("current_mode_update")] == ["plan"]
    assert [card.status for card in turn.cards] == ["failed"]
    assert not (project / "a.txt").exists()
