"""Bad frames, limits, and slow or vanished clients of the real `galley serve`."""

import asyncio
import json
import socket
import sys
from pathlib import Path

import h2.connection
import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from galley.agent.protocol.transports.lines import MAX_LINE
from support.processes import until
from support.replies import text, thought
from support.server import HELLO

BAD_FRAMES = ["{oops", "[]", "7", '{"id": 70}', '{"id": true, "method": "initialize"}', "[" * 100_000]


async def test_bad_frames_get_the_same_errors_as_on_stdio(server, editor):
    await server.start()
    remote = await server.editor()
    for client in (editor, remote):
        client.messages.clear()
        for frame in BAD_FRAMES:
            client.write(frame)
        await client.request("session/list")
    posted = [await server.http.post(server.http_url, content=frame) for frame in BAD_FRAMES]
    assert len(posted) == len(editor.messages) - 1
    assert editor.messages[:-1] == remote.messages[:-1] == [reply.json() for reply in posted]


async def test_a_binary_frame_is_read_like_a_text_frame(server):
    await server.start()
    websocket = await server.socket()
    for frame in (b'{"id": 1, "method": "caf\xe9"}', b"\xff\xfe\xfd", b""):
        await websocket.send(frame)
        assert json.loads(await websocket.recv())["error"]["code"] == -32700
    await websocket.send(json.dumps(HELLO | {"id": "café"}, ensure_ascii=False).encode() + b"\n")
    reply = json.loads(await websocket.recv())
    assert (reply["id"], reply["result"]["protocolVersion"]) == ("café", 1)


async def test_a_close_frame_says_why(server, home):
    await server.start("--client-timeout", "1")
    silent, staying = await server.socket(), await server.socket()
    silent.transport.pause_reading()
    reason = "No ping was answered for 1 s (--client-timeout)."
    await server.until_it_drops(f"a WebSocket client: {reason}")
    silent.transport.resume_reading()
    await server.stop()
    await asyncio.gather(silent.wait_closed(), staying.wait_closed())
    assert (silent.close_code, silent.close_reason, staying.close_code) == (1008, reason, 1001)
    assert reason in (home.path / "logs/galley.log").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists another process's descriptors.")
async def test_a_socket_is_freed_when_its_client_closes(server):
    def descriptors():
        return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))

    await server.start()
    url, before = httpx.URL(server.http_url), descriptors()
    for way in ["no request", "answered", "half closed"] * 10:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        if way != "no request":
            writer.write(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if way == "half closed":
                writer.write_eof()
            await reader.readuntil(b'{"status":"ok"}')
        writer.close()
    await until(lambda: descriptors() <= before)


async def test_half_a_surrogate_pair_does_not_end_a_connection(server, model):
    await server.start()
    editor = await server.working()
    model.replies(text("Fine."))
    assert (await editor.prompt("c\ud83dd")).text == "Fine."
    for transport in ("websocket", "http"):
        replay = await (await server.editor(transport)).load(editor.session)
        assert replay.user_text in ("c?d", "c\ufffdd")
    editor.write(json.dumps({"id": "a\ud83db"}))
    await until(lambda: any(message.get("id") == "a?b" for message in editor.messages))


async def test_a_message_over_the_limit_is_refused(server):
    await server.start()
    large = json.dumps(HELLO | {"padding": "x" * MAX_LINE})
    reply = (await server.http.post(server.http_url, content=large, timeout=30)).json()
    assert (reply["id"], reply["error"]["message"]) == (0, "This message is over the limit of 64 MiB. Send less.")
    websocket = await server.socket()
    with pytest.raises(ConnectionClosed, match="1009"):
        await asyncio.gather(websocket.send(large), websocket.recv())


async def test_vanished_clients_make_room_and_quiet_ones_stay(server):
    await server.start("--max-connections", "4", "--client-timeout", "2")
    quiet = [await server.editor("websocket"), await server.editor("http")]
    (await server.editor()).wire.pause_reading()
    gone = {"Acp-Connection-Id": (await server.hello()).headers["Acp-Connection-Id"]}
    assert await server.statuses(server.http_url) == (503, 503)
    await server.until_it_drops("a WebSocket client: No ping was answered for 2 s (--client-timeout).")
    await server.until_it_drops("an HTTP client: No request was made for 2 s (--client-timeout).")
    await server.until_there_is_room(2)
    assert (await server.http.get(server.http_url, headers=gone)).status_code == 404
    for editor in quiet:
        assert await editor.new_session()


async def test_a_client_that_stops_reading_is_dropped_and_holds_no_one_up(server, model, home):
    home.configure("[context]\nmax_tokens = 100000000", facts="context_window = 100000000")
    await server.start("--max-connections", "2")
    editor, slow = await server.working(), await server.editor()
    await slow.load(editor.session)
    slow.wire.pause_reading()
    pieces = [f"{number:x>65536}" for number in range(125)]
    for _ in range(4):
        model.replies(text(*pieces))
        assert (await editor.prompt()).text == "".join(pieces)
    await server.until_it_drops("a WebSocket client: Over 16 MiB of one session's updates were left unread.")
    await server.until_there_is_room()


async def test_an_http2_client_that_grants_no_window_is_dropped(server, model, home, project):
    home.configure("[context]\nmax_tokens = 100000000", facts="context_window = 100000000")
    await server.start("--max-connections", "2")
    editor, url = await server.working(), httpx.URL(server.http_url)
    slow = {"acp-connection-id": (await server.hello()).headers["Acp-Connection-Id"]}
    resume = {"id": 1, "method": "session/resume", "params": {"sessionId": editor.session, "cwd": str(project)}}
    await server.http.post(url, json=resume, headers=slow)
    get = {":method": "GET", ":scheme": "http", ":authority": url.netloc, ":path": url.raw_path, "accept": "*/*"}
    client = h2.connection.H2Connection()
    client.initiate_connection()
    client.send_headers(1, [*get.items(), *slow.items(), ("acp-session-id", editor.session)], end_stream=True)
    server.stack.enter_context(socket.create_connection((url.host, url.port))).sendall(client.data_to_send())

    # No one turn is over the limit, so only a stream that is held back falls too far behind.
    filling = sum([thought("a") + text("b")] * 600, text("x" * 2**21))
    for reply in (filling, *[text("x" * 2**22)] * 5):
        model.replies(reply)
        assert (await editor.prompt()).stop_reason == "end_turn"
    await server.until_it_drops("an HTTP client: Over 16 MiB of one session's updates were left unread.")
    await server.until_there_is_room()
