import asyncio

import pytest

from support.editor import Refused, selected
from support.model import call, text
from support.processes import until


async def test_a_change_is_shown_as_a_diff_and_waits_for_the_answer(editor, model, project):
    path = project / "a.txt"
    path.write_text("one\ntwo\n")
    model.replies(call("edit", path="a.txt", old_string="two", new_string="2"), text("Done."))

    async def think_it_over(request):
        await asyncio.sleep(0.2)
        [card] = editor.seen().cards
        answers.append((card["toolCallId"] == request["toolCall"]["toolCallId"], card.statuses, path.read_text()))
        return selected("allow")

    answers = []
    turn = await editor.prompt(answer=think_it_over)
    assert answers == [(True, ["pending"], "one\ntwo\n")]
    diff = {"type": "diff", "path": str(path), "oldText": "one\ntwo\n", "newText": "one\n2\n"}
    diff["_meta"] = {"kind": "update"}
    [card] = turn.cards
    assert turn.questions[0]["toolCall"]["content"] == card["content"] == [diff]
    assert (card["kind"], card["locations"]) == ("edit", [{"path": str(path), "line": 2}])
    assert card["rawInput"] == {"path": "a.txt", "old_string": "two", "new_string": "2"}
    assert path.read_text() == "one\n2\n"


async def test_the_diff_of_a_long_file_holds_only_the_part_that_changes(editor, model, project):
    (project / "a.txt").write_text("".join(f"<{number}>\n" for number in range(1000)))
    model.replies(call("edit", path="a.txt", old_string="<500>", new_string="new"), text("Done."))
    [diff] = (await editor.prompt()).cards[0].diffs
    assert diff["oldText"].split() == [f"<{number}>" for number in range(497, 504)]
    assert diff["newText"] == diff["oldText"].replace("<500>", "new")


async def test_the_dialog_shows_the_very_command_under_short_labels(editor, model):
    command = "echo one\n" + "echo a line of a long script\n" * 80
    model.replies(call("shell", command=command), text("Done."))
    [question] = (await editor.prompt()).questions
    assert (question["toolCall"]["title"], question["toolCall"]["kind"]) == (command, "execute")
    assert max(len(option["name"]) for option in question["options"]) < 80


async def test_output_cannot_break_out_of_its_code_block(editor, model):
    model.replies(call("shell", command="echo '```'; echo '# Title'"), text("Done."))
    assert (await editor.prompt()).cards[0].output == "````\n```\n# Title\n````"


def fail(request):
    raise Refused(-32603, "The dialog crashed.")


@pytest.mark.parametrize(
    "answer",
    [
        "reject",
        "yes",
        "ALLOW",
        fail,
        lambda request: None,
        lambda request: {"outcome": "allow"},
        lambda request: {"outcome": {"optionId": "allow"}},
    ],
)
async def test_only_an_offered_allow_option_runs_the_tool(editor, model, project, answer):
    model.replies(call("write", path="a.txt", content="hi"), text("Understood."))
    turn = await editor.prompt(answer=answer)
    assert not (project / "a.txt").exists()
    assert turn.cards[0].statuses == ["pending", "failed"]
    assert "did not allow" in model.requests[1].tool_results[0]
    assert turn.stop_reason == "end_turn"


async def test_a_file_that_is_saved_while_the_dialog_is_open_is_kept(editor, model, project):
    def save_then_allow(request):
        (project / "a.txt").write_text("the user's")
        return selected("allow")

    model.replies(call("write", path="a.txt", content="the model's"), text("Understood."))
    turn = await editor.prompt(answer=save_then_allow)
    assert (turn.cards[0].status, (project / "a.txt").read_text()) == ("failed", "the user's")


@pytest.mark.parametrize(
    ("mode", "asked"),
    [
        ("ask", ["read outside", "write inside", "write outside", "write through a link", "command"]),
        ("edit", ["read outside", "write outside", "write through a link", "command"]),
        ("unrestricted", []),
    ],
)
async def test_the_mode_decides_what_asks(editor, model, project, mode, asked):
    (project / "link").symlink_to(project.parent)
    calls = {
        "read inside": call("glob", pattern="*"),
        "read outside": call("read", path="../a.txt"),
        "write inside": call("write", path="a.txt", content="a"),
        "write outside": call("write", path="../project-b.txt", content="b"),
        "write through a link": call("write", path="link/c.txt", content="c"),
        "command": call("shell", command="true"),
    }
    model.replies(*calls.values(), text("Done."))
    await editor.set_mode(mode)
    turn = await editor.prompt()
    names = {card["toolCallId"]: name for card, name in zip(turn.cards, calls, strict=True)}
    assert [names[question["toolCall"]["toolCallId"]] for question in turn.questions] == asked


async def test_a_missed_edit_outside_the_project_tells_the_model_nothing_unasked(editor, model, project):
    (project.parent / "private.txt").write_text("the password is swordfish\n")
    model.replies(call("edit", path="../private.txt", old_string="the password is x", new_string="y"), text("Oh."))
    await editor.prompt(answer="reject")
    assert b"swordfish" not in model.requests[1].raw


async def test_the_rest_of_a_long_output_can_be_read_without_a_question(editor, model):
    def read_the_rest(request):
        path = request.tool_results[0].split("The whole output is in ")[1].split("]")[0]
        return call("read", path=path, offset=17000, limit=1)

    model.replies(call("shell", command="seq 35000"), read_the_rest, text("Done."))
    turn = await editor.prompt()
    assert len(turn.questions) == 1
    assert model.requests[2].tool_results[1].startswith("17000\t17000\n")


async def test_a_malformed_error_from_the_client_is_a_refusal(editor, model):
    model.replies(call("write", path="a.txt", content="hi"), text("Understood."))
    await editor.new_session()
    editor.answer = None
    running = editor.begin()
    await until(lambda: editor.seen().questions)
    editor.write('{"id": 0, "error": "no"}')
    assert (await running).cards[0].status == "failed"


@pytest.mark.parametrize("effect", ["deny", "ask"])
@pytest.mark.parametrize(
    ("rule", "attempt"),
    [("read(.env)", call("read", path="sub/.env")), ("edit(.env)", call("write", path="sub/.env", content="lost"))],
    ids=["read", "edit"],
)
async def test_a_rule_covers_a_link_by_its_own_name(editor, home, model, project, effect, rule, attempt):
    (project / "shared").write_text("TOKEN=swordfish")
    (project / "sub").mkdir()
    (project / "sub/.env").symlink_to("../shared")
    home.configure(f'[permissions]\n{effect} = ["{rule}"]')
    model.replies(attempt, text("Understood."))
    await editor.set_mode("unrestricted")
    turn = await editor.prompt(answer="reject")
    assert (turn.cards[0].status, len(turn.questions)) == ("failed", 1 if effect == "ask" else 0)
    assert b"swordfish" not in model.requests[1].raw
    assert (project / "shared").read_text() == "TOKEN=swordfish"


async def test_a_call_that_waits_for_the_dialog_is_not_asked_about_once_it_is_allowed(editor, model, project):
    async def widen_the_mode_once_both_wait(request):
        await until(lambda: len(editor.seen().cards) == 2)
        await editor.set_mode("unrestricted")
        return selected("allow")

    (project.parent / "a").write_text("outside")
    model.replies(call("read", path="../a") + call("read", path="../a", limit=1), text("Done."))
    turn = await editor.prompt(answer=widen_the_mode_once_both_wait)
    assert (len(turn.questions), [card.status for card in turn.cards]) == (1, ["completed", "completed"])


async def test_an_always_answer_that_cannot_be_stored_lasts_for_the_session(editor, home, model, project):
    await editor.new_session()
    (home.path / "projects").write_text("a file, where the folder belongs")
    model.replies(call("write", path="a", content="1"), call("write", path="a", content="2"), text("Done."))
    turn = await editor.prompt(answer="allow_always")
    assert (len(turn.questions), (project / "a").read_text()) == (1, "2")
    assert "for this session only" in turn.text
