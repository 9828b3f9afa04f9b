from contextlib import AsyncExitStack

import pytest

from support.server import Server


@pytest.fixture
async def server(home, project):
    async with AsyncExitStack() as stack:
        server = Server(project, stack)
        server.stderr = project.parent / "server.txt"
        await server.start()
        yield server
