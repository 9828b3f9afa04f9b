"""A turn with a bit of everything, and what must be left of it wherever it is cut short."""

import asyncio
import json
import re
from functools import partial
from itertools import dropwhile

from galley.agent.core.feature import Hook, Phase
from galley.agent.sessions.front_ends import FrontEnds

from . import rules
from .editor import Transcript
from .model import call, stall, text, thought

PROMPT, GO_ON, LAST_WORDS = "Please work.", "Carry on from there.", "Nearly there, and"
COMMAND = "touch ran; echo begun; sleep 0.05; echo ended"
CHECKERS = {
    "openai-chat": partial(rules.chat, message_fields=["reasoning_content"]),
    "openai-responses": rules.responses,
    "anthropic": rules.messages,
}
STEPS = {  # by the number of results so far
    0: thought("Let me ", "think.") + text("I will ", "write. ") + call("write", path="a.txt", content="one\n"),
    1: text("Three at once. ")
    + call("edit", path="a.txt", old_string="one", new_string="two")
    + call("shell", command=COMMAND)
    + call("write", path="b.txt", content="b\n"),
    4: thought("Check it.") + call("read", path="a.txt") + call("glob", pattern="*.txt"),
    6: thought("Sum ", "up.") + text(LAST_WORDS[:7], LAST_WORDS[7:]) + stall(),
}


def busy_model(request):
    """Keeps no state, so a request from a process that has since died takes nothing from the next."""
    return text("Went on.") if GO_ON.encode() in request.raw else STEPS[len(request.tool_results)]


class CancelAt(Hook):
    """Cancels a turn as soon after its event of this number as a client could."""

    phase = Phase.CHECK

    def __init__(self, number, monkeypatch):
        self.left, self.turn = number, None
        emit = FrontEnds.emit

        def emit_and_count(front_ends, event):
            emit(front_ends, event)
            if self.turn and not self.turn.ended.done():
                self.left -= 1
                if self.left == 0:
                    asyncio.get_running_loop().call_soon(self.turn.cancel)

        monkeypatch.setattr(FrontEnds, "emit", emit_and_count)

    async def before_turn(self, turn):
        self.turn = turn


def finished_part(seen):
    """A reply is known to be whole once one of its calls has a card."""
    backwards = dropwhile(lambda message: "toolCallId" not in message["params"].get("update", {}), seen.messages[::-1])
    return Transcript(list(backwards)[::-1])


def assert_nothing_is_lost(seen, loaded, all_text):
    owed = seen if all_text else finished_part(seen)
    assert loaded.text.startswith(owed.text)
    assert loaded.thoughts.startswith(owed.thoughts)
    assert loaded.user_text == PROMPT or not seen.thoughts
    assert {card.status for card in loaded.cards} <= {"completed", "failed"}
    cards = {card["toolCallId"]: card for card in loaded.cards}
    for card in seen.cards:
        finished = card.status in ("completed", "failed")
        for name in ("rawInput", "title", "status", "content") if finished else ("rawInput",):
            assert cards[card["toolCallId"]][name] == card[name]


async def assert_goes_on(editor, model, api, loaded):
    assert (await editor.prompt(GO_ON)).text == "Went on."
    request = model.requests[-1]
    CHECKERS[api](json.loads(re.sub(r"secret_\d+_\d+", rules.made_by("m"), request.raw.decode())))
    assert len(request.tool_results) == len(loaded.cards)
    assert (LAST_WORDS in request.raw.decode()) == (LAST_WORDS in loaded.text)
    for effect, place in (("a.txt", 0), ("ran", 2), ("b.txt", 3)):
        if (editor.project / effect).exists():
            assert not request.tool_results[place].startswith("Not run")
