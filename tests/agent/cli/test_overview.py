import subprocess
import sys

import pytest

from support.galley import GALLEY, run


def test_the_quick_help_is_that_of_the_parser(home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert run("--help").stdout == run("--help", "--help").stdout


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_it_loads_no_parser(home, flag):
    done = subprocess.run([sys.executable, "-X", "importtime", GALLEY, flag], capture_output=True, text=True)
    assert done.stdout and "galley.agent.cli.main" in done.stderr
    assert not any(name in done.stderr for name in ("cyclopts", "rich", "pydantic"))


def test_a_prompt_of_one_word_gets_advice(home):
    done = run("hello")
    assert done.returncode == 2 and "put `chat` or `run`" in done.stderr


def test_doctor_takes_the_short_flag_for_the_model_too(home, project):
    assert "demo/echo answers" in run("doctor", "-m", "demo/echo", cwd=project).stdout
