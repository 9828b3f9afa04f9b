import json

import pytest

from support.chat import DOWN, ENTER, ESCAPE, Chat
from support.files import put
from support.galley import KEY, run
from support.model import text


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


def test_it_opens_with_the_model_the_mode_and_the_folder(home, project):
    with Chat(project.parent, "--mode", "edit", "--cwd", project.name, columns=200) as chat:
        chat.ready()
        assert "model   mock/m" in chat.lines
        assert "mode    edit  Change files" in chat.text
        assert f"folder  {project}" in chat.lines
        chat.leave()
        assert "To come back" not in chat.text


def test_a_prompt_that_is_sent_while_galley_loads_is_not_lost(home, project, model):
    model.replies(text("Hello."))
    with Chat(project) as chat:
        chat.see("❯")
        chat.send("Early.", until="Hello.")
    assert model.requests[0].user_texts == ["Early."]


def test_the_first_prompt_can_be_an_argument(home, project, model):
    model.replies(text("Hello."))
    with Chat(project, "From the shell.") as chat:
        chat.see("Hello.")
    assert model.requests[0].user_texts == ["From the shell."]


def test_with_no_key_it_asks_for_a_provider_and_its_key_and_then_works(newcomer, home, project, model, monkeypatch):
    monkeypatch.delenv("MOCK_KEY")
    home.config.write_text(home.config.read_text().replace('model = "mock/m"', ""))
    model.replies(text("Hello."))
    with Chat(project) as chat:
        chat.press("mock" + ENTER)
        chat.see("API key for mock")
        chat.send(KEY, until="› mock/m")
        chat.press(ENTER)
        chat.ready().send("Hi.", until="Hello.")
        assert KEY.encode() not in chat.raw
    assert model.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    with Chat(project) as chat:
        assert "Welcome" not in chat.ready().text


@pytest.mark.parametrize("agrees", [True, False])
def test_another_agents_set_up_is_shown_and_taken_only_if_the_user_agrees(newcomer, project, tmp_path, agrees):
    put(newcomer / ".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash(make:*)"]}}))
    with Chat(project) as chat:
        chat.see("Take over your set-up of Claude Code?")
        chat.press(ENTER)
        chat.see("Add this to Galley's config?")
        assert "shell(make *)" in chat.text
        chat.press(ENTER if agrees else DOWN + ENTER)
        chat.see("Choose a provider")
    config = tmp_path / "home/config.toml"
    assert (config.exists() and "shell(make *)" in config.read_text()) == agrees


def test_a_user_who_chooses_no_provider_is_told_how_to_do_it_later(newcomer, project):
    with Chat(project) as chat:
        chat.press(ESCAPE)
        chat.see("send /login")
        chat.ready().send("/login", until="Choose a provider")
        chat.press("demo" + ENTER)
        chat.wait(lambda: "demo/echo" in chat.status)


def test_a_wrong_config_is_reported_and_the_terminal_is_left_as_it_was(home, project):
    home.config.write_text("model = ")
    with Chat(project) as chat:
        assert chat.exit_code() == 2
        assert "config.toml" in chat.text.replace("\n", "")
        assert chat.settings == chat.first_settings


def test_without_a_terminal_galley_prints_its_help_and_chat_says_what_to_use(home):
    assert "Usage" in run().stdout
    refused = run("chat")
    assert refused.returncode == 2
    assert "galley run" in refused.stderr


def test_a_prompt_from_the_command_line_runs_no_shell_command(home, project, model):
    model.replies(text("Hello."))
    with Chat(project, "chat", "!touch made") as chat:
        chat.see("Hello.")
    assert not (project / "made").exists()


def test_a_file_from_the_command_line_waits_for_the_first_real_prompt(home, project, model):
    put(project / "f.txt", "Its content.")
    model.replies(text("Hello."))
    with Chat(project, "--file", "f.txt") as chat:
        chat.ready().send("/diff", until="❯ /diff")
        chat.send("Hi.", until="Hello.")
    assert b"Its content." in model.requests[0].raw
