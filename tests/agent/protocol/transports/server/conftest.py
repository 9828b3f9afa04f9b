from contextlib import AsyncExitStack

import pytest

from support.server import Server


@pytest.fixture
async def server(home, project):
    async with AsyncExitStack() as stack:
        yield Server(project, stack)
