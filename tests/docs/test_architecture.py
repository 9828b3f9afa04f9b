"""The architecture page describes the code as it runs, and its examples work."""

import re
import runpy
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from galley.agent import features, wiring
from support.docs import code_blocks
from support.galley import in_process
from support.model import call, text
from support.outside import ROOT

PAGE = ROOT / "docs/internals/architecture.md"


@contextmanager
def traced():
    """Yields a list that gets the code of each function that is entered, also in threads that start meanwhile."""
    entered = []

    def note(frame, event, argument):
        if event == "call":
            entered.append(frame.f_code)

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        yield entered
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


async def test_an_edit_passes_through_the_functions_that_the_page_lists_in_that_order(home, model, project):
    listed = re.findall(r"(?m)^\|[^|]*\| `([\w/]+\.py)` \| `([\w.]+)` \|", PAGE.read_text(encoding="utf-8"))
    assert ("tools/workspace/disk.py", "write") in listed
    (project / "a.txt").write_text("Helo")
    model.replies(call("edit", path="a.txt", old_string="Helo", new_string="Hello"), text("Fixed."))
    with traced() as entered:
        async with in_process(project) as editor:
            await editor.initialize()
            await editor.new_session()
            entered.clear()
            await editor.prompt("Fix the typo")
    assert (project / "a.txt").read_text() == "Hello"

    remaining = iter(entered)
    for file, function in listed:
        found = any(it.co_qualname == function and Path(it.co_filename).match(file) for it in remaining)
        assert found, f"{function} in {file} does not run after the row above it. Update the table in {PAGE.name}."


@pytest.mark.parametrize("name", ["long_files", "bookmarks"])
async def test_an_example_feature_passes_its_example_test(home, model, monkeypatch, name, project, tmp_path):
    feature, test = (block for block in code_blocks(PAGE, "python") if f"{name}.py" in block.partition("\n")[0])
    (tmp_path / f"{name}.py").write_text(feature, encoding="utf-8")
    (tmp_path / "example.py").write_text(test, encoding="utf-8")
    monkeypatch.setattr(features, "__path__", [*features.__path__, str(tmp_path)])
    monkeypatch.setattr(wiring, "FEATURES", (*wiring.FEATURES, name))
    [example] = (it for key, it in runpy.run_path(str(tmp_path / "example.py")).items() if key.startswith("test_"))
    async with in_process(project) as editor:
        await editor.initialize()
        await example(editor, model, project)
