import json
import socket

import pytest

from galley.agent.core.model import cost_of
from galley.agent.permissions.rules import Rule
from galley.providers.catalog import built_in_endpoints, estimate_cost
from galley.providers.dialects.search import can_search
from galley.providers.messages import Usage
from galley.providers.model import Endpoint, Model
from support import searches
from support.files import put
from support.galley import KEY, run
from support.model import call, error, text, usage
from support.searches import ANSWER, RESULTS, SEARCH, Searxng, anthropic, openai, openrouter, result_block

ASK = call("web_search", query="galley  agent\n& more")
LISTING = "1. Other\nhttps://a.example.test/\nAn excerpt.\n\n2. The docs\nhttps://b.example.test/docs\nAn excerpt."


@pytest.fixture
def searxng(home):
    with Searxng() as server:
        server.configure = lambda more="", url=server.url: home.configure(f'{more}\n[search]\nsearxng_url = "{url}"')
        server.configure()
        yield server


def use_vendor(home, vendor, more=""):
    """The vendor's own provider, with the scripted model at its address, and a price of $1 for 1,000 tokens."""
    url = home.url if vendor == "anthropic" else f"{home.url}/v1"
    facts = "context_window = 100000\nprice = { input = 1000, output = 1000 }"
    provider = f'[providers.{vendor}]\nbase_url = "{url}"\napi_key_env = "MOCK_KEY"'
    home.configure(f"{more}\n{provider}\n[providers.{vendor}.models.m]\n{facts}")
    home.config.write_text(home.config.read_text().replace("mock/m", f"{vendor}/m", 1))


async def result_of(editor, model, *replies, answer="allow", ask=ASK):
    model.replies(ask, *replies, text("Done."))
    editor.turn = await editor.prompt(answer=answer)
    return model.requests[-1].tool_results[-1]


# SearXNG


async def test_the_question_shows_the_query_and_the_result_lists_the_pages(searxng, editor, model):
    assert await result_of(editor, model) == LISTING
    asked = editor.turn.questions[0]["toolCall"]
    assert (asked["title"], asked["kind"]) == ("Search the web: galley agent & more", "fetch")
    assert [it[:2] for it in searxng.requests] == [("/search", {"q": ["galley agent & more"], "format": ["json"]})]


@pytest.mark.slow
def test_the_real_command_searches_with_the_rule(searxng, model, project):
    model.replies(ASK, text("Done."), ASK, text("Done."))
    assert "--allow search" in run("run", "Go.", cwd=project).stderr
    assert not searxng.requests
    assert run("run", "--allow", "search", "Go.", cwd=project).stdout == "Done.\n"
    assert model.requests[-1].tool_results == [LISTING]


@pytest.mark.parametrize("path", ["/sx", "/sx/", "/sx/search"])
async def test_the_address_may_have_a_path_a_password_and_a_token(path, searxng, editor, model, home):
    searxng.configure(url=searxng.url.replace("//", "//me:hunter2@") + f"{path}?tokens=t0ken")
    searxng.status = 500
    result = await result_of(editor, model)
    ((path, parameters, headers),) = searxng.requests
    assert (path, parameters["tokens"], headers["authorization"]) == ("/sx/search", ["t0ken"], "Basic bWU6aHVudGVyMg==")
    assert not any(secret in result + home.logs[0].read_text() for secret in ("hunter2", "t0ken"))


@pytest.mark.parametrize(
    ("status", "answer", "expected"),
    [
        (403, b"Forbidden", "json is listed under search.formats"),
        (429, b"", "server.limiter"),
        (302, b"", "redirect"),
        (200, b"<html>", "not the JSON of a SearXNG"),
        (200, {"results": [1]}, "not the JSON of a SearXNG"),
        (200, b" " * 5_000_001, "over the limit"),
        (200, {"results": [], "unresponsive_engines": [["brave", "timeout"]]}, "engines failed (brave: timeout)"),
        (200, {"results": [{"title": "No address"}, {"url": "javascript:x"}]}, "No pages were found"),
        (200, {"results": [{"url": "http://a.test", "title": None, "content": "\ud800"}]}, "1. http://a.test\n\ufffd"),
    ],
    ids=range(9),
)
async def test_an_odd_answer_is_explained(status, answer, expected, searxng, editor, model):
    searxng.status, searxng.answer = status, answer
    assert expected in await result_of(editor, model)
    assert len(searxng.requests) == 1


async def test_a_server_that_is_down_or_silent_is_named(searxng, editor, model, monkeypatch):
    monkeypatch.setattr("galley.tools.web.searxng.MAX_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        searxng.configure(url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "Cannot reach SearXNG" in await result_of(editor, model)
        silent.listen()
        assert "more than the limit" in await result_of(editor, model)


async def test_the_result_is_limited_in_size(searxng, editor, model):
    long = [{"url": f"https://a.test/{n}/{'x' * 480}", "title": "t " * 9000, "content": "c " * 9000} for n in range(50)]
    searxng.answer = {"results": [{"url": "https://long.test/" + "x" * 500}, *long]}
    result = await result_of(editor, model)
    assert (result.count("https://a.test"), "long.test" in result, len(result) < 8000) == (8, False, True)


# The gate


@pytest.mark.parametrize(("query", "why"), [(f"what is {KEY}", "keys"), (" ", "1 to 400"), ("x" * 401, "1 to 400")])
async def test_a_query_with_a_key_or_of_a_wrong_size_is_not_sent(query, why, searxng, editor, model):
    assert why in await result_of(editor, model, ask=call("web_search", query=query))
    assert (searxng.requests, editor.turn.questions) == ([], [])


@pytest.mark.parametrize("mode", ["plan", "ask", "edit", "auto"])
async def test_no_other_rule_allows_a_search(mode, searxng, editor, model):
    rules = ["read", "edit", "shell", "look", "fetch", "fetch(*)", "network", "mcp", "unconfined(curl *)"]
    searxng.configure(f'mode = "{mode}"\n[permissions]\nallow = {json.dumps(rules)}')
    assert "did not allow" in await result_of(editor, model, answer="reject")
    assert not searxng.requests


@pytest.mark.parametrize(
    ("rules", "questions"),
    [
        ("", 0),
        ('ask = ["search"]', 1),
        ('deny = ["fetch"]', 1),
        ('deny = ["fetch(a.test)"]', 0),
        ('deny = ["fetch"]\nallow = ["search"]', 0),
    ],
)
async def test_unrestricted_asks_only_if_searches_or_all_fetches_are_restricted(
    rules, questions, searxng, editor, model
):
    searxng.configure(f'mode = "unrestricted"\n[permissions]\n{rules}')
    assert await result_of(editor, model) == LISTING
    assert len(editor.turn.questions) == questions


async def test_always_allow_covers_other_queries_and_later_sessions(searxng, editor, model):
    await result_of(editor, model, answer="allow_always")
    assert "Always allow web searches" in [option["name"] for option in editor.turn.questions[0]["options"]]
    await editor.new_session()
    assert await result_of(editor, model, answer="reject", ask=call("web_search", query="other")) == LISTING


async def test_after_always_reject_a_search_is_denied_and_later_sessions_lack_the_tool(searxng, editor, model):
    await result_of(editor, model, answer="reject_always")
    assert "deny rule search" in await result_of(editor, model)
    await editor.new_session()
    assert "There is no tool" in await result_of(editor, model)
    assert not searxng.requests


@pytest.mark.parametrize(("rule", "advice"), [("search(python *)", "Write search alone"), ("web_search", '"?search')])
def test_a_mistaken_rule_is_explained(rule, advice):
    with pytest.raises(ValueError, match=advice):
        Rule.parse(rule)


# The vendors


def test_only_vendors_that_have_a_search_are_asked():
    built_in = built_in_endpoints({})
    assert [name for name, it in built_in.items() if can_search(it)] == [
        "anthropic",
        "openai",
        "azure",
        "vertex",
        "openrouter",
    ]
    assert can_search(Endpoint("work", "anthropic", "https://api.anthropic.com"))
    assert can_search(Endpoint("work", "anthropic", "https://gateway.example.test", like="anthropic"))
    assert not can_search(Endpoint("work", "anthropic", "https://gateway.example.test"))
    assert not can_search(Endpoint("work", "anthropic", like="anthropic", cloud="aws"))
    assert not can_search(Endpoint("anthropic", "anthropic", "https://api.deepseek.com/anthropic"))
    assert not can_search(Endpoint("openai", "openai-chat", "https://api.openai.com/v1"))
    assert not can_search(Endpoint("openai", "parrot"))


@pytest.mark.parametrize(
    ("vendor", "reply", "tool"),
    [
        ("anthropic", anthropic(), "web_search_20250305"),
        ("openai", openai(), "web_search"),
        ("openrouter", openrouter(), "openrouter:web_search"),
    ],
    ids=["anthropic", "openai", "openrouter"],
)
async def test_the_vendor_gets_only_the_query_and_the_history_only_text(vendor, reply, tool, home, editor, model):
    use_vendor(home, vendor)
    result = await result_of(editor, model, reply)
    assert result.startswith("A summary.\n\n1. The docs\nhttps://b.example.test/docs\n")
    assert "https://a.example.test/" in result
    assert ("An excerpt." in result) == (vendor != "openai")
    _, side, last = model.requests
    assert (side.user_texts, [it["type"] for it in side.body["tools"]]) == (["galley agent & more"], [tool])
    assert editor.turn.text == "Done."
    assert not any(word in last.raw.decode() + home.logs[0].read_text() for word in ("sealed", "srvtoolu", "ws_1"))
    assert "Tokens: 2,200 in, 120 out\n- Cost: $2.3200" in (await editor.prompt("/usage")).text


def test_the_scripted_searches_have_the_types_of_the_sdks():
    from anthropic.types import RawMessageStreamEvent
    from openai.types.responses import ResponseOutputItem
    from pydantic import TypeAdapter

    failure = result_block({"type": "web_search_tool_result_error", "error_code": "unavailable"})
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(anthropic(SEARCH, RESULTS, failure, ANSWER).events)
    TypeAdapter(list[ResponseOutputItem]).validate_python(searches.openai_items())


async def test_a_paused_search_is_sent_back_as_it_came(home, editor, model):
    use_vendor(home, "anthropic")
    first = [{"type": "thinking", "thinking": "Hm.", "signature": "signed"}, SEARCH, RESULTS, ANSWER]
    pauses = anthropic(*first, stop="pause_turn"), anthropic(SEARCH, stop="pause_turn")
    result = await result_of(editor, model, *pauses, anthropic({"type": "text", "text": "The end."}))
    assert result.startswith("The end.\n\n1. The docs")
    assert [request.history[1:] for request in model.requests[2:4]] == [
        [{"role": "assistant", "content": blocks}] for blocks in (first, [*first, SEARCH])
    ]
    assert "6,200 in" in (await editor.prompt("/usage")).text


RECALLED = {"type": "text", "text": "From memory."}


@pytest.mark.parametrize(
    ("vendor", "replies", "expected"),
    [
        (
            "anthropic",
            [anthropic(SEARCH, result_block({"error_code": "too_many_requests"}), RECALLED)],
            "error: too_many_requests",
        ),
        ("anthropic", [anthropic(SEARCH, stop="pause_turn")] * 3, "nothing after 3 requests"),
        ("anthropic", [anthropic(RECALLED, searches=0)], "made no search"),
        ("anthropic", [anthropic(RECALLED, stop="refusal")], "refused"),
        ("anthropic", [anthropic(SEARCH, result_block([]), RECALLED)], "No pages were found"),
        ("anthropic", [error(400, "web search is not enabled")], "not enabled"),
        ("anthropic", [error(529, headers={"retry-after": "0"}), anthropic()], "The docs"),
        ("openai", [openai("failed")], "reported an error: failed"),
    ],
    ids=range(8),
)
async def test_a_search_that_goes_wrong_is_explained_and_the_turn_goes_on(
    vendor, replies, expected, home, editor, model
):
    use_vendor(home, vendor)
    result = await result_of(editor, model, *replies)
    assert (expected in result, "From memory" in result, editor.turn.stop_reason) == (True, False, "end_turn")


async def test_a_field_that_only_the_search_may_not_have_stays_in_the_conversation(home, editor, model):
    use_vendor(home, "openai")
    assert "The docs" in await result_of(editor, model, error(400, "Unknown parameter: 'include'"), openai())
    assert ["include" in request.body for request in model.requests] == [True, True, False, True]


async def test_the_tool_follows_a_change_of_model(home, editor, model):
    use_vendor(home, "anthropic")
    await editor.new_session()
    for name in ("mock/m", "anthropic/m", "mock/m"):
        await editor.request("session/set_model", sessionId=editor.session, modelId=name)
        model.replies(text("Done."))
        await editor.prompt()
    assert ["web_search" in request.tool_names for request in model.requests] == [False, True, False]


async def test_searxng_is_preferred_to_the_vendor(searxng, home, editor, model):
    use_vendor(home, "anthropic", f'[search]\nsearxng_url = "{searxng.url}"')
    assert await result_of(editor, model) == LISTING


@pytest.mark.parametrize(("settings", "is_offered"), [("", True), ("model: mock/m", False), ("tools: read", False)])
async def test_a_custom_agent_searches_only_if_its_model_and_its_tools_allow(settings, is_offered, home, editor, model):
    use_vendor(home, "anthropic")
    put(home.path / "agents/scout.md", f"---\ndescription: Looks things up\n{settings}\n---\nLook it up.")
    model.replies(call("task", title="Look", prompt="Go.", agent="scout"), text("Found."), text("Done."))
    await editor.prompt()
    assert ["web_search" in request.tool_names for request in model.requests] == [True, is_offered, True]


async def test_an_agent_whose_model_searches_can_do_so_though_the_sessions_cannot(home, editor, model):
    use_vendor(home, "anthropic")
    put(home.path / "agents/scout.md", "---\ndescription: Searches\nmodel: anthropic/m\ntools: WebSearch\n---\n")
    await editor.new_session()
    await editor.request("session/set_model", sessionId=editor.session, modelId="mock/m")
    model.replies(call("task", prompt="Go.", agent="scout"), ASK, anthropic(), text("Found."), text("Done."))
    turn = await editor.prompt()
    assert ("web_search" in model.requests[0].tool_names, len(turn.questions)) == (False, 1)
    assert "The docs" in model.requests[3].tool_results[0]


async def test_the_search_of_a_subagent_is_counted_once(home, editor, model):
    use_vendor(home, "anthropic")
    model.replies(call("task", title="Look", prompt="Look it up."), ASK, anthropic(), text("Found."), text("Done."))
    turn = await editor.prompt()
    assert "The docs" in model.requests[3].tool_results[0]
    assert turn.reply["_meta"]["galley"]["cost"] == pytest.approx(2.54)
    assert "$2.5400" in (await editor.prompt("/usage")).text


@pytest.mark.parametrize(
    ("vendor", "reply"), [("anthropic", anthropic()), ("openai", openai())], ids=["anthropic", "openai"]
)
async def test_the_price_of_a_search_counts_for_max_cost(vendor, reply, home, editor, model, monkeypatch):
    monkeypatch.setattr("galley.providers.catalog.search_price", lambda model: 5)
    use_vendor(home, vendor, "[limits]\nmax_cost = 5")
    model.replies(ASK + usage(0, 1), reply)
    turn = await editor.prompt()
    assert (turn.stop_reason, turn.reply["_meta"]["galley"]["cost"]) == ("max_turn_requests", pytest.approx(7.101))


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
def test_a_search_costs_a_cent_besides_its_tokens_unless_the_vendor_reports_the_cost(vendor):
    endpoint, tokens = built_in_endpoints({})[vendor], Usage(1000, 100)
    model = Model(endpoint, endpoint.default_model)
    assert cost_of(model, tokens, 2) == pytest.approx(estimate_cost(model, tokens) + 0.02)
    assert cost_of(model, Usage(1000, 100, cost=0.5), 2) == 0.5
