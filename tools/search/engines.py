"""Lists and searches files in a child process: ripgrep where it can do the job, and otherwise our scanner."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ..base import ToolError
from ..workspace.process import spawn

MAX_FILES = 500_000
WIDTH = 2000  # of a line as it leaves the child; ripgrep counts it in bytes

# -E and -P keep the project's own modules, and those beside the script, from shadowing the script's imports.
_SCANNER = (sys.executable, "-E", "-P", "-X", "utf8", str(Path(__file__).with_name("scanner.py")))
_RIPGREP_FILES = (
    *("--files", "--hidden", "--glob=!.git", "--path-separator=/"),
    *("--no-ignore-dot", "--no-ignore-global", "--no-ignore-exclude"),
)
_RIPGREP_SEARCH = (
    *("--threads=1", "--text", "--crlf", "--with-filename", "--line-number"),  # One thread keeps the files' order.
    *(f"--max-columns={WIDTH}", "--max-columns-preview"),
)
_INHERITED = ("PATH", "HOME", "LD_LIBRARY_PATH", "SYSTEMROOT")  # enough to start a program, and never a key

# Syntax that ripgrep accepts, but with another meaning than Python's.
_READ_DIFFERENTLY = re.compile(r"\\[<>A]|\[[^]]*(\[|&&|--|~~)|[*+?}]\+")
_NAME = re.compile(rb"([^\0]*)\0")
_MATCH = re.compile(rb"\./([^\0]*)\0(\d+):(.*?)\r?\n")


@dataclass(frozen=True, slots=True)
class Match:
    name: str
    line: int
    text: str


async def list_files(root: Path, project: Path) -> list[str]:
    """The regular files below `root` that no .gitignore names, as sorted relative paths."""
    commands = [(*_SCANNER, "files", str(project if root.is_relative_to(project) else root))]
    # Outside a repository, ripgrep cannot be told where to stop looking for .gitignore files.
    if any((folder / ".git").exists() for folder in (root, *root.parents)):
        commands = _ripgrep(*_RIPGREP_FILES) + commands
    names = await _records(commands, root, _NAME, MAX_FILES)
    if len(names) > MAX_FILES:
        raise ToolError(f"{root} holds more than {MAX_FILES:,} files. Give a narrower path.")
    return sorted(os.fsdecode(name) for (name,) in names)


async def search(root: Path, names: list[str], pattern: str, limit: int) -> list[Match]:
    """The matching lines in order. More than `limit` of them means that the search may have stopped early."""
    arguments = (pattern, *(f"./{name}" for name in names))  # A bare `-` would be the standard input.
    commands = [(*_SCANNER, "search", str(WIDTH), *arguments)]
    if not _READ_DIFFERENTLY.search(pattern):
        commands = _ripgrep(*_RIPGREP_SEARCH, "--", *arguments) + commands
    return [
        Match(os.fsdecode(name), int(line), text.decode(errors="replace"))
        for name, line, text in await _records(commands, root, _MATCH, limit)
    ]


def _ripgrep(*arguments: str) -> list[tuple[str, ...]]:
    program = shutil.which("rg")
    return [(str(Path(program).absolute()), "--no-config", "--null", *arguments)] if program else []


async def _records(
    commands: list[tuple[str, ...]], root: Path, record: re.Pattern[bytes], limit: int
) -> list[tuple[bytes, ...]]:
    """The output of the first command that succeeds. ripgrep refuses look-around and back-references, for one."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    for command in commands:
        records: list[tuple[bytes, ...]] = []
        rest = b""
        async with spawn(command, root, environment, stderr=subprocess.DEVNULL) as process:
            while len(records) <= limit and (data := await process.read()):
                rest, end = rest + data, 0
                while match := record.match(rest, end):
                    records.append(match.groups())
                    end = match.end()
                rest = rest[end:]
            if len(records) > limit or await process.wait() in _successes(command):
                return records
    raise ToolError(f"The search of {root} failed. Use a command instead.")


def _successes(command: tuple[str, ...]) -> tuple[int, ...]:
    """ripgrep exits with 1 when it finds nothing, and Python when it fails."""
    return (0,) if command[0] == sys.executable else (0, 1)
