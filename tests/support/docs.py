"""Reads the pages of the manual, and types the commands that they show into a real terminal."""

import fcntl
import os
import re
import subprocess
import termios
from contextlib import suppress

from markdown_it import MarkdownIt

from .outside import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page):
    return [span for token in tokens(page) for span in token.children or ()]


def code_blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def generated_tables(*names):
    """The text of these tables of the reference, which another test keeps current."""
    manual = "".join(page.read_text(encoding="utf-8") for page in MANUAL)
    return [manual.split(f"<!-- generated: {name} -->")[1].split("<!-- end generated -->")[0] for name in names]


def console_commands(page):
    """Each `$ command` in the page's console blocks, with the output that the page shows for it."""
    return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(code_blocks(page, "console")))


def run_on_terminal(command, answers):
    """Returns the exit code and the output. Whenever the output ends with a key of `answers`, its value is typed."""
    screen, device = os.openpty()
    with subprocess.Popen(
        command,
        shell=True,
        stdin=device,
        stdout=device,
        stderr=device,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as process:
        os.close(device)
        shown = b""
        try:
            with suppress(OSError):  # On Linux, a read fails once the command has closed the terminal.
                while data := os.read(screen, 4096):
                    shown += data
                    for question, answer in answers.items():
                        if shown.endswith(question.encode()):
                            os.write(screen, f"{answer}\n".encode())
            process.wait()
        finally:
            os.close(screen)  # If the test has timed out, this hangs up on the command, which ends it.
    return process.returncode, shown.decode().replace("\r\n", "\n")
