"""How the real `galley acp --connect` reaches a server, and what it says when it cannot."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import AsyncExitStack

import trustme

from support.galley import GALLEY, run
from support.server import HELLO, TOKEN, Server


async def test_a_certificate_is_trusted_only_through_ssl_cert_file(home, project, tmp_path, monkeypatch):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with AsyncExitStack() as stack:
        await (server := Server(project, stack)).start("--tls-cert", pem, "--tls-key", pem)
        assert "set SSL_CERT_FILE" in first_reply(server.url)[1]["error"]["message"]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert first_reply(server.url)[1]["result"]["protocolVersion"] == 1


async def test_a_redirect_does_not_take_the_token_elsewhere(home):
    heads = []

    async def redirect(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(f"HTTP/1.1 307 Moved\r\nLocation: {urls[1]}\r\nContent-Length: 0\r\n\r\n".encode())
        writer.close()

    async with AsyncExitStack() as stack:
        sites = [await stack.enter_async_context(await asyncio.start_server(redirect, "127.0.0.1", 0)) for _ in "ab"]
        urls = [f"ws://127.0.0.1:{site.sockets[0].getsockname()[1]}/acp" for site in sites]
        _, reply = await asyncio.to_thread(first_reply, f"{urls[0]}?token={TOKEN}")
    assert "is no Galley server" in reply["error"]["message"]
    assert [TOKEN.encode() in head for head in heads].count(True) == 1


def first_reply(url, **options):
    done = run("acp", "--connect", url, input=json.dumps(HELLO) + "\n", **options)
    return done, json.loads(done.stdout)


async def test_an_input_that_ends_at_once_is_answered_and_nothing_slow_is_imported(server):
    command = [sys.executable, "-X", "importtime", GALLEY, "acp", "--connect", server.url]
    done = subprocess.run(command, input=f"junk\n{json.dumps(HELLO)}\n", capture_output=True, text=True)
    wrong, greeting = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, wrong["error"]["code"], greeting["result"]["protocolVersion"]) == (0, -32700, 1)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert not imported & {"acp", "asyncio", "cyclopts", "pydantic", "pydantic_core"} and "websockets" in imported


async def test_each_way_of_not_reaching_a_server_is_named_without_the_token(server, monkeypatch):
    monkeypatch.delenv("GALLEY_TOKEN", raising=False)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for url, reason in [
            (f"ws://127.0.0.1:{unused.getsockname()[1]}/acp?token={TOKEN}", "Start one with `galley serve`"),
            (server.url + "x", "refuses the token"),
            (server.url.replace("/acp", "/apc"), "Check the URL's path"),
            (server.bare_url, "Set GALLEY_TOKEN"),
            (server.url.replace("ws:", "wss:"), "ws:// or wss://"),
            (server.url.removeprefix("ws://"), "such as ws://"),
            (f"ws://127.0.0.1:port?token={TOKEN}", "not valid"),
            (server.url + "%0A%C3%A9", "printable ASCII"),
        ]:
            done, reply = first_reply(url)
            assert done.returncode and reason in reply["error"]["message"] and reason in done.stderr
            assert TOKEN not in done.stdout + done.stderr


def test_a_socks_proxy_that_cannot_be_used_is_named(home, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"socks5h://127.0.0.1:{unused.getsockname()[1]}")
        done, reply = first_reply(f"wss://server.example.test/acp?token={TOKEN}")
    assert "Install python-socks" in reply["error"]["message"] and "Traceback" not in done.stderr


def test_flags_that_the_server_would_not_get_are_refused(home):
    done = run("acp", "--connect", "ws://127.0.0.1:1", "--deny", "shell")
    assert done.returncode == 2 and "Give the other flags to `galley serve`" in done.stderr
