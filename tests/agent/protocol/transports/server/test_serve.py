"""The real `galley serve`, on loopback."""

import asyncio
import json
import os
import re
import socket
import ssl
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import h2.connection
import httpx
import pytest
import trustme
from websockets.exceptions import ConnectionClosed

from galley.agent.protocol.transports.lines import MAX_LINE
from support import v2
from support.editor import Refused
from support.galley import run
from support.processes import is_running, pid_in, until
from support.replies import call, stall, text, thought
from support.server import HELLO, TOKEN, Server, serve_until_it_would_bind, status_of, until_saved
from support.transports import connected

BAD_FRAMES = ["{oops", "[]", "7", '{"id": 70}', '{"id": true, "method": "initialize"}', "[" * 100_000]
SLEEPER = "echo $$ > pid; exec sleep 600"

on_both = pytest.mark.parametrize("transport", ["websocket", "http"])


@pytest.fixture
async def server(home, project):
    async with AsyncExitStack() as stack:
        yield Server(project, stack)


async def test_only_the_token_gets_in_and_health_needs_none(server):
    await server.start()
    bare = server.bare_url
    assert re.fullmatch(rf"ws://127\.0\.0\.1:\d+/acp\?token={TOKEN}", server.url)
    assert (await server.http.get(bare.replace("/acp", "/health"))).json() == {"status": "ok"}
    assert await server.statuses(server.http_url) == (101, 200)
    assert await server.statuses(bare, Authorization=f"Bearer {TOKEN}") == (101, 200)
    for url in (bare, f"{bare}?token=", f"{bare}?token=%C3%A9", server.http_url[:-1], f"{bare}/other"):
        assert await server.statuses(url) == (401, 401)
    known = {"Acp-Connection-Id": (await server.hello()).headers["Acp-Connection-Id"]}
    for method in ("GET", "POST", "DELETE"):
        assert (await server.http.request(method, bare, headers=known, content=b" " * 2**21)).status_code == 401


async def test_foreign_pages_and_names_are_refused_unless_listed(server):
    page = "https://app.example"
    await server.start("--allow-origin", page, "--allow-host", "box.example")
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", f"{page}.other.example"):
        assert await server.statuses(server.http_url, Origin=origin) == (403, 403)
    assert await server.statuses(server.http_url, Origin=page) == (101, 200)
    hosts = {"other.example": 403, "localhost.example": 403, "Box.example:8": 200, "localhost:8": 200, "[::1]:8": 200}
    assert {host: (await server.hello(Host=host)).status_code for host in hosts} == hosts

    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = await server.http.options(server.bare_url, headers={"Origin": page, **asking})
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Origin"]) == (200, page)
    assert (await server.hello(Origin=page)).headers["Access-Control-Expose-Headers"] == "Acp-Connection-Id"


def test_another_address_is_refused_before_any_socket_is_made():
    done = serve_until_it_would_bind("--host", "0.0.0.0")
    assert done.returncode == 2
    assert "--insecure" in done.stderr


def test_insecure_lifts_the_refusal_of_another_address():
    assert serve_until_it_would_bind("--host", "0.0.0.0", "--insecure").returncode == 99


def test_what_keeps_the_server_from_starting_is_named(tmp_path):
    (junk := tmp_path / "junk.pem").write_text("junk")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in run("serve", "--port", taken.getsockname()[1]).stderr
    assert "junk.pem" in run("serve", "--port", 0, "--tls-cert", junk, "--tls-key", junk).stderr
    assert "GALLEY_TOKEN is empty" in run("serve", "--port", 0, env=os.environ | {"GALLEY_TOKEN": " "}).stderr
    without = "import sys; sys.modules['hypercorn'] = None; from galley.agent.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", without, "serve", "--port", "0"], capture_output=True, text=True)
    assert "needs the extra `serve`" in done.stderr


async def test_tls_gives_wss_and_http2(server, tmp_path):
    authority, trust, pem = trustme.CA(), ssl.create_default_context(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(trust)
    await server.start("--tls-cert", pem, "--tls-key", pem, trust=trust)
    assert server.url.startswith("wss://")
    assert await (await server.editor(ssl=trust)).new_session()
    reply = await server.hello()
    assert (reply.http_version, reply.json()["result"]["protocolVersion"]) == ("HTTP/2", 1)


async def test_the_token_reaches_no_command_model_or_log(server, model, home, project):
    await server.start(GALLEY_LOG="wire")
    (project / "note").write_text(TOKEN)
    model.replies(call("shell", command='echo "[$GALLEY_TOKEN]"; cat note'), text("Done."))
    await (await server.working()).prompt(f"I use {server.url}")
    assert "[]\n[key hidden by Galley]" in str(model.requests[-1].body).replace("\\n", "\n")
    log = (home.path / "logs/galley.log").read_text()
    assert re.search('received .*"session/prompt"', log)
    assert re.search('sent .*"end_turn"', log)
    assert TOKEN not in log + home.logs[0].read_text() + str(model.requests[-1].body)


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


@on_both
async def test_a_client_that_comes_back_mid_stream_sees_the_text_once(server, model, transport):
    await server.start()
    first = await server.working(transport)
    model.replies(text("One, ", "two") + stall())
    turn = first.begin("Count.")
    await until(lambda: first.seen().text == "One, two")
    await first.vanish(turn)
    second = await server.editor(transport)
    replay = await second.load(first.session)
    assert (replay.user_text, replay.text) == ("Count.", "One, two")
    assert replay.reply["_meta"]["galley"]["busy"]
    assert not model.requests[0].hung_up.is_set()
    second.cancel()
    await until(model.requests[0].hung_up.is_set)


async def test_a_stream_that_is_opened_first_carries_the_replay_the_reply_and_the_rest(server, model, project):
    await server.start()
    editor = await server.working()
    model.replies(text("Past."), text("Live."))
    await editor.prompt()
    connection = (await server.hello()).headers["Acp-Connection-Id"]
    headers = {"Acp-Connection-Id": connection, "Acp-Session-Id": editor.session}
    load = {"id": 1, "method": "session/load", "params": {"sessionId": editor.session, "cwd": str(project)}}
    async with server.http.stream("GET", server.http_url, headers=headers) as stream:
        assert stream.status_code == 200
        await server.http.post(server.http_url, json=load, headers=headers)
        events = (line async for line in stream.aiter_lines())
        for expected in ("Past.", '"result"'):
            await anext(line async for line in events if expected in line)
        await editor.prompt()
        await anext(line async for line in events if "Live." in line)
    too_long = headers | {"Acp-Session-Id": "x" * 257}
    assert (await server.http.get(server.http_url, headers=too_long)).status_code == 404


async def test_updates_wait_for_an_http_client_that_has_no_stream_and_hold_no_turn_up(server, model, home, project):
    await server.start(GALLEY_LOG="wire")
    editor = await server.working()
    connection = (await server.hello()).headers["Acp-Connection-Id"]
    headers = {"Acp-Connection-Id": connection, "Acp-Session-Id": editor.session}
    load = {"id": 1, "method": "session/load", "params": {"sessionId": editor.session, "cwd": str(project)}}
    async with server.http.stream("GET", server.http_url, headers=headers) as stream:
        await server.http.post(server.http_url, json=load, headers=headers)
        await anext(line async for line in stream.aiter_lines() if '"result"' in line)

    await server.working()  # Meanwhile the server sees that the stream has ended.
    model.replies(text("First."), call("shell", command="true"), text("Second."))
    await editor.prompt()
    assert (await asyncio.wait_for(editor.prompt(), 20)).text == "Second."
    assert (home.path / "logs/galley.log").read_text().count('"Second."') == 1  # It was sent to the editor alone.
    async with server.http.stream("GET", server.http_url, headers=headers) as stream:
        await asyncio.wait_for(anext(line async for line in stream.aiter_lines() if "Second." in line), 20)


async def test_version_2_is_spoken_over_a_websocket(server, model, project):
    await server.start()
    model.replies(call("write", path="a.txt", content="hi"), text("Done."))
    async with connected("websocket", server.url, project) as editor:
        editor.version = "v2"
        await editor.request("initialize", protocolVersion=2, info=v2.INFO)
        await editor.new_session()
        seen = await v2.turn(editor)
    assert v2.states(seen) == ["running", "requires_action", "running", "idle"]
    assert (seen.text, (project / "a.txt").read_text()) == ("Done.", "hi")


@on_both
async def test_a_command_outlives_its_connection(server, model, project, transport):
    await server.start()
    first = await server.working(transport)
    model.replies(call("shell", command="echo $$ >> pid; until [ -e go ]; do sleep .02; done; echo end"), text("Done."))
    turn = first.begin()
    pid = await pid_in(project / "pid")
    await first.vanish(turn)
    second = await server.editor(transport)
    assert [card.status for card in (await second.load(first.session)).cards] == ["in_progress"]
    (project / "go").touch()
    await until(lambda: second.seen().text == "Done.")
    assert [(card.status, "end" in card.output) for card in second.seen().cards] == [("completed", True)]
    assert await pid_in(project / "pid") == pid


@on_both
async def test_a_lost_connection_is_no_answer_and_the_next_client_is_asked(server, model, project, transport):
    await server.start()
    first = await server.working(transport)
    model.replies(call("write", path="a.txt", content="hi"), text("Done."))
    first.answer, turn = None, first.begin()
    await until(lambda: first.seen().questions)
    await first.vanish(turn)
    second = await server.editor(transport)
    assert (len(model.requests), (project / "a.txt").exists()) == (1, False)
    await second.load(first.session)
    await until(lambda: second.seen().text == "Done.")
    assert (len(second.seen().questions), (project / "a.txt").read_text()) == (1, "hi")


async def test_two_clients_watch_one_session_and_the_first_answer_wins(server, model, project):
    await server.start()
    editor, watcher = await server.working(), await server.editor("http")
    await watcher.load(editor.session)
    watcher.answer = "reject"
    model.replies(call("write", path="a.txt", content="hi"), text("Understood."))
    turn = await editor.prompt("Write.", answer=None)
    await until(lambda: watcher.seen().text == turn.text == "Understood.")
    assert (watcher.seen().user_text, len(turn.questions), (project / "a.txt").exists()) == ("Write.", 1, False)
    assert any(message.get("method") == "$/cancel_request" for message in editor.messages)


async def test_an_idle_session_leaves_memory_and_comes_back_but_one_with_a_job_stays(server, model, project):
    await server.start("--idle-timeout", "0.3")
    working, idle = await server.working(), await server.working("http")
    model.replies(call("shell", command=SLEEPER, background=True), text("Started."), text("One."), text("Two."))
    await working.prompt()
    await idle.prompt("First.")
    await until_saved(working, idle.session)
    assert await status_of(working, working.session) == "open"
    assert is_running(await pid_in(project / "pid"))
    assert (await idle.prompt("Second.")).text == "Two."
    assert "First." in str(model.requests[-1].user_texts)
    with pytest.raises(Refused, match="Load it first"):
        await working.begin(session=idle.session)


@on_both
async def test_sigterm_cancels_turns_and_ends_their_commands(server, model, project, transport):
    await server.start()
    editor = await server.working(transport)
    model.replies(call("shell", command=SLEEPER))
    turn = editor.begin()
    pid = await pid_in(project / "pid")
    await server.stop()
    assert (await turn).stop_reason == "cancelled"
    assert not is_running(pid)


async def test_a_stop_may_take_longer_for_each_open_session(server):
    """With no time of its own, the stop would be forced at once, and the exit code would not be 0."""
    code = (
        "import sys; from galley.agent.base import signals; from galley.agent.cli.main import main;"
        "from galley.agent.protocol.transports.server import run;"
        "signals.STOP_TIMEOUT, run.SESSION_CLOSE_TIME = 0, 60; sys.exit(main())"
    )
    await server.start(command=(sys.executable, "-c", code))
    await server.working()
    await server.stop()


async def test_only_a_client_on_the_same_machine_is_offered_a_login_terminal(server):
    await server.start("--allow-host", "galley.example.test")
    hello = HELLO | {"params": {"protocolVersion": 1, "clientCapabilities": {"auth": {"terminal": True}}}}

    async def methods(**headers):
        reply = await server.http.post(server.http_url, json=hello, headers=headers)
        return {it["id"]: it["description"] for it in reply.json()["result"]["authMethods"]}

    assert list(await methods()) == ["login", "stored-key"]
    for headers in ({"host": "galley.example.test"}, {"x-forwarded-for": "192.0.2.1"}):
        advice = "Run `galley login` on the machine where `galley serve` runs, and try again."
        assert await methods(**headers) == {"stored-key": advice}


async def test_each_client_has_its_own_side_chat_in_a_session(server, model):
    await server.start()
    one, other = await server.working(), await server.editor()
    await other.load(one.session)
    model.replies(stall(), text("An aside."))
    slow = one.request("_galley/side-chat/start", sessionId=one.session, text="Why?")
    await until(lambda: model.requests)
    await other.request("_galley/side-chat/cancel", sessionId=one.session)
    assert (await other.request("_galley/side-chat/start", sessionId=one.session, text="How?"))["text"] == "An aside."
    assert not slow.done()
    await one.request("_galley/side-chat/cancel", sessionId=one.session)
    assert (await slow)["stopReason"] == "cancelled"
