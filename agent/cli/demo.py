import asyncio
import shlex
import sys
import tempfile
from pathlib import Path

from ...providers.base import ModelRequest
from ...providers.messages import ToolMessage
from ..api import ScriptedProvider, call
from ..base.errors import GalleyError
from .run import HeadlessRun
from .terminal.progress import open_progress, print_result
from .terminal.streams import print_err, print_out

PROMPT = "A test fails. Find the bug and fix it."
PROJECT = {
    "stats.py": """\
def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
""",
    "test_stats.py": """\
import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd_count(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even_count(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
""",
}
BUG = "    return ordered[middle]\n"
FIX = "    return (ordered[middle] + ordered[~middle]) / 2\n"


def demo() -> int:
    """Watch Galley fix a bug with a scripted model. It needs no key and no network."""
    print_err(f"Prompt: {PROMPT}")
    with tempfile.TemporaryDirectory(prefix="galley-demo-") as scratch:
        for name, text in PROJECT.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        result = asyncio.run(HeadlessRun(Path(scratch), PROMPT, provider=_script()).run(open_progress(is_demo=True)))
    print_result(result, "text")
    print_out("\nThe model was scripted. The loop, the tools, the permission gate and the test runs were real.")
    return result.exit_code


def _script() -> ScriptedProvider:
    tests = f"{shlex.quote(Path(sys.executable).as_posix())} -B -m unittest"
    return ScriptedProvider(
        ["I'll run the tests to see what fails.", call("shell", command=tests)],
        ["The median of an even count is wrong.", call("grep", pattern="def median"), call("read", path="stats.py")],
        [
            "It takes the upper of the two middle values instead of their mean.",
            call("edit", path="stats.py", old_string=BUG, new_string=FIX),
        ],
        ["Now the tests again.", call("shell", command=tests)],
        _final_reply,
    )


def _final_reply(request: ModelRequest) -> str:
    last = request.messages[-1]
    if isinstance(last, ToolMessage) and not last.is_error:
        return "Fixed: median() now takes the mean of the two middle values. Both tests pass."
    raise GalleyError("The demo's tests still fail after the fix. Their output is above.")
