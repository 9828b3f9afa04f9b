"""What the model is asked, and what becomes of its reply."""

import threading

import pytest

from galley.agent.features.next_edit import session
from galley.tools.secrets import HIDDEN
from support.editor import Refused
from support.galley import DIALECTS
from support.model import cut, error, finish, stall, text
from support.processes import until
from support.replies import hold
from support.suggestions import (
    CLOSE,
    CURSOR,
    OPEN,
    SET_UP,
    applied,
    editable,
    prompt_of,
    replacing,
    rewrite,
    span,
)

CODE = "def area(w, h):\n    check(w)\n    log()\n    return w * h\n"


@pytest.mark.parametrize("api", DIALECTS)
async def test_a_rename_is_carried_on_by_minimal_edits(home, typist, model, api):
    home.configure(SET_UP, api)
    typist.open("src/a.py", CODE)
    for column, letter in enumerate("idth", 10):
        typist.change("src/a.py", letter, span(0, column))
    model.replies(rewrite(CODE.replace("w", "width").rstrip()))
    suggestion = await typist.suggest("src/a.py", 0, 14)

    assert suggestion["edits"] == [{"range": span(3, 12), "newText": "idth"}, {"range": span(1, 11), "newText": "idth"}]
    assert (suggestion["kind"], suggestion["uri"]) == ("edit", typist.uri("src/a.py"))
    [request] = model.requests
    assert "src/a.py:\n-def area(w, h):\n+def area(width, h):\n     check(w)" in prompt_of(request)
    assert prompt_of(request).count("+def") == 1
    assert editable(request).startswith(f"def area(width{CURSOR}, h):")
    limits = [value for name, value in request.body.items() if name.endswith("_tokens")]
    assert (request.body["model"], limits, request.tool_names) == ("small", [1024], [])


async def test_reasoning_is_turned_off_and_a_server_that_refuses_that_is_asked_again(typist, model):
    typist.open("a.py", CODE)
    model.replies(error(400, "Unrecognized request argument supplied: reasoning_effort"), replacing("log", "trace"))
    assert await typist.suggest("a.py")
    assert model.requests[0].body["reasoning_effort"] == "none" != model.requests[1].body.get("reasoning_effort")


async def test_only_the_text_and_the_diagnostics_near_the_cursor_are_sent(typist, model):
    typist.open("a.py", "".join(f"line_{number}_\n" for number in range(500)))
    found = [("a.py", 251, "Near."), ("a.py", 3, "Far."), ("b.py", 250, "Elsewhere."), ("a.py", 249, "x" * 9000)]
    diagnostics = [
        {"uri": typist.uri(name), "range": span(line, 0), "severity": "error", "message": message}
        for name, line, message in found
    ]
    model.replies(replacing("line_256_", "end"))
    suggestion = await typist.suggest("a.py", 250, context={"diagnostics": diagnostics})
    assert suggestion["edits"] == [{"range": span(256, 0, 256, 9), "newText": "end"}]
    prompt = prompt_of(model.requests[0])
    assert [number for number in range(500) if f"line_{number}_" in prompt] == list(range(206, 297))
    assert "Line 252, error: Near." in prompt and "Far." not in prompt and "Elsewhere." not in prompt
    assert len(prompt) < 2000


async def test_the_last_five_edits_are_sent_and_a_save_or_an_accept_ends_one(typist, model):
    typist.open("a.py", "v0")
    for number in range(1, 8):
        typist.change("a.py", f"v{number}")
        typist.tell("document/didSave" if number % 2 else "nes/accept", uri=typist.uri("a.py"), id="1")
    history = [{"uri": typist.uri(name), "diff": f"+from {name}"} for name in ("a.py", "b.py")]
    model.replies(rewrite(""))
    await typist.suggest("a.py", context={"editHistory": history})
    added = [line for line in prompt_of(model.requests[0]).splitlines() if line.startswith("+")]
    assert added == ["+from b.py", "+v3", "+v4", "+v5", "+v6", "+v7"]


@pytest.mark.parametrize(
    "reply",
    [
        rewrite(CODE),
        rewrite(f"\n{CURSOR}{CODE}\n\n"),
        rewrite(""),
        text("a = 2"),
        text(f"{OPEN}\na = 2"),
        text(f"a = 2\n{CLOSE}"),
        rewrite("a = 2") + rewrite("a = 3"),
        rewrite("a = 2") + finish("length"),
        rewrite("a = 2") + finish("refusal"),
        rewrite("a = 2") + cut(),
        rewrite(f'a = "{HIDDEN}"'),
        error(429),
    ],
)
async def test_an_unchanged_malformed_or_unfinished_reply_gives_none_and_is_not_retried(typist, model, reply):
    typist.open("a.py", CODE)
    model.replies(reply)
    assert not await typist.suggest("a.py")
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("before", "line", "reply", "after"),
    [
        ("\ufeffa = 1\n", 0, rewrite("a = 2"), "\ufeffa = 2\n"),
        ("a = 1\n", 1, rewrite("a = 2"), "a = 2\n"),
        ("a = 1\n", 1, rewrite("a = 1\nb = 2"), "a = 1\nb = 2\n"),
        ("a = 1", 0, rewrite("a = 2\n"), "a = 2"),
        ("", 0, rewrite("a = 2"), "a = 2"),
        ("a\r\nb\nc\r", 0, rewrite("A\r\nb\r\nC"), "A\r\nb\nC\r"),
        ("a = 1\n", 0, text("Here:\n```\n") + rewrite(f"a = 2{CURSOR}") + text("\n```"), "a = 2\n"),
        (f"# {CLOSE}\na = 1\n{'x' * 401}\n", 1, replacing("1", "2"), f"# {CLOSE}\na = 2\n{'x' * 401}\n"),
    ],
)
async def test_the_edges_of_a_reply_change_nothing_that_the_model_did_not_mean(
    typist, model, before, line, reply, after
):
    typist.open("a.py", before)
    model.replies(reply)
    assert applied(before, (await typist.suggest("a.py", line))["edits"]) == after


async def test_a_very_long_line_or_half_a_character_at_the_cursor_is_not_sent(typist, model):
    typist.open("a.py", "x" * 401 + "\n\ud83d\na = 1")
    assert not await typist.suggest("a.py", 0) and not await typist.suggest("a.py", 1) and not model.requests
    model.replies(replacing("1", "2"))
    assert await typist.suggest("a.py", 2)


async def test_a_wrong_key_is_an_error_that_names_it(typist, model):
    typist.open("a.py", CODE)
    model.replies(error(401))
    with pytest.raises(Refused, match="MOCK_KEY"):
        await typist.suggest("a.py")


async def test_a_server_that_is_down_is_an_error(typist, model):
    typist.open("a.py", CODE)
    model.shutdown()
    model.server_close()
    with pytest.raises(Refused, match=str(model.server_port)):
        await typist.suggest("a.py")


async def test_a_slow_model_gives_none(typist, model, monkeypatch):
    monkeypatch.setattr(session, "TIMEOUT", 0.2)
    typist.open("a.py", CODE)
    model.replies(rewrite("a = 2") + stall())
    assert not await typist.suggest("a.py")


@pytest.mark.parametrize(
    "event", ["newer request", "change", "reopening", "closed document", "closed session", "cancel", "exit"]
)
async def test_a_request_that_is_no_longer_wanted_hangs_up_on_the_model(typist, model, monkeypatch, event):
    monkeypatch.setattr(session, "TIMEOUT", 100)
    typist.open("a.py", CODE)
    model.replies(rewrite("a = 2") + stall(), replacing("log", "trace"))
    older = typist.begin("a.py")
    await until(lambda: model.requests)
    match event:
        case "newer request":
            assert await typist.suggest("a.py")
        case "change":
            typist.change("a.py", "#", span(0, 0))
        case "reopening":
            typist.open("a.py", "")
        case "closed document":
            typist.tell("document/didClose", uri=typist.uri("a.py"))
        case "closed session":
            await typist.editor.request("nes/close", sessionId=typist.session)
        case "exit":
            await typist.editor.end_input()
        case "cancel":
            typist.editor.cancel_last_request()
            with pytest.raises(Refused, match=r"(?i)cancel"):
                await older
    await until(model.requests[0].hung_up.is_set)
    assert event == "cancel" or await older == {"suggestions": []}


async def test_a_change_to_another_document_leaves_the_request_running(typist, model):
    typist.open("a.py", "a = 1")
    model.replies(rewrite("held = 1") + hold(held=(released := threading.Event())))
    waiting = typist.begin("a.py")
    await until(lambda: model.requests)
    params = {"sessionId": typist.session, "uri": typist.uri("b.py"), "languageId": "", "version": 1, "text": ""}
    await typist.editor.request("document/didOpen", **params)
    released.set()
    assert (await waiting)["suggestions"]


@pytest.mark.parametrize("name", ["id", "suggestionId"])
async def test_a_rejected_suggestion_is_withheld_even_after_its_line_has_moved(typist, model, name):
    typist.open("a.py", CODE)
    model.replies(*[replacing("log", "trace")] * 2, replacing("log", "warn"))
    typist.tell("nes/reject", **{name: (await typist.suggest("a.py"))[name]}, reason="rejected")
    typist.change("a.py", "import os\n", span(0, 0))
    assert not await typist.suggest("a.py")
    assert await typist.suggest("a.py")


@pytest.mark.parametrize(("reason", "seconds"), [("ignored", 60), ("rejected", 0)])
async def test_one_that_was_only_ignored_or_was_rejected_long_ago_comes_again(
    typist, model, monkeypatch, reason, seconds
):
    monkeypatch.setattr(session, "REJECTION_SECONDS", seconds)
    typist.open("a.py", CODE)
    model.replies(*[replacing("log", "trace")] * 2)
    typist.tell("nes/reject", id=(await typist.suggest("a.py"))["id"], reason=reason)
    assert await typist.suggest("a.py")
