import json

import pytest
from jsonschema import ValidationError

from support import schema
from support.editor import Refused
from support.model import text
from support.outside import shared
from support.processes import until


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b'{"jsonrpc": "2.0", "id": 99, "method": ', -32700),
        (b"\xff\xfe\xfd", -32700),
        (b"[" * 100_000, -32700),
        (b"[]", -32600),
        (b"42", -32600),
        (b'[{"jsonrpc": "2.0", "id": 99, "method": "initialize"}]', -32600),
        (b'{"jsonrpc": "2.0", "id": 99, "method": ["initialize"]}', -32600),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "initialize"}', -32600),
        (b'{"jsonrpc": "2.0", "id": 99, "method": "session/dance"}', -32601),
        (b'{"jsonrpc": "2.0", "id": 99, "method": "session/new", "params": {"cwd": 1}}', -32602),
        (b'{"jsonrpc": "2.0", "id": 99, "method": "session/new", "params": []}', -32602),
        (b'{"jsonrpc": "2.0", "id": 99, "method": "session/prompt"}', -32602),
    ],
    ids=lambda value: str(value)[:60],
)
async def test_a_bad_line_gets_its_error_and_the_next_request_works(editor, line, code):
    editor.write(line)
    await until(lambda: len(editor.messages) == 2)
    assert editor.messages[1]["error"]["code"] == code
    assert await editor.new_session()


async def test_lines_as_windows_writes_them_and_stray_messages_are_harmless(editor, project):
    editor.write(b"\r\n\r")
    editor.notify("session/cancel", sessionId="nobody")
    editor.notify("session/dance")
    editor.write('{"jsonrpc": "2.0", "id": 12345, "result": {}}\r')
    assert await editor.request("session/new", cwd=str(project), novelty=1, _meta={"cwd": "elsewhere"})
    assert len(editor.messages) == 2


@pytest.mark.parametrize(("cwd", "said"), [("src", "absolute"), ("/no/such/folder", "existing"), ("/\0", "absolute")])
async def test_a_wrong_cwd_is_named(editor, cwd, said):
    with pytest.raises(Refused, match=said) as failure:
        await editor.new_session(cwd)
    assert failure.value.code == -32602


async def test_an_unknown_session_is_not_found(editor):
    with pytest.raises(Refused) as failure:
        await editor.begin(session="nobody")
    assert failure.value.code == -32002


async def test_an_empty_prompt_is_refused_before_a_vendor_can(editor):
    with pytest.raises(Refused, match="empty"):
        await editor.prompt(" \n")


async def test_half_a_surrogate_pair_reaches_neither_the_model_nor_the_client(editor, model):
    model.replies(text("fine \ud83d"))
    turn = await editor.prompt("broken \ud83d")
    assert turn.stop_reason == "end_turn"
    assert "\\ud83d" not in json.dumps([editor.messages, model.requests[0].body])


async def test_attachments_reach_the_model(editor, home, model):
    home.configure(facts="context_window = 100000\nimages = true")
    model.replies(text("I see."))
    image = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoA" + "AAAA" * 1_250_000}
    attached = {"type": "resource", "resource": {"uri": "file:///a.py", "text": "answer = 42"}}
    await editor.prompt([image, attached, {"type": "resource_link", "name": "b.py", "uri": "file:///b.py"}])
    assert all(part.encode() in model.requests[0].raw for part in (image["data"], "answer = 42", "b.py"))


def test_every_message_in_these_tests_is_held_to_the_protocols_schema():
    shared("acp")
    with pytest.raises(ValidationError):
        schema.check({"jsonrpc": "2.0", "id": 1, "result": {"stopReason": "bored"}}, {1: "session/prompt"})
