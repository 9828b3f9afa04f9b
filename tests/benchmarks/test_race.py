import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.outside import ROOT

NAMESPACES = ["unshare", "--map-root-user", "--net", "--mount", "ip", "link", "set", "lo", "up"]


@pytest.fixture
def race(tmp_path):
    # A plain skip, in CI too: a container may forbid namespaces, and no package mends that.
    if not shutil.which("unshare") or subprocess.run(NAMESPACES, capture_output=True).returncode:
        pytest.skip("needs `ip`, and network and mount namespaces from `unshare`")

    def run(*flags):
        command = [sys.executable, "-m", "benchmarks.race", "--peers", tmp_path, "--rounds", "1", *flags]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        rows = (line.strip("| ").split(" | ") for line in done.stdout.splitlines())
        return {title: cells for title, *cells in rows}, done

    return run


def test_the_race_measures_the_installed_galley(race, tmp_path):
    samples, chart = tmp_path / "samples.json", tmp_path / "chart.svg"
    choice = ["--agents", "galley", "floor", "--scenarios", "cancel", "loop", "headless", "connect"]
    rows, done = race("--installed", sys.prefix, *choice, "--json", samples, "--svg", chart)
    assert done.returncode == 0, done.stderr
    assert rows["children left by a cancel"][-1] == "met"
    assert rows["tool step, wall, ms"][-1] == "not compared"
    found = json.loads(samples.read_text())
    assert found["galley"]["memory_mb"] > found["floor"]["memory_mb"]
    assert len(found["galley"]["run_first_text_ms"]) == len(found["galley"]["connect_first_text_ms"]) == 1
    assert "Galley, chat" in ElementTree.parse(chart).getroot().itertext()


def test_an_agent_that_does_not_start_fails_the_race(race, tmp_path):
    rows, done = race("--installed", tmp_path, "--agents", "galley", "--scenarios", "start")
    assert done.returncode == 1
    assert "galley failed in start" in done.stderr
    assert "spawn to first text, ms" not in rows


def test_a_baseline_is_raced_from_its_own_environment(race, tmp_path):
    rows, done = race("--installed", sys.prefix, "--baseline", sys.prefix, "-a", "galley", "-s", "start")
    assert (done.returncode, rows["side calls"][0]) == (0, "0 / 0")
    rows, done = race("--installed", sys.prefix, "--baseline", tmp_path, "-a", "galley", "-s", "start")
    assert [line.split(":")[0] for line in done.stderr.splitlines() if "failed in" in line] == [
        "baseline-galley failed in warm_up",
        "baseline-galley failed in start",
    ]
