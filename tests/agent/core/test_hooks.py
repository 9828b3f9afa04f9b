from dataclasses import replace

import pytest
from pydantic import create_model

from galley.agent.base.errors import GalleyError
from galley.agent.core.feature import Feature, Hook, Phase
from galley.agent.log.entries import Note
from galley.providers.messages import UserMessage
from galley.tools.base import Action, ToolError
from galley.tools.typed import TypedTool
from support.editor import Refused
from support.galley import in_process
from support.model import call, error, text


class Everywhere(Hook):
    phase = Phase.CHECK

    def __init__(self):
        self.ended = []

    async def on_model_error(self, turn, error):
        return "mendable" in str(error)

    async def before_tool(self, turn, action):
        if action.changes:
            raise ToolError("Not today.")

    async def after_tool(self, turn, action, result):
        return replace(result, text=result.text.upper())

    async def before_stop(self, turn):
        return Note(UserMessage.of("Check again.")) if turn.steps == 2 else None

    async def after_turn(self, turn, outcome):
        self.ended.append(outcome.reason)


async def test_a_hook_joins_the_loop_at_every_point(home, model, project):
    calls = call("shell", command="echo quiet") + call("write", path="a.txt", content="a")
    model.replies(error(400, "mendable"), calls, text("Done."), text("Really done."))
    async with in_process(project, more_parts=[hook := Everywhere()]) as editor:
        turn = await editor.prompt()
    assert model.requests[-1].tool_results == ["QUIET\n", "Not today."]
    assert model.requests[-1].user_texts[-1] == "Check again."
    assert (turn.stop_reason, hook.ended) == ("end_turn", ["done"])


async def test_deferred_parts_are_made_once_and_no_hook_is_called_twice_when_they_join(home, model, project):
    calls = []

    class Late(Hook):
        phase = Phase.GUARD

        async def before_turn(self, turn):
            calls.append("late")

    class Finder(Hook):
        phase = Phase.CHECK

        def __init__(self, context):
            self.parts = context.parts
            assert not self.parts.find(Late)
            self.parts.defer(lambda: [Late()], "Late", "Hook")

        async def before_turn(self, turn):
            calls.append("finder")
            assert self.parts.find(Late)
            assert self.parts.find(Hook)

    model.replies(text("One."), text("Two."))
    async with in_process(project, features=[Feature(lambda context: [Finder(context)])]) as editor:
        await editor.prompt()
        await editor.prompt()
    assert calls == ["finder", "late", "finder"]


class Faulty(Hook):
    def __init__(self, phase, failing, message="The hook is broken."):
        self.phase, self.failing, self.message = phase, failing, message
        self.results, self.ended = [], []

    def fail_in(self, method):
        if method == self.failing:
            raise GalleyError(self.message)

    async def before_tool(self, turn, action):
        self.fail_in("before_tool")

    async def after_tool(self, turn, action, result):
        self.results.append(result.text)
        self.fail_in("after_tool")
        return result

    async def after_turn(self, turn, outcome):
        self.ended.append(outcome.reason)
        self.fail_in("after_turn")


async def test_hooks_are_called_by_phase_whatever_order_they_were_added_in(home, model, project):
    class Signs(Hook):
        def __init__(self, phase):
            self.phase = phase

        async def after_tool(self, turn, action, result):
            return replace(result, text=f"{result.text} {self.phase.name}")

    model.replies(call("shell", command="printf ran"), text("Done."))
    async with in_process(project, more_parts=[Signs(Phase.CHECK), Signs(Phase.GUARD), Signs(Phase.ASK)]) as editor:
        await editor.prompt()
    assert model.requests[-1].tool_results == ["ran GUARD ASK CHECK"]


async def test_a_hook_that_fails_after_a_turn_stops_neither_the_others_nor_the_turns_end(home, model, project):
    first, second = Faulty(Phase.GUARD, "after_turn", "First."), Faulty(Phase.CHECK, "after_turn", "Second.")
    model.replies(text("Hello."))
    async with in_process(project, more_parts=[first, second]) as editor:
        with pytest.raises(Refused, match=r"^First\.$"):
            await editor.prompt()
        await editor.request("session/close", sessionId=editor.session)
        assert (await editor.load(editor.session)).text == "Hello."
    assert second.ended == ["done"]


async def test_after_tool_sees_the_error_of_a_tool_that_raised(home, model, project):
    async def run(output):
        raise KeyError("no such thing")

    async def prepare(args, context):
        return Action("Break", (), run)

    broken, hook = TypedTool("break", "other", create_model("Args"), prepare, "Breaks."), Faulty(Phase.CHECK, None)
    model.replies(call("break"), text("Done."))
    async with in_process(project, more_parts=[broken, hook]) as editor:
        await editor.prompt()
    assert hook.results == model.requests[-1].tool_results == ["The tool failed: KeyError: 'no such thing'"]


async def test_after_tool_is_called_for_just_the_hooks_whose_before_tool_returned(home, model, project):
    hooks = [Faulty(Phase.GUARD, None), Faulty(Phase.ASK, "before_tool"), Faulty(Phase.CHECK, None)]
    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    async with in_process(project, more_parts=hooks) as editor:
        await editor.prompt()
    assert [len(hook.results) for hook in hooks] == [1, 0, 0]
    assert not (project / "a.txt").exists()


async def test_a_write_is_reported_as_made_though_a_hook_fails_after_it(home, model, project):
    later = Faulty(Phase.CHECK, None)
    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    async with in_process(project, more_parts=[Faulty(Phase.GUARD, "after_tool"), later]) as editor:
        turn = await editor.prompt()
    assert ((project / "a.txt").read_text(), turn.cards[0].status) == ("a", "completed")
    assert "A hook failed after `write`. The hook is broken." in turn.text
    assert later.results == model.requests[-1].tool_results
    assert "broken" not in later.results[0]
