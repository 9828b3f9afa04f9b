"""The official TypeScript SDK's client drives Galley, on each transport."""

import json
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.editor import Transcript
from support.galley import GALLEY
from support.model import call, text
from support.outside import missing, program
from support.suggestions import SET_UP, replacing
from support.transports import WIRES, served

CLIENT = Path(__file__).with_name("typescript_client.mjs")


@pytest.fixture
def node():
    has_websocket = subprocess.check_output([program("node"), "--print", "typeof WebSocket"]).strip() == b"function"
    if not has_websocket or not CLIENT.with_name("node_modules").exists():
        missing("needs Node 22 or newer, and `npm ci --prefix tests/real`")
    return program("node")


def printed_by(script, node, transport, home, project):
    with nullcontext(GALLEY) if transport == "stdio" else served(home.path) as galley:
        done = subprocess.run([node, script, transport, galley, project], capture_output=True, timeout=60)
    assert not (done.returncode or done.stderr), done.stderr.decode()  # The SDK only logs a malformed message.
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("transport", ["stdio", *WIRES])
def test_it_allows_a_write_then_comes_back_and_refuses_another(node, transport, home, model, project):
    model.replies(call("write", path="yes.txt", content="你好"), text("写好", "了。"))
    model.replies(call("write", path="no.txt", content="no"), text("Understood."))
    first, second = (Transcript(**seen) for seen in printed_by(CLIENT, node, transport, home, project))

    assert (first.stop_reason, first.text, len(first.questions)) == ("end_turn", "写好了。", 1)
    assert [card.statuses for card in first.cards] == [["pending", "in_progress", "completed"]]
    assert (second.stop_reason, second.user_text, second.text) == ("end_turn", "First.", "写好了。Understood.")
    assert [card.statuses for card in second.cards] == [["completed"], ["pending", "failed"]]
    assert {path.name: path.read_text("utf-8") for path in project.iterdir()} == {"yes.txt": "你好"}


@pytest.mark.parametrize("transport", ["stdio", *WIRES])
def test_it_types_then_rejects_one_suggestion_and_accepts_another(node, transport, home, model, project):
    home.configure(SET_UP)
    model.replies(*[replacing("f(w)", "f()")] * 2, replacing("f(w)", "f(width)"))
    [seen] = printed_by(CLIENT.with_name("typescript_suggestions.mjs"), node, transport, home, project)

    assert seen == {
        "encoding": "utf-16",
        "syncKind": "incremental",
        "counts": [1, 0, 1],
        "lines": ['"😀"; width = 1', '"😀"; f(width)'],
    }
    assert '+"😀"; width = 1' in model.requests[0].user_texts[0]
    assert not list(project.iterdir()) and not home.logs
