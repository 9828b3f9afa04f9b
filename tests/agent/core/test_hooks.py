from dataclasses import replace

from galley.agent.core.feature import Hook, Phase
from galley.agent.log.entries import Note
from galley.providers.messages import UserMessage
from galley.tools.base import ToolError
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
