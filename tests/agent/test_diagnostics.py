import subprocess
import sys

import pytest

from support.galley import KEY, run, spawned
from support.model import text


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_a_run_with_nothing_to_log_makes_no_log(home, model, project):
    model.replies(text("Hello."))
    assert run("run", "Go.", cwd=project).returncode == 0
    assert not (home.path / "logs").exists()


def test_a_bug_is_one_line_on_stderr_and_a_traceback_in_a_private_file(home):
    bug = python(
        "import os, sys\n"
        "from galley.agent.cli import main\nfrom galley.tools.workspace import sandbox\n"
        "sandbox.problem = lambda: {}[os.environ['MOCK_KEY']]\n"
        "sys.argv[1:] = ['doctor', '--no-request']\n"
        "sys.exit(main.main())"
    )
    [line] = bug.communicate()[1].splitlines()
    log = home.path / "logs/galley.log"
    assert (bug.returncode, "KeyError" in line, str(log) in line) == (1, True, True)
    assert ("Traceback" in log.read_text(), log.stat().st_mode & 0o777) == (True, 0o600)
    assert KEY not in line + log.read_text()


@pytest.mark.slow
async def test_the_wire_is_logged_without_any_key(home, model, project):
    keys = [f"private-{place}-0123456789" for place in ("env", "argument", "header", "url", "route")]
    env, argument, header, url, route = keys
    servers = [
        {"name": "a", "command": "false", "args": [argument], "env": [{"name": "DATABASE", "value": env}]},
        {"name": "b", "type": "http", "url": f"{model.url}/{url}", "headers": [{"name": "X", "value": header}]},
    ]
    model.replies(text("Hello there."))
    async with spawned(project, env={"GALLEY_LOG": "wire"}) as editor:
        await editor.initialize()
        headers = {"Authorization": f"Bearer {route}"}
        await editor.request("providers/set", providerId="openai", apiType="openai", baseUrl=model.url, headers=headers)
        await editor.new_session()
        await editor.prompt(f"My key is {KEY}.")
        await editor.new_session(mcpServers=servers)
    log = (home.path / "logs/galley.log").read_text()
    assert all(word in log for word in ("providers/set", "DATABASE", "My key is", "Hello there.", "end_turn"))
    assert [key for key in (KEY, *keys) if key in log] == []


@pytest.mark.slow
async def test_debug_names_each_request_but_not_its_content(home, model, project):
    model.replies(text("Hello."))
    async with spawned(project, env={"GALLEY_LOG": "debug"}) as editor:
        await editor.initialize()
        await editor.new_session()
        await editor.prompt("A private thought.")
    log = (home.path / "logs/galley.log").read_text()
    assert ("session/prompt" in log, "private thought" in log) == (True, False)


def test_processes_share_a_log_of_bounded_size_and_tear_no_line(home):
    code = (
        "from galley.agent import diagnostics\n"
        "diagnostics.MAX_FILE = 20_000\n"
        "diagnostics.start_logging(lambda line: None)\n"
        "for _ in range(200): diagnostics.logger.warning('x' * 200)"
    )
    assert [writer.communicate()[1] for writer in [python(code) for _ in range(3)]] == [""] * 3
    files = list(home.path.glob("logs/*.log"))
    assert [file.stat().st_size <= 20_000 for file in files] == [True, True]
    assert {line.split()[-1] for file in files for line in file.read_text().splitlines()} == {"x" * 200}


def test_a_key_of_one_sessions_server_is_kept_out_of_the_log(home, project):
    bug = python(
        "import asyncio, logging, sys\n"
        "from galley.agent.api import open_session\nfrom galley.agent.diagnostics import start_logging\n"
        "async def main():\n"
        "    server = {'command': 'true', 'env': {'DB_TOKEN': 'token-of-one-session'}}\n"
        f"    async with open_session({str(project)!r}, settings={{'mcp_servers': {{'db': server}}}}):\n"
        "        logging.getLogger('galley').error('Refused token-of-one-session')\n"
        "start_logging(lambda line: print(line, file=sys.stderr))\nasyncio.run(main())"
    )
    said = bug.communicate()[1] + (home.path / "logs/galley.log").read_text()
    assert (said.count("Refused [key hidden"), "token-of-one-session" in said) == (2, False)
