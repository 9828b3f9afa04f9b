"""Runs git, with none of the GIT_ variables that Galley was started with."""

import asyncio
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....tools.programs import NO_WINDOW, find_program
from ....tools.secrets import Secrets
from .storage import CheckpointError


class GitError(CheckpointError):
    """Git ran, and failed."""


@dataclass(frozen=True)
class Git:
    cwd: Path
    secrets: Secrets
    settings: Mapping[str, str]
    variables: Mapping[str, str] = field(default_factory=dict[str, str])

    async def __call__(self, *arguments: str, stdin: bytes = b"", may_find_nothing: bool = False) -> bytes:
        """Returns what it printed. `may_find_nothing` is for the commands that then exit with 1."""
        return (await self.with_warnings(*arguments, stdin=stdin, may_find_nothing=may_find_nothing))[0]

    async def line(self, *arguments: str, may_find_nothing: bool = False) -> str:
        return os.fsdecode(await self(*arguments, may_find_nothing=may_find_nothing)).removesuffix("\n")

    async def with_warnings(
        self, *arguments: str, stdin: bytes = b"", may_find_nothing: bool = False
    ) -> tuple[bytes, str]:
        process = await self.start(*arguments, stderr=asyncio.subprocess.PIPE)
        try:
            output, errors = await process.communicate(stdin)
        except asyncio.CancelledError:
            await stop(process)
            raise
        if process.returncode and not (may_find_nothing and process.returncode == 1):
            raise GitError(f"git {arguments[0]} failed: {errors.decode(errors='replace').strip()[-300:]}")
        return output, os.fsdecode(errors)

    async def start(self, *arguments: str, stderr: int = asyncio.subprocess.DEVNULL) -> asyncio.subprocess.Process:
        if not (program := find_program("git", self.cwd)):
            raise CheckpointError("git is not installed")
        environment = {name: value for name, value in self.secrets.environment().items() if name[:4] != "GIT_"}
        environment |= {"LC_ALL": "C", **self.variables}  # Its warnings are read, so they must not be translated.
        options = [word for name, value in self.settings.items() for word in ("-c", f"{name}={value}")]
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(
            program,
            *options,
            *arguments,
            cwd=self.cwd,
            env=environment,
            stdin=pipe,
            stdout=pipe,
            stderr=stderr,
            creationflags=NO_WINDOW,
        )


async def merged(git: Git, scratch: Path, present: bytes, base: bytes, other: bytes) -> bytes | None:
    """`present` with the changes from `base` to `other`. None if they conflict, or are not text."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder, suppress(GitError):
        paths = [Path(folder, name) for name in ("present", "base", "other")]
        for path, data in zip(paths, (present, base, other), strict=True):
            path.write_bytes(data)
        return await git("merge-file", "--stdout", *map(str, paths))
    return None


async def stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    if process.stdin:  # The git.exe on PATH only starts the real one, which outlives it and may be waiting for input.
        process.stdin.close()
    await process.communicate()


def split(output: bytes) -> list[str]:
    """The fields that git prints with the option -z."""
    return os.fsdecode(output).split("\0")[:-1]


def join(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))
