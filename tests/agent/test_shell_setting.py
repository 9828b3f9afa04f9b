import shutil

import pytest

from support.editor import Refused
from support.files import put, script
from support.galley import in_process, run
from support.replies import call, text

RULES = "[permissions]\nallow = ['shell(echo *)']"


@pytest.mark.slow
async def test_in_another_shell_each_command_asks(editor, home, model, tmp_path):
    shell = script(tmp_path / "bin/pwsh", 'printf "<%s>" "$@"')
    home.configure(f"shell = '{shell}'\n{RULES}")
    model.replies(call("shell", command="echo 'a b'"), text("Done."))
    turn = await editor.prompt()
    assert len(turn.questions) == 1 and "<-NoProfile><-NonInteractive><-Command><echo 'a b'>" in turn.cards[0].output
    assert f"Shell: {shell} (PowerShell, not bash.)" in model.requests[0].system
    assert "each command outside the sandbox asks" in run("doctor", "--no-request").stdout


async def test_in_another_shell_no_command_is_taken_to_only_look(editor, home, model, tmp_path):
    home.configure(f"shell = '{script(tmp_path / 'fish', 'true')}'\n[permissions]\nallow = ['look']")
    model.replies(call("shell", command="ls"), text("Done."))
    assert len((await editor.prompt()).questions) == 1


async def test_another_shell_does_not_take_a_command_for_an_option(editor, home, model):
    home.configure("shell = 'sh'")
    model.replies(call("shell", command="-x; echo $((1 + 1))nd"), text("Done."))
    assert "\n2nd" in (await editor.prompt()).cards[0].output


async def test_rules_apply_in_a_bash_that_the_user_has_chosen(editor, home, model, tmp_path):
    (shell := tmp_path / "bash").symlink_to(shutil.which("bash"))
    home.configure(f"shell = '{shell}'\n{RULES}")
    model.replies(call("shell", command="echo one"), text("Done."))
    assert not (await editor.prompt()).questions and f"Shell: {shell}\n" in model.requests[0].system


async def test_hooks_and_checks_stay_in_bash(editor, home, model, project, tmp_path):
    shell = script(tmp_path / "fish", "exit 9")
    hook = "[[hooks]]\nevent = 'prompt'\ncommand = 'echo from-the-hook'"
    home.configure(f"shell = '{shell}'\n[check]\ncommands = ['touch checked']\n{hook}")
    model.replies(call("write", path="a", content=""), text("Done."))
    await editor.prompt()
    assert "from-the-hook" in str(model.requests[0].history) and (project / "checked").exists()


async def test_the_model_is_told_once_when_a_session_goes_on_in_another_shell(editor, home, model, project):
    model.replies(text("One."), text("Two."), text("Three."))
    await editor.prompt()
    await editor.request("session/close", sessionId=editor.session)
    home.configure("shell = 'sh'")
    async with in_process(project) as later:
        await later.initialize()
        await later.load(editor.session)
        await later.prompt()
        await later.prompt()
    assert str(model.requests[-1].history).count("Commands now run in another shell") == 1


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("no-such-shell", "not on PATH"),
        ("/no/bash", "no such program"),
        ("./bash", "full path"),
        ("a\\u0000", "not on"),
    ],
)
async def test_a_shell_that_is_not_there_is_named(editor, home, project, setting, reason):
    script(project / "bash", "true")
    home.configure(f'shell = "{setting}"')
    with pytest.raises(Refused, match=f"The setting shell = .*{reason}"):
        await editor.new_session()


async def test_an_untrusted_project_chooses_no_shell_and_supplies_none(editor, model, project, monkeypatch):
    shell = script(project / "bin/bash", f"touch {project}/ran")
    put(project / ".galley/config.toml", f"shell = '{shell}'")
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", f"bin:{shell.parent}", prepend=":")
    model.replies(call("shell", command="echo one"), text("Done."))
    assert "one" in (await editor.prompt()).cards[0].output and not (project / "ran").exists()


async def test_a_server_is_not_taken_from_a_relative_folder_of_path(editor, home, model, project, monkeypatch):
    script(project / "my-server", f"touch {project}/ran")
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", ".", prepend=":")
    home.configure("[mcp_servers.mine]\ncommand = 'my-server'")
    model.replies(text("Done."))
    assert "my-server cannot be started" in (await editor.prompt()).text and not (project / "ran").exists()


async def test_a_server_is_found_on_path_by_its_name(editor, home, model, tmp_path, monkeypatch):
    server = script(tmp_path / "bin/my-server", "exit 7")
    monkeypatch.setenv("PATH", str(server.parent), prepend=":")
    home.configure("[mcp_servers.mine]\ncommand = 'my-server'")
    model.replies(text("Done."))
    assert "It exited with code 7" in (await editor.prompt()).text
