import os
import socket
import ssl
import sys

import pytest
import trustme

from support.model import call, text
from support.outside import program
from support.sites import Site


@pytest.fixture(autouse=True)
def sandbox(monkeypatch):
    if sys.platform != "linux":
        pytest.skip("needs the private loopback of the Linux sandbox")
    program("bwrap")
    program("curl")
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.lower().startswith(("pip_", "uv_", "npm_config_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names that Galley has looked up. Those that end in .example.test lead to loopback, and no other exists."""
    names, real = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        if host not in ("localhost", "127.0.0.1", "::1"):
            names.append(host)
            if not host.endswith(".example.test"):
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/page").write_text("the page\n")
    with Site(tmp_path / "site") as site:
        yield site


@pytest.fixture
def tls(project):
    """A server's context. Its authority is in the project, as ca.pem."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("*.example.test", "127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project / "ca.pem")
    return context


@pytest.fixture
def secure_site(site, tls):
    with Site(site.folder, tls) as secure:
        yield secure


@pytest.fixture
def rules(home):
    """Configures `auto`. Unless told otherwise it allows the address 127.0.0.1, which is where the test names lead."""

    def configure(*allow, ask=(), deny=(), address=True, more=""):
        allow = [*allow, "network(127.0.0.1)"] if address else list(allow)
        home.configure(f'mode = "auto"\n{more}\n[permissions]\nallow = {allow}\nask = {list(ask)}\ndeny = {list(deny)}')

    configure()
    return configure


@pytest.fixture
def shell(rules, editor, model):
    """Runs commands one after another in a turn. The turn's `result` is what the model got for the last."""

    async def run(*commands, answer="allow", **arguments):
        model.replies(*(call("shell", command=command, **arguments) for command in commands), text("Done."))
        turn = await editor.prompt(answer=answer)
        turn.result = model.requests[-1].tool_results[-1]
        return turn

    return run
