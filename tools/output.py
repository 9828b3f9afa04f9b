"""What a call prints: live for the user, its head and tail for the model, and the rest in a file."""

import asyncio
import codecs
import os
from collections.abc import Callable
from contextlib import closing, suppress
from io import FileIO
from pathlib import Path

from .secrets import HIDDEN, SHORTEST_KEY, Secrets

HEAD = 10_000  # characters
TAIL = 19_500  # more than the head, because errors and summaries come last
RESULT_LIMIT = 50_000  # characters of any tool's result
SPILL_LIMIT = 20_000_000  # bytes


class Output:
    """Takes any amount of output in bounded memory, and hides the keys in it."""

    def __init__(
        self, spill: Path, on_text: Callable[[str], None] | None = None, secrets: Secrets | None = None
    ) -> None:
        self._spill = _Spill(spill)
        self._live = LiveText(on_text) if on_text else None
        self._secrets = secrets or Secrets()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""  # what may be the start of a key
        self._head = ""
        self._tail = ""
        self._left_out = 0

    def write(self, data: bytes) -> None:
        text = self._secrets.hide(self._held + self._decoder.decode(data))
        text, self._held = self._secrets.split_unfinished(text)
        self._add(text)

    def text(self) -> str:
        """All of the output so far, or its head and its tail."""
        return self._settled() + self._ending()

    def take(self) -> str:
        """The output since the last take. What may be the start of a key waits for the next one."""
        text = self._settled()
        if not self._left_out:
            self._spill.write(text)  # so that the file has no holes, should a later take point to it
        self._head, self._tail, self._left_out = "", "", 0
        return text

    def close(self) -> None:
        self._add(self._ending() + self._decoder.decode(b"", final=True))
        self._held = ""
        self._spill.close()
        if live := self._live:
            self._live = None
            live.close()

    def _settled(self) -> str:
        gap = f"\n[{self._left_out:,} characters left out. {self._spill.describe()}]\n" if self._left_out else ""
        return self._head + gap + self._tail

    def _ending(self) -> str:
        return self._held if len(self._held) < SHORTEST_KEY else HIDDEN

    def _add(self, text: str) -> None:
        if self._live:
            self._live.add(text)
        room = HEAD - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room:]
        if len(tail) > TAIL:
            self._spill.write(text if self._left_out else self._head + tail)
            self._left_out += len(tail) - TAIL
        self._tail = tail[-TAIL:]


def truncate_result(text: str, spill: Path) -> str:
    """A result as it is, or its head and tail if it would crowd the model's context."""
    if len(text) <= RESULT_LIMIT:
        return text
    with closing(Output(spill)) as output:
        output.write(text.encode(errors="replace"))
    return output.text()


class _Spill:
    """A private file of bounded size, made on the first write. Failing to write it fails nothing else."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: FileIO | None = None
        self._size = 0
        self._complete = True
        self._closed = False

    def write(self, text: str) -> None:
        if self._closed or not self._complete:
            return
        data = text.encode()
        written = 0
        with suppress(OSError):
            self._file = self._file or self._create()
            written = self._file.write(data[: SPILL_LIMIT - self._size])
        self._size += written
        self._complete = written == len(data)

    def describe(self) -> str:
        if self._complete:
            return f"The whole output is in {self._path}"
        if self._size:
            return f"The first {self._size:,} bytes of the output are in {self._path}"
        return f"They could not be saved in {self._path.parent}"

    def close(self) -> None:
        self._closed = True
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _create(self) -> FileIO:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileIO(self._path, "w", opener=lambda path, flags: os.open(path, flags, 0o600))


INTERVAL = 0.1  # seconds between two updates
LIVE_LIMIT = 500_000  # characters that are passed on as they come
ENDING = 10_000  # characters from the end of a longer text, which follow when it is complete


class LiveText:
    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._pending: list[str] = []
        self._pause: asyncio.TimerHandle | None = None
        self._length = 0
        self._ending = ""

    def add(self, text: str) -> None:
        room = LIVE_LIMIT - self._length
        self._length += len(text)
        if room >= 0:
            self._pending.append(text[:room])
            if len(text) > room:
                self._pending.append("\n[Too much output to show live. Its end will follow.]\n")
        self._ending = (self._ending + text[max(room, 0) :])[-ENDING:]
        if not self._pause:
            self._update()

    def close(self) -> None:
        if self._pause:
            self._pause.cancel()
        if (skipped := self._length - LIVE_LIMIT - ENDING) > 0:
            self._pending.append(f"[{skipped:,} characters skipped]\n")
        self._pending.append(self._ending)
        self._send()

    def _update(self) -> None:
        self._pause = asyncio.get_running_loop().call_later(INTERVAL, self._update) if self._send() else None

    def _send(self) -> bool:
        text = "".join(self._pending)
        self._pending.clear()
        if text:
            self._on_text(text)
        return bool(text)
