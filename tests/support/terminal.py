"""The real command on a pseudo-terminal."""

import fcntl
import os
import subprocess
import termios

from .galley import GALLEY


class Terminal:
    def __init__(self, *arguments, size=(0, 0), stdout=None):
        """`size` is in lines and columns."""
        self._screen, device = os.openpty()
        termios.tcsetwinsize(device, size)
        self.modes_at_start = self.modes()
        self.process = subprocess.Popen(
            [GALLEY, *arguments],
            stdin=device,
            stdout=stdout or device,
            stderr=device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)

    def modes(self):
        return termios.tcgetattr(self._screen)

    def type(self, text):
        os.write(self._screen, text.encode())

    def read_until(self, text):
        seen = b""
        while not seen.endswith(text.encode()):
            seen += os.read(self._screen, 1)
        return seen.decode()
