"""Transcribes on this machine, with whisper.cpp in a child process.

In a thread, a damaged model would crash Galley, and the libraries' output would reach Galley's own streams.
"""

import asyncio
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from weakref import WeakKeyDictionary

from ..errors import ModelError
from . import MAX_MINUTES, Recording, RecordingError

SCRIPT = Path(__file__).with_name("whisper_process.py")
ANSWER = "answer: "  # starts the line of the script's output that holds its result
MAX_QUOTED = 300  # characters of the output of a process that has crashed

# Each process holds a whole model in memory and uses several cores, so they run one after the other.
_locks = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()


class SettingError(ModelError):
    """The file is not a model for whisper.cpp, or Whisper does not know the language."""


async def transcribe(file: Path, recording: Recording, language: str | None, environment: Mapping[str, str]) -> str:
    arguments = (str(file), language or "auto", str(len(recording.data)), str(MAX_MINUTES))
    async with _locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        status, lines = await _run_script(arguments, recording.data, environment)
    match next((json.loads(line.removeprefix(ANSWER)) for line in lines if line.startswith(ANSWER)), None):
        case {"text": str(text)}:
            return text
        case {"bad_recording": str(problem)}:
            raise RecordingError(problem)
        case {"bad_setting": str(problem)}:
            raise SettingError(problem)
        case _:
            raise ModelError(
                f"whisper.cpp ended with status {status}. Its last output: {' '.join(lines[-2:])[-MAX_QUOTED:]}\n"
                f"Check that {file} is a whole ggml file of Whisper, and that it fits in memory."
            )


async def _run_script(arguments: tuple[str, ...], data: bytes, environment: Mapping[str, str]) -> tuple[int, list[str]]:
    """The exit status and the lines of output. A cancel kills the process."""
    command = (sys.executable, "-P", SCRIPT, *arguments)
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, env=environment, start_new_session=True
    )
    assert process.stdin and process.stdout
    try:
        process.stdin.write(data)  # The pipe stays open, since the script takes its end for the end of Galley.
        output = await process.stdout.read()
        return await process.wait(), output.decode(errors="replace").splitlines()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.wait()
