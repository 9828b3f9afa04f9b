import sys
import tomllib

import pytest

from support.galley import run
from support.mcp import TOKEN, small


async def test_a_server_is_added_used_listed_and_removed(editor, home):
    home.config.write_text(f"# Mine.\n{home.config.read_text()}")
    before, args = home.config.read_text(), [*small()["args"], "--help", "--version", "--url", "--", "a b"]
    assert run("mcp", "add", "a.b", "-e", "A=1=2", "--env", "B=", "--", sys.executable, *args).returncode == 0
    flags = ["--header", f"X-Key: {TOKEN}", "--transport", "sse", "--client-id", "own", "--callback-port", "8080"]
    assert run("mcp", "add", "web", "--url", f"https://example.test/mcp?key={TOKEN}", *flags).returncode == 0
    servers = tomllib.loads(home.config.read_text())["mcp_servers"]
    assert servers["a.b"] == {"command": sys.executable, "args": args, "env": {"A": "1=2", "B": ""}}
    assert servers["web"]["headers"] == {"X-Key": TOKEN}
    assert servers["web"]["oauth"] == {"client_id": "own", "callback_port": 8080}
    assert run("mcp", "list").stdout.splitlines() == [
        f"a.b  {sys.executable}  (your config)",
        "web  https://example.test/mcp?[key hidden by Galley]  (your config)",
    ]
    assert run("mcp", "remove", "web").returncode == 0
    assert "`a.b`: connected" in (await editor.prompt("/mcp")).text
    assert run("mcp", "remove", "a.b").returncode == 0
    assert home.config.read_text().strip() == before.strip()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("add git -- other", 'already an MCP server "git"'),
        ("add x", "either a command after --, or --url"),
        ("add https://example.test/mcp", "Give a name"),
        ("add x --url example.test", "Give a whole URL"),
        ("add x --header A:b -- program", "Only a server with a --url"),
        (f"add x --env {TOKEN} -- program", "KEY=VALUE"),
        ("remove gti", "git"),
        ("login git", "Only a server with a url"),
        ("login keyed", "Authorization header"),
        ("logout nothing", 'no MCP server "nothing"'),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(home, arguments, problem):
    keyed = '[mcp_servers.keyed]\nurl = "https://example.test"\nheaders.Authorization = "x"'
    home.configure(f'[mcp_servers.git]\ncommand = "uvx"\n{keyed}')
    before = home.config.read_text()
    done = run("mcp", *arguments.split())
    assert (done.returncode, problem in done.stderr, TOKEN in done.stderr) == (2, True, False), done.stderr
    assert home.config.read_text() == before


def test_a_whole_command_in_quotes_is_refused_but_a_path_may_have_spaces(home):
    assert "no quotes around them" in run("mcp", "add", "a", "python3 srv.py").stderr
    assert run("mcp", "add", "a", "/opt/my tools/srv").returncode == 0
