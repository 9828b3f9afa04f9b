import asyncio
import json

import pytest

from galley.agent.api import open_session
from galley.tools.mcp import questions
from galley.tools.mcp import server as limits
from support.chat import Chat
from support.galley import KEY, in_process
from support.mcp_sdk_server import ON_STDIO, build, on_http
from support.processes import until
from support.replies import call, text

NAME = {"name": {"type": "string"}}
OPTIONS = [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]
EVERY_KIND = {
    "name": {"type": "string", "title": "Name", "minLength": 1, "format": "email", "default": "a@example.test"},
    "age": {"type": "integer", "minimum": 0, "default": 30},
    "score": {"type": "number", "description": "In percent", "default": 95.5},
    "sure": {"type": "boolean", "default": False},
    "colour": {"type": "string", "enum": ["red", "blue"], "default": "red"},
    "size": {"type": "string", "oneOf": OPTIONS},
    "colours": {"type": "array", "items": {"type": "string", "enum": ["red", "blue"]}, "default": ["blue"]},
    "sizes": {"type": "array", "items": {"anyOf": OPTIONS}, "maxItems": 2},
}
PAGE = "https://example.test/sign-in?step=1"


@pytest.fixture(scope="module")
def running():
    server = build()
    with on_http(server.streamable_http_app()) as address:
        yield server, address


@pytest.fixture
def answers(running):
    running[0].answers.clear()
    return running[0].answers


@pytest.fixture
async def editor(home, project, running):
    async with in_process(project) as editor:
        await editor.initialize(elicitation={"form": {}, "url": {}})
        await editor.new_session(mcpServers=[running[1]])
        editor.handlers["elicitation/create"] = lambda request: {"action": "accept"}
        yield editor


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_a_form_reaches_the_editor_whole_and_defaults_fill_its_gaps(editor, use, transport):
    if transport == "stdio":
        await editor.new_session(mcpServers=[ON_STDIO])
    given = {"age": 0, "sizes": ["s", "l"]}
    editor.handlers["elicitation/create"] = lambda request: {"action": "accept", "content": given | {"unasked": 1}}
    turn = await use("sdk__form", fields=EVERY_KIND)
    [form] = turn.params("elicitation/create")
    assert form["message"] == r"The MCP server sdk asks: Who are you?\x1b"
    assert form["requestedSchema"] == {"type": "object", "properties": EVERY_KIND, "required": ["name"]}
    defaults = {"name": "a@example.test", "score": 95.5, "sure": False, "colour": "red", "colours": ["blue"]}
    assert json.dumps(json.loads(turn.cards[0].output.strip("`\n")), sort_keys=True) == json.dumps(
        {"action": "accept", "content": defaults | given}, sort_keys=True
    )


async def test_fields_as_older_servers_write_them_are_put_in_the_form_of_acp(use):
    fields = {
        "size": {"type": "string", "enum": ["s", "l"], "enumNames": ["Small", "Large"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None, "format": "uuid"},
    }
    [form] = (await use("sdk__form", fields=fields)).params("elicitation/create")
    shown = {"size": {"type": "string", "oneOf": OPTIONS}, "note": {"type": "string"}}
    assert form["requestedSchema"]["properties"] == shown


@pytest.mark.parametrize("action", ["decline", "cancel"])
async def test_a_refusal_reaches_the_server_without_defaults(editor, use, answers, action):
    editor.handlers["elicitation/create"] = lambda request: {"action": action}
    await use("sdk__form", fields=EVERY_KIND)
    assert answers == [{"action": action}]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("sdk__form", {"fields": {"home": {"type": "object"}}}, '"home" is not a valid'),
        ("sdk__form", {"fields": {"name": {"type": "string", "title": "x" * 100_000}}}, "over 100,000 characters"),
        ("sdk__page", {"url": "file:///notes.txt"}, "not an http or https address"),
    ],
)
async def test_what_cannot_be_shown_is_an_error_for_the_server(use, answers, tool, arguments, cause):
    assert (await use(tool, **arguments)).params("elicitation/create") == []
    assert cause in answers[0]["error"]


async def test_a_web_page_is_offered_to_the_editor_and_not_to_the_model(model, use, answers):
    [page] = (await use("sdk__page", url=PAGE)).params("elicitation/create")
    assert (page["mode"], page["url"]) == ("url", PAGE)
    assert page["message"] == "The MCP server sdk asks you to open a web page: Sign in."
    assert answers == [{"action": "accept"}]
    assert PAGE not in model.requests[-1].tool_results[0]


@pytest.mark.parametrize(("action", "advice"), [("accept", "Try again when"), ("decline", "was declined")])
async def test_a_call_that_is_refused_until_a_page_is_visited_shows_the_page(editor, use, action, advice):
    editor.handlers["elicitation/create"] = lambda request: {"action": action}
    turn = await use("sdk__locked", url=PAGE)
    assert [page["url"] for page in turn.params("elicitation/create")] == [PAGE]
    assert advice in turn.cards[0].output


@pytest.mark.parametrize(
    ("modes", "asking", "shown"),
    [
        (None, call("sdk__form", fields=NAME), "Who are you?"),
        ({"url": {}}, call("sdk__form", fields=NAME), "Who are you?"),
        ({"form": {}}, call("sdk__page", url=f"{PAGE}&key={KEY}"), PAGE),
    ],
)
async def test_an_editor_that_cannot_ask_declines_and_says_so(
    home, project, model, running, answers, modes, asking, shown
):
    async with in_process(project) as editor:
        await editor.initialize(elicitation=modes)
        await editor.new_session(mcpServers=[running[1]])
        model.replies(asking, text("Done."))
        turn = await editor.prompt()
    assert answers == [{"action": "decline"}]
    assert "`sdk` wanted you to" in turn.text
    assert shown in turn.text
    assert KEY not in turn.text


async def test_a_programs_answers_for_the_model_never_go_to_a_server(home, project, model, running, answers):
    home.configure(f'[mcp_servers.sdk]\nurl = "{running[1]["url"]}"')
    model.replies(call("sdk__form", fields={"answer": {"type": "string"}}), text("Done."))
    async with open_session(project, approve=lambda request: True, answer=lambda question, choices: "yes") as session:
        await session.run("Go.")
    assert answers == [{"action": "decline"}]


async def test_the_time_limit_waits_for_the_user_and_then_runs_again(editor, use, answers, monkeypatch):
    async def think(request):
        await asyncio.sleep(1.2)
        return {"action": "accept"}

    monkeypatch.setattr(limits, "CALL_TIMEOUT", 1)
    editor.handlers["elicitation/create"] = think
    turn = await use("sdk__form", fields=NAME, then_wait=10)
    assert answers == [{"action": "accept", "content": {}}]
    assert "no answer in 1 s" in turn.cards[0].output


async def test_a_cancel_withdraws_the_question_and_frees_the_user(editor, model, use):
    editor.handlers["elicitation/create"] = lambda request: asyncio.Future()
    model.replies(call("sdk__form", fields=NAME, stubborn=True))
    turn = editor.begin()
    await until(lambda: editor.seen().params("elicitation/create"))
    editor.cancel()
    assert (await turn).stop_reason == "cancelled"
    await until(lambda: any(message.get("method") == "$/cancel_request" for message in editor.messages))
    assert len((await use("sdk__roots")).questions) == 1


async def test_a_question_outside_a_call_is_declined(editor, use, answers):
    await use("sdk__ask_later")
    answers.append("Now.")
    await until(lambda: len(answers) == 2)
    assert answers[1] == {"action": "decline"}
    assert editor.seen().params("elicitation/create") == []


async def test_each_call_may_ask_only_so_often(use, answers, monkeypatch):
    monkeypatch.setattr(questions, "MAX_QUESTIONS", 2)
    await use("sdk__form", fields=NAME, times=3)
    await use("sdk__form", fields=NAME)
    assert [answer["action"] for answer in answers] == ["accept", "accept", "decline", "accept"]


async def test_a_server_is_told_the_sessions_folders(editor, project, running, use):
    (more := project.parent / "more #1").mkdir()
    await editor.new_session(mcpServers=[running[1]], additionalDirectories=[str(more)])
    assert json.dumps([project.as_uri(), more.as_uri()]) in (await use("sdk__roots")).cards[0].output


@pytest.mark.parametrize(("setting", "is_told"), [("", False), ("roots = true", True)])
async def test_a_server_that_was_given_a_folder_keeps_to_it(editor, home, model, project, setting, is_told):
    command, args = json.dumps(ON_STDIO["command"]), json.dumps([*ON_STDIO["args"], str(project.parent)])
    home.configure(f"[mcp_servers.sdk]\ncommand = {command}\nargs = {args}\n{setting}")
    model.replies(call("sdk__roots"), text("Done."))
    await editor.new_session()
    await editor.prompt()
    assert (project.as_uri() in model.requests[-1].tool_results[0]) == is_told


@pytest.mark.slow
def test_a_form_with_every_kind_of_field_is_filled_in_on_a_terminal(home, project, model, running):
    home.configure(f'mode = "unrestricted"\n[mcp_servers.sdk]\nurl = "{running[1]["url"]}"')
    model.replies(call("sdk__form", fields=EVERY_KIND), text("End."))
    # The call's title names the first fields too, so each is looked for on a line of its own.
    typed = {"\nName\n": "\r", "\nage\n": "0\r", "\nscore: In percent\n": "\r", "\nsure\n": "y"}
    typed |= {"\ncolour\n": "2\r", "Small": "2\r", "Any of red": "red, blue\r", "Any of s, l": "\r"}
    with Chat(project) as chat:
        chat.ready().send("Go.", until="The MCP server sdk asks: Who are you?")
        for shown, keys in typed.items():
            chat.see(shown)
            chat.press(keys)
        chat.see("End.")
    given = {"age": 0, "sure": True, "colour": "blue", "size": "l", "colours": ["red", "blue"]}
    assert json.loads(model.requests[1].tool_results[0])["content"] == {"name": "a@example.test", "score": 95.5} | given
