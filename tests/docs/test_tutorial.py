"""The tutorial's commands are typed into a real terminal, and print what the page says."""

import os
import re
from pathlib import Path

from support.docs import console_commands, run_on_terminal
from support.galley import GALLEY, KEY
from support.model import call, text
from support.outside import ROOT

ANSWERS = {"[y/N] ": "y", "(not shown): ": KEY}


def without_blank_space(output):
    return "\n".join(line.rstrip() for line in output.split("\n") if line.strip())


def matches(shown, expected):
    """`…` stands for any text, which may be none."""
    parts = re.split(r"\n?…\n?", without_blank_space(expected))
    return re.fullmatch(".*".join(map(re.escape, parts)), without_blank_space(shown), re.DOTALL)


def test_the_tutorial_can_be_followed(model, monkeypatch, project, tmp_path):
    # The scripted server stands in for Anthropic, which only the second part uses.
    (tmp_path / "home").mkdir()
    (tmp_path / "home/config.toml").write_text(f'[providers.anthropic]\nbase_url = "{model.url}"\n')
    model.replies(text("OK"), call("edit", path="calc.py", old_string="a - b", new_string="a + b"), text("Fixed."))
    monkeypatch.setenv("PATH", str(Path(GALLEY).parent), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.chdir(project)

    for command, expected in console_commands(ROOT / "docs/start/tutorial.md"):
        if command.startswith("cd "):
            monkeypatch.chdir(command.removeprefix("cd "))
            continue
        if command.startswith("galley login"):
            assert model.requests == []
        exit_code, shown = run_on_terminal(command, ANSWERS)
        assert exit_code == 0, f"$ {command}\n{shown}"
        assert matches(shown, expected), f"$ {command}\n{shown}\nBut the tutorial shows:\n{expected}"

    assert (project / "galley-tutorial/echo.txt").read_text() == "Hello"
    assert [request.headers["x-api-key"] for request in model.requests] == [KEY] * 3
