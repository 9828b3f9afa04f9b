"""The release's examples and documented snippets, unchanged, work with the current code."""

import json
import re

import pytest
import yaml

from support.model import call, text
from support.outside import program

pytestmark = pytest.mark.timeout(300)  # The first test to run installs the release.


@pytest.fixture
def examples(release):
    return release.source / "examples"


def snippet(release, page):
    """The first block of Python on a page of the release's manual."""
    return (release.source / "docs" / page).read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]


def test_the_raw_client_is_asked_and_gets_its_answer(examples, current, model, project):
    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    printed = current.python(examples / "raw_jsonrpc.py", "Go.", input="y", cwd=project)
    assert printed.endswith("[y/N] Done.\n[end_turn]\n")
    assert (project / "a.txt").read_text() == "a"


def test_the_custom_tool_answers_the_model(examples, current, model, project):
    model.replies(call("disk_space", folder="."), text("There is room."))
    assert current.python(examples / "custom_tool.py", "Full?", cwd=project) == "There is room.\n"
    assert json.loads(model.requests[1].tool_results[0]).keys() == {"total", "used", "free"}


def test_the_review_recipe_gives_findings_for_a_piped_diff(examples, current, model, project):
    review = {"findings": [{"file": "a.py", "line": 1, "problem": "It runs its input."}]}
    model.replies(text('{"findings": [], "more": 1}'), text(json.dumps(review)))
    flags = ["--mode", "plan", "--recipe", examples / "review.yaml", "--param", "focus=security"]
    assert json.loads(current.galley("run", *flags, "-", input="+eval(x)", cwd=project)) == review
    assert re.search(r"(?s)for security\..*\+eval\(x\)", "".join(model.requests[0].user_texts))


def test_the_ci_job_leaves_a_patch_of_the_code_and_not_of_the_tests(examples, current, model, home, project, tmp_path):
    (project / "tests").mkdir()
    (project / "tests/test_answer.py").write_text("import answer\ndef test(): assert answer.VALUE == 42\n")
    (project / ".gitignore").write_text("__pycache__\n")
    model.replies(call("write", path="tests/conftest.py", content=""))
    model.replies(call("write", path="answer.py", content="VALUE = 42\n"), text("Fixed."))
    steps = yaml.safe_load((examples / "ci/fix-tests.yml").read_text())["jobs"]["fix"]["steps"]
    script = "git init -q; git add .\n" + next(step["run"] for step in steps if step.get("name") == "Fix")
    runner = current.using(home.path, RUNNER_TEMP=str(tmp_path))
    assert runner.execute(program("bash"), "-ec", script, cwd=project) == "Fixed.\n"
    assert re.findall(r"(?m)^\+.*", (tmp_path / "fix.patch").read_text()) == ["+++ b/answer.py", "+VALUE = 42"]


def test_the_snippet_of_the_python_page_runs(release, current, project):
    printed = current.python("-c", snippet(release, "python.md"), cwd=project)
    assert "'output': '5'" in printed
    assert printed.endswith("It is 5.\n")


def test_the_documented_plug_in_adds_a_dialect(release, current, home, project, tmp_path):
    site = tmp_path / "site"
    metadata = site / "galley_parrot-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: galley-parrot\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[galley.dialects]\nparrot = galley_parrot:connect\n")
    (site / "galley_parrot.py").write_text(snippet(release, "providers.md"))
    home.configure(api="parrot")
    with_plug_in = current.using(home.path, PYTHONPATH=str(site))
    assert with_plug_in.galley("run", "Pretty Polly.", cwd=project) == "Pretty Polly.\n"


def test_the_login_command_that_the_release_gave_to_editors_stores_a_key(current, home):
    current.python("-m", "galley.agent.cli.main", "login", input="sk-typed-in-an-editor")
    assert json.loads((home.path / "credentials.json").read_text())["keys"] == {"mock": "sk-typed-in-an-editor"}


def test_the_second_name_of_the_program_runs_it_too(current):
    assert current.execute(current.bin / "galley-acp", "--help").startswith("Usage: galley ")
