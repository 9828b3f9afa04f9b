"""The examples and the manual's snippet work as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.files import put
from support.galley import GALLEY, run
from support.model import call, text

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def in_project(home, project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", str(Path(GALLEY).parent), prepend=os.pathsep)


def output_of(*command, typed=""):
    return subprocess.run(command, input=typed, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("typed", ["y", "n"])
def test_the_raw_client_asks_and_prints_the_answer(model, project, typed):
    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    assert output_of(sys.executable, EXAMPLES / "raw_jsonrpc.py", "Go.", typed=typed).endswith("Done.\n[end_turn]\n")
    assert (project / "a.txt").exists() == (typed == "y")


def test_the_custom_tool_answers_the_model(model):
    model.replies(call("disk_space", folder="."), text("There is room."))
    assert output_of(sys.executable, EXAMPLES / "custom_tool.py", "Full?") == "There is room.\n"
    assert json.loads(model.requests[1].tool_results[0]).keys() == {"total", "used", "free"}


def test_the_review_recipe_gives_findings_for_a_piped_diff(model):
    review = {"findings": [{"file": "a.py", "line": 1, "problem": "It runs its input."}]}
    model.replies(text('{"findings": [], "more": 1}'), text(json.dumps(review)))
    flags = ["--mode", "plan", "--recipe", EXAMPLES / "review.yaml", "--param", "focus=security"]
    assert json.loads(run("run", *flags, "-", input="+eval(x)").stdout) == review
    assert re.search(r"(?s)for security\..*\+eval\(x\)", "".join(model.requests[0].user_texts))


def test_the_ci_job_leaves_a_patch_that_fixes_the_code_and_not_the_test(model, project, tmp_path, monkeypatch):
    (project / "tests").mkdir()
    (project / "tests/test_answer.py").write_text("import answer\ndef test(): assert answer.VALUE == 42\n")
    (project / ".gitignore").write_text("__pycache__\n")
    output_of("bash", "-ec", "git init -q; git add .")
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    cheat, fix = (
        call("write", path="tests/conftest.py", content=""),
        call("write", path="answer.py", content="VALUE = 42\n"),
    )
    model.replies(cheat, text("Done."), fix, text("Fixed."))
    steps = yaml.safe_load((EXAMPLES / "ci/fix-tests.yml").read_text())["jobs"]["fix"]["steps"]
    assert output_of("bash", "-ec", next(step["run"] for step in steps if step.get("name") == "Fix")) == "Fixed.\n"
    assert re.findall(r"(?m)^\+.*", (tmp_path / "fix.patch").read_text()) == ["+++ b/answer.py", "+VALUE = 42"]


def test_the_snippet_in_the_manual_runs():
    snippet = (ROOT / "docs/reference/python.md").read_text().split("```python\n")[1].split("```")[0]
    printed = output_of(sys.executable, "-c", snippet)
    assert "'output': '5'" in printed
    assert printed.endswith("It is 5.\n")


def test_the_overview_shows_what_is_set_up_and_the_last_reply(model, home, project):
    put(project / ".claude/commands/ship.md", "---\ndescription: Ship it\n---\nShip.")
    put(project / "tidy.yaml", "title: Tidy\ndescription: Tidy up.\nprompt: Tidy up.")
    run("schedule", "add", "tidy", "--cron", "@yearly", "--time-zone", "UTC", "--recipe", "tidy.yaml")
    model.replies(text("First."), text("The\x1b last."))
    run("run", "Hello")
    run("run", "-c", "Again")
    printed = output_of(sys.executable, EXAMPLES / "overview.py")
    for line in ("nostr: Galley has no relay", "command ship: Ship it", "tidy: next at 2", "Hello: The  last.\n"):
        assert f"  {line}" in printed
