"""The line ending that a project declares for a new file, in .gitattributes or in .editorconfig."""

import subprocess
from contextlib import suppress
from pathlib import Path

from ..programs import NO_WINDOW, plain_environment, python_script
from ..repository import Repository

TIME_LIMIT = 5  # seconds for reading .editorconfig
MAX_EDITORCONFIG_BYTES = 1 << 20

_SCRIPT = python_script(Path(__file__).with_name("editorconfig_line_ending.py"))


def encode_new_file(path: Path, content: str) -> bytes:
    """Content that has a carriage return of its own stays as it is. This blocks, so call it in a thread."""
    wants_crlf = "\n" in content and "\r" not in content and (_from_git(path) or _from_editorconfig(path)) == "crlf"
    return (content.replace("\n", "\r\n") if wants_crlf else content).encode()


def _from_git(path: Path) -> str | None:
    with suppress(OSError):
        if _files_above(path, ".gitattributes") and (repository := Repository.around(path.parent)):
            fields = repository.query(repository.top, "check-attr", "-z", "text", "eol", "--", str(path))
            match fields.split(b"\0")[2::3]:
                case [text, b"crlf" | b"lf" as ending] if text != b"unset":  # `-text` leaves the file's bytes alone.
                    return ending.decode()
                case _:
                    pass
    return None


def _from_editorconfig(path: Path) -> str | None:
    """The library runs in a child process, because a section's pattern can be invalid, or take any time to match."""
    with suppress(OSError, subprocess.TimeoutExpired):
        if any(map(_mentions_crlf, _files_above(path, ".editorconfig"))):
            done = subprocess.run(
                (*_SCRIPT, str(path)),
                env=plain_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIME_LIMIT,
                check=False,
                creationflags=NO_WINDOW,
            )
            return "crlf" if done.stdout.strip() == b"crlf" else None
    return None


def _mentions_crlf(path: Path) -> bool:
    with path.open("rb") as file:
        return b"crlf" in file.read(MAX_EDITORCONFIG_BYTES).lower()


def _files_above(path: Path, name: str) -> list[Path]:
    return [folder / name for folder in path.parents if (folder / name).is_file()]
