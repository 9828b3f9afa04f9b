import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.galley import KEY
from support.model import call, text
from support.outside import ROOT

HARBOR = os.environ.get("GALLEY_TEST_HARBOR", "")
pytestmark = pytest.mark.skipif(
    not HARBOR, reason="set GALLEY_TEST_HARBOR to a venv with Harbor: docs/internals/evaluation.md"
)


@pytest.fixture
def entry(tmp_path):
    """Harbor's entry, with a scratch folder in place of the mount."""
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "tests", "build"))
    subprocess.run([Path(HARBOR, "bin/uv"), "build", "--quiet", "--wheel", source], check=True)
    return (ROOT / "benchmarks/harbor/agent.json").read_text().replace("/galley/", f"{source}/dist/")


def test_harbor_runs_a_task_from_the_wheel_and_counts_its_usage(entry, home, model, project, tmp_path, monkeypatch):
    home.configure(facts="[providers.mock.models.chosen]\ncontext_window = 99000\nprice = { input = 10, output = 100 }")
    monkeypatch.setenv("GALLEY_MODEL", "mock/chosen")
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or Harbor downloads its prices
    monkeypatch.setenv("UV_CONSTRAINT", str(ROOT / "benchmarks/harbor/constraints.txt"))
    model.replies(
        call("write", path="a.txt", content="hi"), call("shell", command='echo "$PATH" > path.txt'), text("Done.")
    )
    logs = tmp_path / "logs"
    logs.mkdir()

    trial = [Path(HARBOR, "bin/python"), Path(__file__).with_name("harbor_trial.py"), entry, logs, "mock/chosen"]
    context = json.loads(subprocess.check_output(trial, cwd=project))

    summary = json.loads((logs / "acp-summary.json").read_text())
    assert (summary["resolved_session_model_id"], summary["permissions_requested"]) == ("mock/chosen", 0)
    assert {(each.body["model"], each.headers["Authorization"]) for each in model.requests} == {
        ("chosen", f"Bearer {KEY}")
    }
    assert (project / "a.txt").read_text() == "hi"
    assert (context["n_input_tokens"], context["n_output_tokens"]) == (300, 30)
    assert context["cost_usd"] == pytest.approx(0.006)
    assert json.loads((logs / "trajectory.json").read_text())["steps"][-1]["message"] == "Done."
    assert (project / "path.txt").read_text().strip() == os.environ["PATH"]
