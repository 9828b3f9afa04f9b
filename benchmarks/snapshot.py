"""Times a snapshot of an unchanged 20,000-file tree against `git status` there. Fails past twice its time."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from galley.agent.features.undo.checkpoints import CheckpointStore
from galley.agent.features.undo.claims import Claims
from galley.tools.secrets import Secrets

FILES, ROUNDS = 20_000, 21


def git(root: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost", "-c", "gc.auto=0"]
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, capture_output=True)


async def measure(folder: Path) -> float:
    root = folder / "project"
    for number in range(FILES):
        path = root / f"package{number // 1000}" / f"module{number // 20}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 50)
    await asyncio.sleep(1)  # Git reads a file again for as long as it is no older than the index.
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        git(root, *arguments)
    store = CheckpointStore(folder / "store", root, Secrets(), Claims(folder / "claims", "session"))
    snapshots: list[float] = []
    statuses: list[float] = []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        await store.begin_command()
        middle = time.perf_counter()
        git(root, "status")
        snapshots.append(middle - start)
        statuses.append(time.perf_counter() - middle)
    snapshot, status = statistics.median(snapshots[1:]), statistics.median(statuses[1:])
    print(f"first snapshot {snapshots[0]:.1f} s; unchanged {snapshot * 1000:.0f} ms; git status {status * 1000:.0f} ms")
    return snapshot / status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        ratio = asyncio.run(measure(Path(temporary).resolve()))
    print(f"ratio {ratio:.2f}")
    sys.exit(ratio > 2)
