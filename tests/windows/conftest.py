"""These tests run on Windows, or in Wine through `scripts/wine.sh`. Each uses the real `galley`."""

import sys

import pytest

from support.galley import spawned

collect_ignore_glob = [] if sys.platform == "win32" else ["*"]


@pytest.fixture
async def editor(home, project):
    async with spawned(project) as editor:
        await editor.initialize()
        yield editor
