import os
from pathlib import Path

import pytest

from galley.tools.workspace.sandbox.caches import cache_locations
from support.box import Box


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("PYENV_ROOT", os.environ.get("PYENV_ROOT", str(Path.home() / ".pyenv")))
    for variable in (*cache_locations(), "NPM_CONFIG_CACHE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
async def box(home):
    (home / "project").mkdir()
    box = Box(home / "project")
    yield box
    await box.workspace.close()


@pytest.fixture
async def other(box):
    other = Box(box.root)
    yield other
    await other.workspace.close()
