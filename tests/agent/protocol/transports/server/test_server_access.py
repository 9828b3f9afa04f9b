"""Who may connect to the real `galley serve`, and what keeps it from starting."""

import os
import re
import socket
import ssl
import subprocess
import sys

import trustme

from support.galley import run
from support.replies import call, text
from support.server import HELLO, TOKEN, serve_until_it_would_bind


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
