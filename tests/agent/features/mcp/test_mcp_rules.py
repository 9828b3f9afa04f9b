"""Rules that spell an MCP tool's name in another way than SERVER__TOOL."""

import pytest

from support.mcp import small
from support.model import call, text


@pytest.fixture
def result_under(editor, home, model):
    """Has the model call a tool twice under this rule, and rejects any question."""

    async def run(effect, rule, mode):
        home.configure(f'mode = "{mode}"\n[permissions]\n{effect} = ["{rule}"]')
        await editor.new_session(mcpServers=[small()])
        for _ in range(2):
            model.replies(call("small__reply", content=[{"type": "text", "text": "Ran."}]), text("Done."))
            await editor.prompt(answer="reject")
        return model.requests[-1].tool_results[-1]

    return run


@pytest.mark.parametrize("name", ["small:reply", "small: reply", "small/*", "mcp__small__reply", "mcp__small"])
async def test_a_deny_rule_holds_in_other_spellings(result_under, name):
    assert f"the deny rule mcp({name})" in await result_under("deny", f"mcp({name})", "unrestricted")


async def test_an_allow_rule_does_not(result_under):
    assert "did not allow" in await result_under("allow", "mcp(small:reply)", "ask")


async def test_a_deny_rule_that_names_no_server_is_warned_of_once(result_under, editor):
    assert await result_under("deny", "mcp(reply)", "unrestricted") == "Ran."
    assert editor.seen().text.count("Write `mcp(small__reply)`.") == 1


async def test_a_rule_for_a_server_that_is_named_like_a_tool_is_not_warned_of(editor, home, model):
    home.configure('[permissions]\ndeny = ["mcp(reply)"]')
    await editor.new_session(mcpServers=[small("reply")])
    model.replies(text("Done."))
    assert (await editor.prompt()).text == "Done."
