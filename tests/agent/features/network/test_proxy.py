"""What the proxy passes on, and what it keeps shut."""

import asyncio
import base64
import os
import socket
import subprocess

import pytest

from galley.agent.features.network import proxy
from support.editor import PATIENCE
from support.files import put
from support.galley import run
from support.model import call, text
from support.outside import program
from support.sites import Site

PASSWORD = "sword/fish"
LOGIN = "me:sword%2Ffish"
RAW = """\
import base64, os, socket, sys, urllib.parse
url = urllib.parse.urlsplit(os.environ["HTTP_PROXY"])
login = b"Proxy-Authorization: Basic " + base64.b64encode(f"{url.username}:{url.password}".encode())
with socket.create_connection((url.hostname, url.port)) as proxy:
    proxy.sendall(open("request", "rb").read().replace(b"LOGIN", login).replace(b"\\n", b"\\r\\n"))
    print(proxy.makefile().read())
"""


@pytest.fixture
def send(shell, rules, project):
    """Sends the proxy a request as it is written, with LOGIN for the header that holds the token."""
    rules("network(*.example.test)")

    async def send(request):
        put(project / "raw.py", RAW)
        put(project / "request", request)
        return (await shell("python3 raw.py")).result

    return send


@pytest.mark.parametrize("flags", ["", "-H 'Transfer-Encoding: chunked'", "--proxytunnel", "--http1.0"])
async def test_a_large_body_passes_both_ways(shell, site, project, flags):
    (project / "sent").write_bytes(data := os.urandom(3_000_000))
    if flags == "--http1.0":  # The site always answers in chunks, which the proxy must undo for such a client.
        flags += " -H Expect:"
    await shell(f"curl -sS {flags} --data-binary @sent -o got http://a.example.test:{site.port}/")
    assert (project / "got").read_bytes() == data


async def test_the_server_gets_neither_the_token_nor_another_hosts_name(shell, site):
    await shell(f"curl -sS -H 'Host: other.test' -H 'X-Mine: 1' 'http://a.example.test:{site.port}/page?q=1'")
    [(line, headers)] = site.requests
    assert (line, headers["X-Mine"]) == ("GET /page?q=1 HTTP/1.1", "1")
    assert headers.get_all("Host") == [f"a.example.test:{site.port}"]
    assert [name for name in headers if "proxy" in name.lower()] == []


async def test_a_second_request_does_not_ride_on_the_first(send, site):
    requests = [f"GET http://{host}:{site.port}/page HTTP/1.1\nHost: x\nLOGIN\n\n" for host in ("a.example.test", "b")]
    assert "the page" in await send("".join(requests))
    assert site.lines == ["GET /page"]


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        ("CONNECT a.example.test:PORT HTTP/1.1\nHost: x\n\n", 407),
        ("CONNECT a.example.test:PORT HTTP/1.1\nHost: x\nProxy-Authorization: Basic Z2FsbGV5OjA=\n\n", 407),
        ("CONNECT a.example.test HTTP/1.1\nHost: x\nLOGIN\n\n", 400),
        ("CONNECT 127.1:PORT HTTP/1.1\nHost: x\nLOGIN\n\n", 400),
        ("GET /page HTTP/1.1\nHost: a.example.test:PORT\nLOGIN\n\n", 400),
        ("TRACE http://a.example.test:PORT/ HTTP/1.1\nHost: x\nLOGIN\n\n", 405),
        ("nonsense\n\n", 400),
        pytest.param(f"GET http://{'@' * 30_000}# HTTP/1.1\nHost: x\nLOGIN\n\n", 400, id="many logins"),
        pytest.param(f"CONNECT [{':' * 60_000} HTTP/1.1\nHost: x\nLOGIN\n\n", 400, id="many colons"),
        pytest.param(
            f"GET http://a.example.test:PORT/ HTTP/1.1\nHost: x\nLOGIN\nX: {'x' * 200_000}\n\n", 431, id="big"
        ),
    ],
)
async def test_a_bad_request_gets_an_error_and_goes_nowhere(send, site, lookups, request_text, status):
    result = await send(request_text.replace("PORT", str(site.port)))
    assert (result[:12], "The sandbox's proxy" in result, lookups) == (f"HTTP/1.1 {status}", True, [])


async def test_a_token_ends_with_its_command(shell, site):
    turn = await shell("echo $HTTP_PROXY > old", f"curl -s -x $(cat old) http://a.example.test:{site.port}/page")
    assert ("needs the name and password" in turn.result, site.requests) == (True, [])


async def test_connections_are_limited(shell, site, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 2)
    hold = "port=${HTTP_PROXY##*:}; exec 7<>/dev/tcp/127.0.0.1/$port 8<>/dev/tcp/127.0.0.1/$port"
    turn = await shell(f"{hold}; curl -s http://a.example.test:{site.port}/page")
    assert ("which is the limit" in turn.result, site.requests) == (True, [])


async def test_a_request_that_was_given_up_does_not_wait_for_a_silent_server(shell, rules, project):
    rules("network")
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.setblocking(False)
        get = f"curl -s a.example.test:{silent.getsockname()[1]}"
        await shell(f"{get} & until [ -e heard ]; do sleep .02; done; kill $!; sleep 100", background=True)
        with (await loop.sock_accept(silent))[0] as connection:
            assert (await loop.sock_recv(connection, 65536)).startswith(b"GET / ")
            (project / "heard").touch()
            assert await asyncio.wait_for(loop.sock_recv(connection, 1), PATIENCE) == b""


async def test_an_allowed_name_does_not_open_the_local_address_that_it_leads_to(shell, rules, site):
    rules("network", address=False)
    turn = await shell(f"curl -s http://a.example.test:{site.port}/page")
    assert (turn.questions, site.requests) == ([], [])
    assert f"The rule network(127.0.0.1:{site.port}) would allow it." in turn.result
    assert f'add `"network(127.0.0.1:{site.port})"` to `allow`' in turn.text


async def test_a_deny_rule_for_an_address_covers_the_names_that_lead_to_it(shell, rules, site):
    rules("network", deny=[f"network(127.*:{site.port})"])
    turn = await shell(f"curl -s http://a.example.test:{site.port}/page")
    assert ("the user has the deny rule" in turn.result, site.requests) == (True, [])


async def test_a_name_is_looked_up_once_for_a_connection(shell, site, lookups):
    await shell(f"curl -s http://a.example.test:{site.port}/page")
    assert lookups == ["a.example.test"]


async def test_the_model_learns_why_an_allowed_connection_failed(shell):
    turn = await shell("curl -s https://missing.test")
    assert "missing.test:443 was allowed, but it failed: [Errno -2] Name or service not known." in turn.result


# Loopback


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
async def test_a_rule_forwards_one_port_of_the_machines_loopback(shell, rules, site, host):
    rules(f"network({host}:{site.port})", address=False)
    with Site(site.folder) as other:
        turn = await shell(f"curl -s localhost:{site.port}/page 127.0.0.1:{site.port}/page localhost:{other.port}/page")
    assert (turn.questions, site.lines, other.lines) == ([], ["GET /page"] * 2, [])
    hint = f"this machine's localhost:{other.port}. The rule network(localhost:{other.port}) would allow it."
    assert (turn.result.count("localhost of its own"), hint in turn.result) == (1, True)
    assert f'add `"network(localhost:{other.port})"` to `allow`' in turn.text


@pytest.mark.parametrize(("answer", "lines"), [("allow", ["GET /page"]), ("reject", [])])
async def test_a_forwarded_port_obeys_an_ask_rule(shell, rules, site, answer, lines):
    rules(ask=[f"network(localhost:{site.port})"], address=False)
    turn = await shell(f"curl -s localhost:{site.port}/page", answer=answer)
    assert (len(turn.questions), site.lines) == (1, lines)


async def test_a_denied_port_is_not_forwarded(shell, rules, site):
    rules(f"network(localhost:{site.port})", deny=["network(127.0.0.1)"], address=False)
    turn = await shell(f"curl -s localhost:{site.port}/page")
    assert ("The user has the deny rule network(127.0.0.1)." in turn.result, site.requests) == (True, [])


async def test_a_port_that_only_the_output_names_gets_the_hint_but_an_unused_one_does_not(shell, site, project):
    put(project / "get.sh", f"curl -sS localhost:{site.port}/page localhost:1; true")
    turn = await shell("sh get.sh")
    assert (turn.result.count("would allow it"), f"network(localhost:{site.port})" in turn.result) == (1, True)


async def test_commands_reach_their_own_servers_without_the_proxy(shell, project):
    put(project / "own", "my own")
    serve = "python3 -m http.server -b 127.0.0.1 8123 &>/dev/null"
    turn = await shell(f"{serve} & until curl -s localhost:8123/own; do sleep .05; done")
    assert (turn.questions, turn.result[:6]) == ([], "my own")


# Other modes


async def test_a_read_only_command_has_no_proxy_and_cannot_use_a_jobs(shell, rules, editor, model, site, monkeypatch):
    monkeypatch.setenv("FTP_PROXY", f"http://{LOGIN}@127.0.0.1:1")
    rules("network", f"network(localhost:{site.port})")
    await shell("echo $HTTP_PROXY > proxy; sleep 100", background=True)
    await editor.set_mode("plan")
    tries = f"curl -s -x $(cat proxy) a.example.test:{site.port}/page; curl -s localhost:{site.port}/page"
    assert (await shell(f"env | grep -ci '_proxy='; {tries}")).result.startswith("0\n")
    await shell(f"until [ -e go ]; do sleep .02; done; {tries}", background=True)
    await editor.set_mode("auto")
    model.replies(call("write", path="go", content=""), call("job", action="read", id=2, wait=30), text("Done."))
    await editor.prompt()
    assert "Job 2 ended" in model.requests[-1].tool_results[-1]
    assert site.requests == []
    assert (await shell(tries)).result == "the page\n" * 2


async def test_with_the_whole_network_open_there_is_no_proxy(shell, rules, model, site, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    rules(deny=["network"], more="sandbox.network = true")
    turn = await shell(f"echo $HTTPS_PROXY; curl -s localhost:{site.port}/page")
    assert (turn.questions, turn.result) == ([], "http://127.0.0.1:1\nthe page\n")
    assert "rules for `network` have no effect" in turn.text
    assert "commands can use the network" in "".join(model.requests[0].user_texts)


# The user's own proxy


@pytest.fixture
def upstream(site, secure_site, monkeypatch):
    with Site(site.folder) as upstream:
        upstream.tunnels_to = secure_site.port
        for name in ("HTTP_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://{LOGIN}@127.0.0.1:{upstream.port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1,direct.example.test")
        yield upstream


BOTH = "curl -s http://a.example.test/page; curl -s --cacert ca.pem https://a.example.test/page"


@pytest.mark.slow
def test_the_real_command_uses_the_users_proxy_and_keeps_its_password_outside(rules, model, project, upstream):
    copies = dict.fromkeys(["npm_config_proxy", "ALL_PROXY", "MY_COPY"], os.environ["HTTP_PROXY"])
    model.replies(call("shell", command=f"{BOTH}; cat /proc/*/environ > seen"), text("Done."))
    run("run", "--allow", "network(a.example.test)", "Go.", cwd=project, env=os.environ | copies)
    assert model.requests[1].tool_results[0].startswith("the page\n" * 2)
    assert upstream.lines == ["GET http://a.example.test/page", "CONNECT a.example.test:443"]
    login = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    assert [headers.get_all("Proxy-Authorization") for _, headers in upstream.requests] == [[login]] * 2
    seen = (project / "seen").read_bytes()
    assert (b"HTTPS_PROXY=http://galley:" in seen, LOGIN.encode() in seen) == (True, False)


def test_a_variable_that_has_only_the_proxys_password_is_kept_outside_too(rules, model, project):
    proxies = {"HTTPS_PROXY": "http://me:long%2Fswordfish@127.0.0.1:1", "FTP_PROXY": "http://me:bin@127.0.0.1:1"}
    others = {"A": "-Dhttps.proxyPassword=long/swordfish", "B": "long%2Fswordfish", "C": "/bin"}
    model.replies(call("shell", command="echo $A $B $C"), text("Done."))
    run("run", "Go.", cwd=project, env=os.environ | proxies | others | {"NO_PROXY": "127.0.0.1"})
    assert model.requests[1].tool_results == ["/bin\n"]


async def test_a_git_hook_gets_the_commands_proxy_and_not_the_users(shell, project, upstream):
    subprocess.run([program("git"), "init", "-q", project], check=True)
    put(hook := project / ".git/hooks/pre-commit", "#!/bin/sh\nenv > seen; curl -s http://a.example.test/page > got")
    hook.chmod(0o755)
    await shell("export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=a; git commit --allow-empty -m Start")
    assert ((project / "got").read_text(), LOGIN in (project / "seen").read_text()) == ("the page\n", False)


async def test_the_users_proxy_gets_no_refused_host_and_none_that_is_exempt(shell, rules, upstream, site, lookups):
    rules("network(direct.example.test)")
    turn = await shell(f"{BOTH}; curl -s direct.example.test:{site.port}/page", answer="reject")
    assert (upstream.lines, site.lines, lookups) == ([], ["GET /page"], ["direct.example.test"])
    assert "Proxy-Authorization" not in site.requests[0][1]
    assert len(turn.questions) == 2


async def test_the_users_proxy_may_speak_tls(shell, secure_site, project, monkeypatch):
    secure_site.tunnels_to = secure_site.port
    monkeypatch.setenv("ALL_PROXY", f"https://127.0.0.1:{secure_site.port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(project / "ca.pem"))
    assert (await shell("curl -s http://a.example.test/page")).result == "the page\n"


async def test_a_refused_login_is_explained_and_its_page_is_not_passed_on(shell, upstream):
    upstream.status = 407
    result = (await shell(BOTH)).result
    assert [f":{port} was allowed, but it failed: the user's proxy wants" in result for port in (80, 443)] == [True] * 2
    assert "Basic" not in result


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (f"socks5://{LOGIN}@127.0.0.1:1", "not an http:// or https:// one"),
        (f"http://me:{PASSWORD}@127.0.0.1:1", "not a valid URL"),
        (f"{LOGIN}@127.0.0.1:1", "cannot be reached"),
    ],
)
async def test_a_proxy_that_cannot_be_used_is_not_bypassed(shell, lookups, monkeypatch, setting, cause):
    await shell("true")  # Galley has then made its client for the model, which would refuse these settings.
    monkeypatch.setenv("HTTPS_PROXY", setting)
    result = (await shell("curl -s https://a.example.test")).result
    assert (cause in result, "sword" in result, lookups) == (True, False, [])
