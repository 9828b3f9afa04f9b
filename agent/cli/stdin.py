"""A prompt from the command line, from stdin, or from both."""

import os
import threading

from ..base.errors import UsageError
from .screen import tell

PATIENCE = 3  # seconds; CI runners and other programs often leave a pipe open that they never write to
MAX_BYTES = 32 << 20


def read_prompt(argument: str | None) -> str:
    given = "" if argument in (None, "-") else argument
    at_terminal = os.isatty(0)
    if argument in (None, "-"):
        if at_terminal:
            tell("Type the prompt, then press Ctrl-D.")
        piped = _read_stdin(None)
    else:
        piped = "" if at_terminal else _read_stdin(PATIENCE)
    if prompt := "\n\n".join(part for part in (given, piped) if part.strip()):
        return prompt
    raise UsageError('There is no prompt. Give one, as in: galley run "Fix the failing test"')


def _read_stdin(patience: float | None) -> str:
    data, begun = bytearray(), threading.Event()

    def read() -> None:
        try:
            while len(data) <= MAX_BYTES and (piece := os.read(0, 1 << 16)):
                data.extend(piece)
                begun.set()
        finally:
            begun.set()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    if not begun.wait(patience):
        tell(f"Nothing came on stdin in {patience} s, so it is skipped. Use the prompt - to wait for it.")
        return ""
    reader.join()
    if len(data) > MAX_BYTES:
        raise UsageError(f"stdin is over the limit of {MAX_BYTES >> 20} MiB. Save it to a file, and name that.")
    return data.decode("utf-8-sig", "replace")
