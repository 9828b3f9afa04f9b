"""Undo at its limits, on the real `galley acp` with its memory capped. Run: python benchmarks/undo.py edits|tree

`edits` makes ten one-line edits of a 20 MB file and undoes them. Further arguments become the file's first line.
`tree` runs commands among 200,000 files.
"""

import asyncio
import os
import re
import resource
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from galley.agent.features.undo.storage import size_of
from support.editor import Editor
from support.files import put
from support.galley import KEY, Home, spawned
from support.model import ModelServer, call
from support.undo import say, work

MEMORY_CAP = 500 * 10**6  # Of the data segment, which counts memory that is reserved and never used, such as stacks.
FILES = 200_000


async def edits(editor: Editor, model: ModelServer, project: Path) -> None:
    original = f"{' '.join(sys.argv[2:])}\n{Random(0).randbytes(9_800_000).hex(chr(10), 24)}\n"
    put(project / "large", original)
    lines = original.split("\n")[1::40_000][:10]
    start = time.monotonic()
    await work(editor, model, *[call("edit", path="large", old_string=it, new_string="new") for it in lines])
    assert (project / "large").read_text().count("new") == 10
    middle = time.monotonic()
    await say(editor, "/undo")
    assert (project / "large").read_text() == original
    print(f"ten edits {middle - start:.1f} s; undo {time.monotonic() - middle:.1f} s")


async def tree(editor: Editor, model: ModelServer, project: Path) -> None:
    for number in range(FILES):
        put(project / f"package{number // 1000}/module{number // 20}/file{number}.py", f"value = {number}\n" * 50)
    for command in ("touch first", "rm -r package0"):
        start = time.monotonic()
        told = (await work(editor, model, command)).text
        print(f"`{command}` {time.monotonic() - start:.1f} s: {' '.join(told.split())}")
        while "will not cover" in told and "From here on" not in (await work(editor, model, "sleep 1")).text:
            pass
    start = time.monotonic()
    await say(editor, "/undo")
    assert len(list(project.glob("package0/*/*"))) == 1000
    print(f"undo of 1,000 files {time.monotonic() - start:.1f} s")


async def measure(scenario: str, folder: Path) -> None:
    (project := folder / "project").mkdir()
    os.environ.update(GALLEY_HOME=str(folder / "home"), MOCK_KEY=KEY)
    with ModelServer() as model:
        home = Home(folder / "home", model.url)
        async with spawned(project) as editor:
            resource.prlimit(editor.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            await {"edits": edits, "tree": tree}[scenario](editor, model, project)
            [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{editor.process.pid}/status").read_text())
    print(f"peak memory {int(peak) * 1024 / 1e6:.0f} MB; data folder {size_of(home.path) / 1e6:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        asyncio.run(measure(sys.argv[1], Path(temporary).resolve()))
