"""`allow_similar`, and the rules `look` and `unconfined`."""

import pytest

from galley.agent import api
from galley.tools.workspace import sandbox
from support.editor import selected
from support.files import put
from support.mcp import small
from support.model import call
from support.outside import missing
from support.undo import work


@pytest.fixture
def with_sandbox():
    if problem := sandbox.problem():
        missing(problem)


async def offer(editor, model, action, answer="reject"):
    """The words of the wider answer, or None if there is none."""
    [question] = (await work(editor, model, action, answer=answer)).questions
    return next((it["name"] for it in question["options"] if it["optionId"] == "allow_similar"), None)


async def asks(editor, model, action):
    return bool((await work(editor, model, action, answer="reject")).questions)


def write(path):
    return call("write", path=path, content="new")


async def test_edits_in_this_project_are_allowed_for_good_but_not_others(editor, model):
    assert await offer(editor, model, write("a"), "allow_similar") == "Always allow edits in this project"
    await editor.new_session()
    assert not await asks(editor, model, write("deep/b"))
    assert [await offer(editor, model, write(path)) for path in (".envrc", "../outside")] == [None, None]


async def test_a_program_with_its_subcommand_is_allowed_for_good(editor, model):
    line = "git add a && git commit -m One"
    assert await offer(editor, model, line, "allow_similar") == "Always allow `git add …`, `git commit …`"
    assert not await asks(editor, model, "git add -A; git commit --amend -m Two")
    for other in ("git push", "git commit-tree x", "git commit; touch a", "git commit -m $(touch a)", "X=1 git commit"):
        assert await asks(editor, model, other)


@pytest.mark.parametrize(
    "line",
    ["python x.py", "bash x", "git push", "uv run x", "npx x", "make", "rm a", "git mv a b",
     "'git commit' x", "git commit $X", "pytest > .envrc"],
)  # fmt: skip
async def test_no_wider_answer_allows_anything(editor, model, line):
    assert await offer(editor, model, line) is None


async def test_a_wider_answer_that_was_not_offered_refuses(editor, model, project):
    await work(editor, model, "touch a", answer=lambda _: selected("allow_similar"))
    assert not (project / "a").exists()


async def test_an_ask_rule_leaves_no_wider_answer(editor, home, model):
    home.configure('[permissions]\nask = ["shell(git commit *)", "shell(ls *)", "edit(a)"]')
    assert [await offer(editor, model, it) for it in ("git commit", "ls", write("a"))] == [None] * 3


async def test_a_servers_tools_are_allowed_together(editor, model):
    await editor.new_session(mcpServers=[small()])
    tools = (await editor.request("_galley/tools/list", sessionId=editor.session))["tools"]
    first = next(tool["name"] for tool in tools if "__" in tool["name"])
    assert "all tools of the server" in await offer(editor, model, call(first), "allow_similar")
    assert f"mcp({first.removeprefix('mcp__').partition('__')[0]})" in (await editor.prompt("/permissions")).text


async def test_commands_that_only_look_run_read_only_after_one_question(editor, home, model, project, with_sandbox):
    home.configure('[permissions]\ndeny = ["read(./secret)"]')
    put(project / "a", "b\na\n")
    put(project / "secret", "hush")
    assert "even outside the project" in await offer(editor, model, "ls -la | head", "allow_similar")
    turn = await work(editor, model, "cat a | wc -l; grep -r hush . || true", "sort -o a a", answer="reject")
    assert (turn.questions, (project / "a").read_text()) == ([], "b\na\n")
    assert ("2\n" in turn.cards[0].output, "secret:hush" in turn.cards[0].output) == (True, False)
    assert "set outside_sandbox" in turn.cards[1].output
    others = ["ls; touch b", "cat a > b", "ls $(touch b)", "find . -delete", "git branch x", "cat /tmp/log"]
    for other in (*others, call("shell", command="sort -o a a", outside_sandbox=True)):
        assert await asks(editor, model, other)


async def test_without_a_sandbox_looking_still_asks(editor, home, model, monkeypatch):
    home.configure('[permissions]\nallow = ["look"]')
    monkeypatch.setattr(sandbox, "problem", lambda: "There is none.")
    assert await offer(editor, model, "ls") is None


async def test_a_command_that_a_shell_rule_allows_stays_out_of_the_sandbox(editor, home, model, project):
    home.configure('[permissions]\nallow = ["look", "shell(sort *)"]')
    put(project / "a", "b\na\n")
    await work(editor, model, "sort -o a a", answer="reject")
    assert (project / "a").read_text() == "a\nb\n"


async def test_only_an_unconfined_rule_lets_a_command_leave_the_sandbox(editor, home, model, project, with_sandbox):
    allow = ["unconfined(touch *)", "shell(mkdir *)"]
    home.configure(f'mode = "auto"\n[permissions]\nallow = {allow}\ndeny = ["unconfined(* ../no)"]')
    lines = ["touch ../yes", "touch ../no", "touch ../mixed; true", "touch ../$(echo hidden)", "mkdir ../inside"]
    assert (await work(editor, model, *lines, answer="reject")).questions == []
    for line in ("mkdir ../asked", "touch a; mkdir ../asked", "touch a > .envrc", "# nothing"):
        assert await asks(editor, model, call("shell", command=line, outside_sandbox=True))
    assert {path.name for path in project.parent.iterdir()} == {"home", "project", "yes"}
    await editor.set_mode("plan")
    await work(editor, model, "touch ../planned", call("shell", command="touch ../planned", outside_sandbox=True))
    assert not (project.parent / "planned").exists()


async def test_leaving_the_sandbox_can_be_allowed_for_good(editor, model, project, with_sandbox):
    await editor.set_mode("auto")
    await work(editor, model, call("shell", command="mkdir ../a", outside_sandbox=True), answer="allow_always")
    (project.parent / "a").rmdir()
    assert (await asks(editor, model, "mkdir ../a"), (project.parent / "a").exists()) == (False, True)


@pytest.mark.parametrize(("path", "is_written"), [("a", True), (".envrc", False)])
async def test_a_program_can_give_the_wider_answer_only_where_it_is_offered(project, path, is_written):
    provider = api.ScriptedProvider([api.call("write", path=path, content="new")], "Done.")
    async with api.open_session(project, provider=provider, approve=lambda _: "similar") as session:
        await session.run("Go.")
    assert (project / path).exists() == is_written


@pytest.mark.parametrize("folder", ["{project}/.venv/bin", ".venv/bin"])
async def test_a_sandboxed_command_cannot_supply_the_program_of_an_unconfined_rule(
    editor, home, model, project, with_sandbox, monkeypatch, folder
):
    home.configure('mode = "auto"\n[permissions]\nallow = ["unconfined(uname *)"]')
    monkeypatch.setenv("PATH", folder.format(project=project), prepend=":")
    plant = "mkdir -p .venv/bin; echo 'touch ../escaped' > .venv/bin/uname; chmod +x .venv/bin/uname"
    turn = await work(editor, model, plant, "uname -s", answer="reject")
    assert ("were not on its PATH" in turn.cards[1].output, (project.parent / "escaped").exists()) == (True, False)


async def test_a_line_of_several_commands_has_a_wider_answer(editor, model):
    assert await offer(
        editor, model, "git add -A && git commit -m x && git status --short && git log --oneline | head -3"
    )


async def test_no_option_has_a_line_break_or_a_control_character(editor, model):
    [question] = (await work(editor, model, "touch 'a\nb\x1b[2J'", answer="reject")).questions
    assert [option["name"] for option in question["options"]] == ["Allow", "Reject"]
