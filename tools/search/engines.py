"""Lists and searches files in a child process: ripgrep if it is installed and able to, and otherwise scanner.py."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ..base import ToolError
from ..programs import find_program, plain_environment, python_script
from ..work_tree import repository_top
from ..workspace.process import spawn

MAX_FILES = 500_000
MAX_LINE_WIDTH = 2000  # The child cuts longer lines. The scanner counts characters, and ripgrep bytes.

_SCANNER = python_script(Path(__file__).with_name("scanner.py"))
_RIPGREP_FILES = (
    *("--files", "--hidden", "--glob=!.git", "--path-separator=/"),
    *("--no-ignore-dot", "--no-ignore-global", "--no-ignore-exclude"),
)
_RIPGREP_SEARCH = ("--threads=1", "--text", "--crlf", "--with-filename")  # One thread keeps the files' order.
_RIPGREP_LINES = (
    *("--line-number", "--column", "--byte-offset", "--no-context-separator"),
    *(f"--max-columns={MAX_LINE_WIDTH}", "--max-columns-preview"),
)

# Syntax that ripgrep accepts, but with another meaning than Python's.
_INCOMPATIBLE_SYNTAX = re.compile(r"\\[<>A]|\[[^]]*(\[|&&|--|~~)|[*+?}]\+")
_NAME_RECORD = re.compile(rb"([^\0]*)\0")
_LINE_RECORD = re.compile(rb"\./([^\0]*)\0(\d+)(?::(\d+):|-)(\d+)[:-](.*?)\r?\n")
_COUNT_RECORD = re.compile(rb"\./([^\0]*)\0(\d+)\r?\n")


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    number: int
    text: str  # It may be cut at MAX_LINE_WIDTH.
    start: int  # the offset of the line in the file, in bytes
    match: int | None  # the offset of the match in the line, in bytes. None for a line that is only context.


async def list_files(root: Path, project: Path, with_ignored: bool) -> list[str]:
    """Return the relative paths of the regular files below `root`, by default those that no .gitignore excludes."""
    commands = [(*_SCANNER, "files", "" if with_ignored else str(project if root.is_relative_to(project) else root))]
    if with_ignored:
        commands = _ripgrep(project, *_RIPGREP_FILES, "--no-ignore") + commands
    # Outside a repository, ripgrep cannot be told where to stop looking for .gitignore files.
    elif repository_top(root):
        commands = _ripgrep(project, *_RIPGREP_FILES) + commands
    names = await _read_records(commands, root, _NAME_RECORD, MAX_FILES)
    if len(names) > MAX_FILES:
        raise ToolError(f"{root} holds more than {MAX_FILES:,} files. Give a narrower path.")
    return [os.fsdecode(name) for (name,) in names]


async def search(root: Path, project: Path, names: list[str], pattern: str, context: int, limit: int) -> list[Line]:
    """Return the matching lines and their context, in order. Past `limit` lines, the search may stop early."""
    options = (*_RIPGREP_LINES, f"--context={context}")
    commands = _commands(project, options, ("search", str(MAX_LINE_WIDTH), str(context)), pattern, names)
    return [
        Line(os.fsdecode(name), int(number), text.decode(errors="replace"), int(start), int(at) - 1 if at else None)
        for name, number, at, start, text in await _read_records(commands, root, _LINE_RECORD, limit)
    ]


async def count(root: Path, project: Path, names: list[str], pattern: str, limit: int) -> list[tuple[str, int]]:
    """Return each file that has a match, with the number of its lines that do."""
    commands = _commands(project, ("--count",), ("count",), pattern, names)
    return [(os.fsdecode(name), int(it)) for name, it in await _read_records(commands, root, _COUNT_RECORD, limit)]


def _commands(
    project: Path, for_ripgrep: tuple[str, ...], for_scanner: tuple[str, ...], pattern: str, names: list[str]
) -> list[tuple[str, ...]]:
    arguments = (pattern, *(f"./{name}" for name in names))  # Without ./, a file named - would mean stdin.
    is_compatible = not _INCOMPATIBLE_SYNTAX.search(pattern)
    ripgrep = _ripgrep(project, *_RIPGREP_SEARCH, *for_ripgrep, "--", *arguments) if is_compatible else []
    return [*ripgrep, (*_SCANNER, *for_scanner, *arguments)]


def _ripgrep(project: Path, *arguments: str) -> list[tuple[str, ...]]:
    """A list with the one ripgrep command line, or an empty list if ripgrep is not installed."""
    program = find_program("rg", project)
    return [(program, "--no-config", "--null", *arguments)] if program else []


async def _read_records(
    commands: list[tuple[str, ...]], root: Path, record: re.Pattern[bytes], limit: int
) -> list[tuple[bytes, ...]]:
    """Parse the output of the first command that succeeds. ripgrep fails on look-around and back-references."""
    environment = plain_environment()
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
            if len(records) > limit or await process.wait() in _success_codes(command):
                return records
    raise ToolError(f"The search of {root} failed. Use a command instead.")


def _success_codes(command: tuple[str, ...]) -> tuple[int, ...]:
    """Exit code 1 means "no matches" from ripgrep, but an uncaught exception from the scanner."""
    return (0,) if command[0] == sys.executable else (0, 1)
