import json
import os
import subprocess

import pytest

from support import keyrings
from support.galley import KEY, run
from support.replies import text
from support.terminal import Terminal


@pytest.fixture(autouse=True)
def file(home, monkeypatch):
    keyrings.install(monkeypatch)
    monkeypatch.delenv("MOCK_KEY")
    return home.path / "credentials.json"


def stored(file):
    return json.loads(file.read_text())["keys"]


def test_piped_key_is_kept_privately_and_used_until_the_logout(file, model, project):
    assert str(file) in run("login", "Mock", input=f"\ufeff{KEY}\r\n").stdout
    assert file.stat().st_mode & 0o777 == 0o600
    model.replies(text("Hello."))
    assert run("run", "Hi.", cwd=project).stdout == "Hello.\n"
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"

    run("login", "openai", input="sk-another")
    run("logout", "mock")
    assert stored(file) == {"openai": "sk-another"}


@pytest.mark.parametrize("arguments", [["--login"], ["acp", "--mode", "ask", "--login"]])
def test_editors_login_asks_without_echo_and_exits(file, arguments):
    with Terminal(*arguments) as terminal:
        terminal.read_until("Provider [mock]: ")
        terminal.type("\n")
        terminal.read_until("(not shown): ")
        terminal.type(f"{KEY}\n")
        assert KEY not in terminal.read_until("credentials.json")
        assert terminal.process.wait() == 0
    assert stored(file) == {"mock": KEY}


async def test_older_form_of_login_is_a_whole_command(editor, file, project):
    method = (await editor.initialize(_meta={"terminal-auth": True}))["authMethods"][0]["_meta"]["terminal-auth"]
    (project / "galley.py").write_text("raise SystemExit(3)")
    environment = os.environ | {"GALLEY_HOME": str(project)} | method["env"]
    subprocess.run([method["command"], *method["args"]], input=KEY.encode(), env=environment, cwd=project, check=True)
    assert stored(file) == {"mock": KEY}


@pytest.mark.parametrize(
    ("arguments", "piped", "reason"),
    [
        (["mock", KEY], "", "never taken as an argument"),
        ([KEY], "", "not a provider"),
        (["mock"], "\n", "No key was given"),
        (["mock"], f"export MOCK_KEY={KEY}", "not a key"),
    ],
)
def test_wrong_login_stores_nothing_and_does_not_repeat_the_key(file, arguments, piped, reason):
    done = run("login", *arguments, input=piped)
    assert (done.returncode, file.exists()) == (2, False)
    assert reason in done.stderr
    assert KEY not in done.stderr


def test_file_from_a_newer_galley_is_left_alone(file):
    file.write_text('{"version": 2}')
    assert "newer Galley" in run("login", "mock", input=KEY).stderr
    assert file.read_text() == '{"version": 2}'


def test_models_lists_those_that_have_their_keys_and_asks_no_server(home, model, project):
    home.configure('fallback = ["anthropic/m"]', facts="context_window = 8000\nprice = {input = 0.5, output = 2.0}")
    assert "galley login" in run("models", cwd=project).stderr
    listed = run("models", cwd=project, env=os.environ | {"MOCK_KEY": KEY, "OPENAI_API_KEY": KEY}).stdout.splitlines()
    assert listed[1].split() == ["mock/m", "8,000", "0.5", "2", "default"]
    assert {line.partition("/")[0] for line in listed[2:]} == {"openai"}
    assert not model.requests
