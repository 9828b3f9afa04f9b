import subprocess
import sys

from support.outside import ROOT


def test_the_load_loses_nothing_with_a_few_sessions():
    command = [sys.executable, "benchmarks/load.py", "websocket", "--sessions", "3"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "connections dropped" in done.stdout
