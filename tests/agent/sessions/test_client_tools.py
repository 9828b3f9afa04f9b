"""A client that lists or calls tools before any prompt meets the same session as the model will."""

import pytest

from support.files import put
from support.model import text


@pytest.fixture
async def ask(editor, home, project):
    home.configure(facts="apply_patch = true")
    put(project / ".agents/skills/forms/SKILL.md", "---\ndescription: Forms\n---\nFill them in.")
    put(project / "AGENTS.md", "Use tabs.")
    await editor.new_session()
    return lambda method, **params: editor.request(f"_galley/tools/{method}", sessionId=editor.session, **params)


async def test_the_list_and_the_status_name_the_tools_that_the_model_gets(editor, model, ask):
    listed = [tool["name"] for tool in (await ask("list"))["tools"]]
    status = (await editor.prompt("/status")).text
    model.replies(text("Hello."))
    await editor.prompt()
    assert listed == model.requests[0].tool_names
    assert ("skill" in listed, "apply_patch" in listed, "edit" in listed) == (True, True, False)
    assert status.endswith(f"Tools: {', '.join(listed)}")


async def test_each_listed_tool_can_be_called(project, ask):
    assert "Fill them in." in (await ask("call", name="skill", arguments={"name": "forms"}))["content"][0]["text"]
    await ask("call", name="apply_patch", arguments={"input": "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch"})
    assert (project / "a").read_text() == "a\n"


async def test_tools_are_listed_while_no_model_is_set_up(editor, home):
    home.config.write_text("")
    await editor.new_session()
    tools = (await editor.request("_galley/tools/list", sessionId=editor.session))["tools"]
    assert "edit" in [tool["name"] for tool in tools]


async def test_a_subagent_gets_the_sessions_system_prompt(editor, model, ask):
    model.replies(text("Looked."), text("Hello."))
    assert (await ask("call", name="task", arguments={"title": "Look", "prompt": "Look."}))["isError"] is False
    await editor.prompt()
    child, parent = (request.system for request in model.requests)
    assert child.startswith(f"{parent}\n\n")
    assert ("Use tabs." in parent, "forms: Forms" in parent) == (True, True)
