"""The conversation on a pseudo-terminal, read through a terminal emulator."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte

from .galley import GALLEY

ENTER, ESCAPE, TAB, SHIFT_TAB, UP, DOWN = "\r", "\x1b", "\t", "\x1b[Z", "\x1b[A", "\x1b[B"
PATIENCE = 30  # Seconds, after which a wait fails.


def ctrl(letter):
    return chr(ord(letter) & 0x1F)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Chat:
    def __init__(self, cwd, *arguments, columns=100, rows=30, env=None):
        self.raw = b""
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self._stream = pyte.ByteStream(self.screen)
        self._terminal, self._device = os.openpty()
        self.resize(columns, rows)
        self.first_settings = self.settings
        inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "VISUAL")}
        self.process = subprocess.Popen(
            [GALLEY, *arguments],
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "PYTHONUTF8": "1"} | (env or {}),
            stdin=self._device,
            stdout=self._device,
            stderr=self._device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._terminal)
        os.close(self._device)
        assert "Traceback" not in self.text

    @property
    def settings(self):
        return termios.tcgetattr(self._terminal)

    @property
    def lines(self):
        """The scrollback and the screen."""
        rows = [*self.screen.history.top, *(self.screen.buffer[row] for row in range(self.screen.lines))]
        return ["".join(row[column].data for column in range(self.screen.columns)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def status(self):
        return self.text.rpartition("\n")[2].strip()

    def style_of(self, words):
        """The first cell of these words, where they last stand on the screen."""
        row, line = [it for it in enumerate(self.screen.display) if words in it[1]][-1]
        return self.screen.buffer[row][line.index(words)]

    def resize(self, columns, rows=30):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        data = keys.encode()
        for start in range(0, len(data), 1024):  # Galley may wait for its own output to be read.
            self.read(0)
            os.write(self._terminal, data[start : start + 1024])

    def send(self, text, until=None):
        self.type(text + ENTER)
        if until:
            self.see(until)

    def press(self, key, when="? "):
        """Answer a dialog, once it has the keyboard."""
        self.wait(lambda: self.screen.display[self.screen.cursor.y].startswith(when))
        self.type(key)

    def ready(self):
        self.wait(lambda: " · " in self.status)
        return self

    def see(self, words, times=1):
        self.wait(lambda: self.text.count(words) >= times)

    def idle(self):
        """Wait for the end of a turn of which something has been seen."""
        self.wait(lambda: "Escape cancel" not in self.text and " · " in self.status)

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"The terminal shows:\n{self.text}"
            self.read(0.05)

    def linger(self, seconds):
        """For showing that something does not happen."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.read(0.05)

    def read(self, timeout):
        while select.select([self._terminal], [], [], timeout)[0]:
            self.raw += (data := os.read(self._terminal, 1 << 16))
            self._stream.feed(data)
            timeout = 0.005

    def exit_code(self):
        self.wait(lambda: self.process.poll() is not None)
        self.read(0)
        return self.process.returncode

    def leave(self):
        self.type(ctrl("d"))
        assert self.exit_code() == 0
