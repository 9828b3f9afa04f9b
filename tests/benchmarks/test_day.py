import subprocess
import sys

import pytest

from support.outside import ROOT, program


@pytest.mark.parametrize("mode", ["auto", "ask"])
def test_an_ordinary_day_has_few_questions_and_no_failed_call(mode):
    for name in ("bwrap", "curl", "git"):
        program(name)
    done = subprocess.run([sys.executable, ROOT / "benchmarks/day.py", mode], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
