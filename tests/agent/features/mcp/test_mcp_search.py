import json
from itertools import pairwise

import pytest

from support.files import put
from support.galley import DIALECTS
from support.mcp import small
from support.mcp_sdk_server import on_http, with_many_tools
from support.replies import call, text
from support.window import Window

ADVICE = "Read a record before you change it."
DEFINITION = '{"name": "sdk__archive_invoice", "description"'


@pytest.fixture(scope="module")
def many():
    with on_http(with_many_tools(500, ADVICE).streamable_http_app()) as server:
        yield server


@pytest.fixture
async def session(editor, many):
    await editor.new_session(mcpServers=[many])


def search(query):
    return call("mcp_search", query=query)


def archive(record="17"):
    return call("mcp_call", tool="sdk__archive_invoice", arguments=json.dumps({"record_id": record}))


def mcp_tools(request):
    return [name for name in request.tool_names if "__" in name or name.startswith("mcp_")]


def with_tools(*tools):
    """The small server has 7 tools of its own."""
    return small(MORE_TOOLS=json.dumps([{"inputSchema": {"type": "object"}} | tool for tool in tools]))


@pytest.mark.parametrize(("count", "sent"), [(100, 100), (101, 2)])
async def test_only_over_a_hundred_tools_are_left_to_a_search(editor, model, use, count, sent):
    await editor.new_session(mcpServers=[with_tools(*({"name": f"t{number}"} for number in range(count - 7)))])
    assert "t0 ran" in (await use("small__t0")).cards[0].output
    assert len(mcp_tools(model.requests[0])) == sent
    assert (b"mcp_search" in model.requests[0].raw) == (sent == 2)


@pytest.mark.parametrize("api", DIALECTS)
async def test_a_tool_is_found_and_called_and_each_request_extends_the_last(editor, home, model, many, api):
    home.configure(api=api)
    await editor.new_session(mcpServers=[many])
    model.replies(search("archiving invoices"), archive(), text("Done."), text("Hello."))
    await editor.prompt()
    await editor.request(
        "_galley/session/extensions/add", sessionId=editor.session, name="late", config={"url": many["url"]}
    )
    await editor.prompt()
    first, *_, last = model.requests
    assert mcp_tools(first) == ["mcp_search", "mcp_call"]
    assert b"archive_invoice" not in first.raw
    assert "`sdk` (500)" in "".join(first.user_texts)
    assert "`sdk` (500), `late` (500)" in "".join(last.user_texts)
    found, called = last.tool_results
    assert found.startswith(DEFINITION)
    assert json.loads(found.splitlines()[0])["parameters"]["required"] == ["record_id"]
    assert called == "archive_invoice ran on 17"
    for before, after in pairwise(model.requests):
        assert (after.system, after.body["tools"]) == (before.system, before.body["tools"])
        assert "\n".join(after.user_texts).startswith("\n".join(before.user_texts))


async def test_the_question_the_hooks_and_the_card_have_the_real_tool(editor, home, model, project, many):
    home.configure('[[hooks]]\nevent = "before_tool"\nmatch = "mcp(sdk__archive_invoice)"\ncommand = "cat > hook.json"')
    await editor.new_session(mcpServers=[many])
    model.replies(archive(), text("Done."))
    turn = await editor.prompt()
    labels = [option["name"] for option in turn.questions[0]["options"]]
    assert "Always allow the tool archive_invoice of the server sdk" in labels
    seen = json.loads((project / "hook.json").read_text())
    assert (seen["tool_name"], seen["tool_input"]) == ("sdk__archive_invoice", {"record_id": "17"})
    for [card] in (turn.cards, (await editor.load(editor.session)).cards):
        assert (card["title"], card["rawInput"]) == ("sdk: archive_invoice (record_id: 17)", {"record_id": "17"})


async def test_a_deny_rule_holds(editor, home, model, many):
    home.configure('[permissions]\ndeny = ["mcp(sdk__archive_invoice)"]\nallow = ["mcp(sdk)"]')
    await editor.new_session(mcpServers=[many])
    model.replies(archive() + call("mcp_call", tool="sdk__get_order", arguments={"record_id": "1"}), text("Done."))
    assert [card.status for card in (await editor.prompt()).cards] == ["failed", "completed"]


async def test_a_wrong_call_says_what_to_do(session, use):
    for arguments, advice in [
        ({"tool": "archive_invoice"}, 'Did you mean "sdk__archive_invoice"?'),
        ({"tool": "shell", "arguments": '{"command": "true"}'}, "Find its name with mcp_search"),
        ({"tool": "sdk__get_order", "arguments": "{record_id: 1}"}, "not valid JSON"),
        ({"tool": "sdk__get_order", "record_id": "1"}, "record_id: There is no such argument"),
    ]:
        turn = await use("mcp_call", **arguments)
        assert advice in turn.cards[0].output
        assert turn.questions == []
    assert len((await use("zzz")).cards[0].output) < 500


async def test_a_search_takes_names_words_and_any_other_text(editor, model, use):
    tools = [
        *({"name": f"t{number}", "description": "Reads a pull request."} for number in range(100)),
        {"name": "listPullRequests"},
        {"name": "wetter", "description": "Zeigt die Vorhersage für GitHub."},
        *({"name": f"huge{number}", "description": "enormous " * 1500} for number in range(3)),
    ]
    await editor.new_session(mcpServers=[with_tools(*tools)])

    async def defined(query):
        await use("mcp_search", query=query)
        lines = model.requests[-1].tool_results[-1].splitlines()
        return [json.loads(line)["name"].removeprefix("small__") for line in lines if line.startswith("{")]

    assert await defined("pull requests") == ["listPullRequests", "t0", "t1", "t2", "t3"]
    assert "Further matches (96)" in model.requests[-1].tool_results[-1]
    assert (await defined("pull requests: small__t70, small__t9"))[:2] == ["t9", "t70"]
    assert await defined("github") == await defined("FÜR") == ["wetter"]
    assert await defined("enormous") == ["huge0"]
    for query in ("", '" OR NEAR( * -', "nothing"):
        assert await defined(query) == []
        assert "No tool matches" in model.requests[-1].tool_results[-1]


async def test_a_client_lists_and_calls_every_tool_by_its_name(editor, session):
    listed = (await editor.request("_galley/tools/list", sessionId=editor.session))["tools"]
    assert len([tool for tool in listed if tool["name"].startswith(("sdk__", "mcp_"))]) == 500
    asked = {"name": "sdk__watch_alert", "arguments": {"record_id": "3"}}
    assert "watch_alert ran on 3" in str(await editor.request("_galley/tools/call", sessionId=editor.session, **asked))


async def test_what_was_found_outlasts_a_reload_and_summaries(editor, home, model, many):
    home.configure(facts="context_window = 16000")
    await editor.new_session(mcpServers=[many])
    window = Window(model, 16000)
    window.steps = [search("archive invoice")]
    await editor.prompt()
    await editor.request("session/close", sessionId=editor.session)
    await editor.load(editor.session, mcpServers=[many])
    window.steps = [text(f"Musing {number}. " * 300) + call("glob", pattern=f"{number}*") for number in range(24)]
    window.steps.append(archive())
    await editor.prompt()
    assert len(window.asides) >= 2
    assert all(mcp_tools(request) in ([], ["mcp_search", "mcp_call"]) for request in window.asides)
    for request in window.taken[1:]:
        assert DEFINITION in "".join([*request.user_texts, *request.tool_results])
        assert "`sdk` (500)" in "".join(request.user_texts)
    assert window.taken[-1].tool_results[-1] == "archive_invoice ran on 17"


async def test_a_subagent_searches_and_calls_and_has_the_servers_instructions(editor, model, session):
    model.replies(call("task", prompt="Archive it."), search("archive invoice"), archive(), text("Did."), text("Done."))
    turn = await editor.prompt()
    child = model.requests[3]
    assert mcp_tools(child) == ["mcp_search", "mcp_call"]
    assert ADVICE in "".join(child.user_texts)
    assert child.tool_results[0].startswith(DEFINITION)
    assert child.tool_results[1] == "archive_invoice ran on 17"
    assert len(turn.questions) == 1


@pytest.mark.parametrize(
    ("choice", "sent", "is_advised"),
    [
        ("disallowedTools: mcp__sdk__archive_*", ["mcp_search", "mcp_call"], True),
        ("tools: mcp__sdk__get_order", ["sdk__get_order"], True),
        ("tools: Read", [], False),
    ],
)
async def test_an_agent_reaches_only_the_tools_that_its_file_allows(
    editor, home, model, many, choice, sent, is_advised
):
    put(home.path / "agents/clerk.md", f"---\ndescription: Keeps records\n{choice}\n---\nKeep them.")
    await editor.new_session(mcpServers=[many])
    task = call("task", prompt="Archive it.", agent="clerk")
    model.replies(task, search("archive invoice"), archive(), text("Could not."), text("Done."))
    turn = await editor.prompt()
    child = model.requests[3]
    assert mcp_tools(child) == sent
    assert (ADVICE in "".join(child.user_texts)) == is_advised
    assert "sdk__archive" not in child.tool_results[0]
    assert "There is no" in child.tool_results[1]
    assert turn.questions == []
