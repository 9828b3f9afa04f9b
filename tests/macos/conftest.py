"""These tests need a real Mac. There, a sandbox that fails its self-test fails them, and does not skip them."""

import sys

import pytest

from galley.tools.workspace import sandbox
from support.box import Box


@pytest.fixture(autouse=True)
def real_mac():
    if sys.platform != "darwin":
        pytest.skip("needs macOS")


@pytest.fixture
def working_sandbox(real_mac):
    assert sandbox.problem() is None


@pytest.fixture
async def box(project):
    box = Box(project)
    yield box
    await box.workspace.close()
