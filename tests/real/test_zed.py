"""Galley in the real Zed, with a scripted model. docs/start/editors.md says how to run this."""

import asyncio
import subprocess
import sys
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from support.chat import Chat
from support.model import call, text
from support.outside import program
from support.processes import is_running
from support.relaying import Network
from support.replies import hold
from support.server import TOKEN, Server
from support.zed import ALLOW, HISTORY, MESSAGE_BOX, MODE_PICKER, MODEL_PICKER, REJECT, STOP, require_zed, running_zed

require_zed()
pytestmark = pytest.mark.timeout(300)

BROKEN = "def subtotal(items):\n    return sum(item.price for item in items)\n"
FIX = call("edit", path="cart.py", old_string="item.price", new_string="item.price * item.count")
FIXED = "def subtotal(items):\n    return sum(item.price * item.count for item in items)\n"


@pytest.fixture
def cart(project):
    (project / "cart.py").write_text(BROKEN)
    return project / "cart.py"


@pytest.fixture
def start_zed(home, project, cart, tmp_path):
    return lambda **settings: running_zed(tmp_path / "zed", project, cart, **settings)


def test_an_approved_edit_and_a_command_are_made_and_undone(start_zed, model, project, cart):
    model.replies(FIX, call("shell", command="grep count cart.py | tee found.txt"), text("Fixed."))
    with start_zed() as zed:
        zed.send("Fix the subtotal")
        [question] = zed.until(lambda: zed.turn.questions)
        [diff] = question["toolCall"]["content"]
        assert (diff["oldText"], diff["newText"], cart.read_text()) == (BROKEN, FIXED, BROKEN)

        turn = zed.finish(pressing=ALLOW)
        assert (len(turn.questions), turn.stop_reason) == (2, "end_turn")
        assert [write["content"] for write in turn.params("fs/write_text_file")] == [FIXED] == [cart.read_text()]
        assert "item.count" in (project / "found.txt").read_text()
        shown = [update.get("_meta", {}).get("terminal_output", {}).get("data", "") for update in turn.updates()]
        assert "item.count" in "".join(shown)

        zed.send("/undo")
        zed.finish()
        assert cart.read_text() == BROKEN
        assert not (project / "found.txt").exists()


def test_a_reject_changes_nothing_and_a_cancel_ends_the_command(start_zed, model, project, cart):
    model.replies(FIX, text("Understood."), call("shell", command="echo $$ > pid.new; mv pid.new pid; sleep 600"))
    with start_zed() as zed:
        zed.send("Fix the subtotal")
        turn = zed.finish(pressing=REJECT)
        assert ([card.status for card in turn.cards], turn.stop_reason) == (["failed"], "end_turn")
        assert cart.read_text() == BROKEN

        zed.send("Run the slow tests")
        zed.until((project / "pid").exists, pressing=ALLOW)
        assert zed.finish(pressing=STOP).stop_reason == "cancelled"
        assert not is_running(int((project / "pid").read_text()))


def test_the_pickers_choose_the_mode_and_the_model(start_zed, home, model, cart):
    home.configure(facts="context_window = 100000\n[providers.mock.models.n]\ncontext_window = 100000")
    model.replies(FIX, text("Fixed."))
    with start_zed() as zed:
        zed.pick(MODE_PICKER, "Down")  # from Ask to Edit
        zed.pick(MODEL_PICKER, "Down")
        zed.send("Fix the subtotal")
        assert zed.finish().questions == []
        assert cart.read_text() == FIXED
        assert {request.body["model"] for request in model.requests} == {"n"}


def test_an_mcp_server_from_zeds_settings_is_used_after_a_question(start_zed, model, project):
    subprocess.run([program("git"), "init", "--quiet", project], check=True)
    server = {"command": str(Path(sys.executable).with_name("mcp-server-git")), "args": []}
    with start_zed(context_servers={"git": server}) as zed:
        zed.send("/mcp")
        assert "`git`: connected" in zed.finish().text
        model.replies(call("git__git_status", repo_path=str(project)), text("One new file."))
        zed.send("What has changed?")
        assert len(zed.finish(pressing=ALLOW).questions) == 1
        assert "cart.py" in model.requests[-1].tool_results[-1]


def test_a_session_goes_from_zed_to_the_terminal(start_zed, model, project, cart):
    model.replies(FIX, text("Fixed in Zed."), text("Noted in the terminal."))
    with start_zed() as zed:
        zed.send("Fix the subtotal")
        zed.finish(pressing=ALLOW)
    with Chat(project, "-c") as chat:
        assert {"❯ Fix the subtotal", "● Edit cart.py", "Fixed in Zed."} <= set(chat.ready().lines)
        chat.send("And here?", until="Noted in the terminal.")
    assert [it.strip() for it in model.requests[-1].user_texts] == ["Fix the subtotal", "And here?"]


def test_a_session_goes_from_the_terminal_to_zed(start_zed, model, project):
    model.replies(text("Noted in the terminal."), text("Noted in Zed."))
    with Chat(project) as chat:
        chat.ready().send("Remember 7.", until="Noted in the terminal.")
        chat.leave()
    with start_zed() as zed:
        zed.until(lambda: zed.replies("session/list"))
        zed.click(*MESSAGE_BOX)
        zed.press(HISTORY)
        zed.until(lambda: zed.requests("session/load"), pressing="Return")
        zed.until(lambda: zed.replies("session/load"))
        assert "Noted in the terminal." in zed.heard.text
        zed.send("And here?")
        zed.finish()
    assert [it.strip() for it in model.requests[-1].user_texts] == ["Remember 7.", "And here?"]


async def test_a_question_and_a_reply_outlast_a_lost_connection_to_a_server(start_zed, model, project, cart):
    model.replies(FIX, text("One ", "two.") + hold(two=(go_on := threading.Event())))
    loop = asyncio.get_running_loop()

    def use_zed():
        with start_zed(connect=f"{network.url}?token={TOKEN}") as zed:
            zed.send("Fix the subtotal")
            zed.until(lambda: zed.turn.questions)
            loop.call_soon_threadsafe(network.cut)
            zed.until(lambda: "Galley keeps trying" in zed.turn.text)
            shown = len(zed.heard.updates())
            network.mend()
            zed.until(lambda: any("availableCommands" in it for it in zed.heard.updates()[shown:]))
            assert "pending" not in [it.get("status") for it in zed.heard.updates()[shown:]]  # Zed would cancel.

            zed.until(lambda: "One " in zed.turn.text, pressing=ALLOW)
            loop.call_soon_threadsafe(lambda: (network.cut(), go_on.set(), network.mend()))
            return zed.finish()

    async with AsyncExitStack() as stack:
        await (server := Server(project, stack)).start()
        await (network := Network(server)).open()
        stack.callback(network.close)
        turn = await asyncio.to_thread(use_zed)
    assert (len(turn.questions), turn.stop_reason, cart.read_text()) == (1, "end_turn", FIXED)
    assert turn.text.endswith("\n\nOne two.") and len(model.requests) == 2
