"""Runs commands in the real sandbox, with no agent around it."""

from contextlib import asynccontextmanager
from dataclasses import replace

from galley.tools.patterns import PathPattern
from galley.tools.workspace.base import Command, Confinement, Supervision
from galley.tools.workspace.local import LocalWorkspace


class Box:
    """A session in `auto`."""

    def __init__(self, root):
        self.root, self.workspace, self.supervision = root, LocalWorkspace(), Supervision()
        self.confinement = Confinement((root,), (root,), (PathPattern(root / "ci/jobs"),), ())

    def spawn(self, script, **changes):
        confinement = replace(self.confinement, **changes)
        return self.workspace.spawn(Command(script, self.root, confinement, supervision=self.supervision))

    async def run(self, script, **changes):
        async with self.spawn(script, **changes) as process:
            output = b""
            while piece := await process.read():
                output += piece
            return await process.wait(), output.decode()

    async def output(self, script, **changes):
        code, output = await self.run(script, **changes)
        assert code == 0, output
        return output

    @asynccontextmanager
    async def background(self, script):
        async with self.spawn(script) as process:
            assert (await process.read()).startswith(b"ready")
            yield process


def names(folder):
    return sorted(path.name for path in folder.iterdir())
