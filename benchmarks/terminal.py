"""Times the conversation in a terminal, through the real command on a pseudo-terminal. It needs Linux.

It fails if a delta costs half as much again in a long reply as in a short one, or if the prompt takes keys later than
half of the time that `galley run` needs for its first text.
"""

import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.galley import GALLEY, KEY, Home
from support.model import ModelServer, text

ROUNDS, SHORT, LONG = 9, 10_000, 80_000
CYCLES = {  # The deltas of each kind of reply, which are repeated after the first.
    "prose": ["", "Some ", "**bold** ", "and ", "`coded` ", "words ", "in ", "a ", "line.\n"],
    "code": ["```python\n", "def ", "f(x):\n", "    return ", "x ", "+ ", "1 ", " # more", "\n"],
    "one line": ["", "a ", "line ", "with ", "no ", "end ", "at ", "all ", "here "],
}


class Terminal:
    def __init__(self, descriptor: int, process_id: int) -> None:
        self._descriptor, self._process_id = descriptor, process_id

    def type(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    def read_until(self, words: str) -> None:
        seen = b""
        while words.encode() not in seen:
            if not select.select([self._descriptor], [], [], 120)[0]:
                raise TimeoutError(f"{words} did not appear")
            seen = seen[-100:] + os.read(self._descriptor, 1 << 16)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process_id}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def conversation(folder: Path) -> Generator[Terminal]:
    ours, theirs = os.openpty()
    with subprocess.Popen([GALLEY], cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            yield Terminal(ours, process.pid)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def seconds_to_first_key(folder: Path) -> float:
    """From the spawn until a key that was pressed at the prompt has been drawn."""
    start = time.perf_counter()
    with conversation(folder) as terminal:
        terminal.read_until("❯")
        terminal.type("§")
        terminal.read_until("§")
        return time.perf_counter() - start


def seconds_to_first_text(folder: Path, model: ModelServer) -> float:
    model.replies(text("§"))
    start, command = time.perf_counter(), [GALLEY, "run", "--output", "jsonl", "Go."]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        next(line for line in process.stdout if rb"\u00a7" in line)
        seconds = time.perf_counter() - start
        process.communicate()
        return seconds


def cpu_per_delta(folder: Path, model: ModelServer, cycle: list[str], count: int) -> float:
    first, *repeated = cycle
    model.replies(text("¶"), text(first, *repeated * (count // len(repeated)), "\n§"))
    with conversation(folder) as terminal:
        terminal.read_until("❯")
        terminal.type("Load everything.\r")
        terminal.read_until("¶")
        time.sleep(1)
        before = terminal.cpu_seconds()
        terminal.type("Go.\r")
        terminal.read_until("§")
        return (terminal.cpu_seconds() - before) / count


def main(folder: Path, model: ModelServer) -> bool:
    """Returns whether both targets were met."""
    Home(folder / "home", model.url).configure(facts="context_window = 10000000")
    os.environ.update(GALLEY_HOME=str(folder / "home"), MOCK_KEY=KEY, TERM="xterm-256color")
    (project := folder / "project").mkdir()
    rounds = [(seconds_to_first_key(project), seconds_to_first_text(project, model)) for _ in range(ROUNDS)]
    key, first_text = map(statistics.median, zip(*rounds, strict=True))
    print(f"first key {key * 1000:.0f} ms; `galley run` {first_text * 1000:.0f} ms; ratio {key / first_text:.2f}")
    growths: list[float] = []
    for name, cycle in CYCLES.items():
        short, long = (cpu_per_delta(project, model, cycle, count) for count in (SHORT, LONG))
        print(f"{name}: a delta takes {short * 1e6:.0f} µs of CPU among {SHORT:,}, and {long * 1e6:.0f} among {LONG:,}")
        growths.append(long / short)
    return key <= first_text / 2 and max(growths) < 1.5


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ModelServer() as server:
        sys.exit(not main(Path(temporary).resolve(), server))
