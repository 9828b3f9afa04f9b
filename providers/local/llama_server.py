"""Starts one process of llama.cpp's `llama-server`, reads its address and progress from its output, and stops it."""

import os
import re
import secrets
import shlex
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...system.search_path import programs_named
from ..errors import ModelError
from ..model import Model

if sys.platform == "win32":
    from ...system.job_object import CREATION_FLAGS, JobObject

MAX_LINE_LENGTH = 300
QUOTED_LINES = 4  # how many lines of the server's output an error quotes
PROGRESS_STEP = 20  # percent
HELP_TIMEOUT = 30  # seconds; the program looks for GPUs before it prints its help

# The server inherits only these environment variables, since any other might hold a provider's key.
_INHERITED = re.compile(
    r"PATH|HOME|USERPROFILE|LOCALAPPDATA|SYSTEMROOT|TMPDIR|TE?MP|XDG_CACHE_HOME|SSL_CERT_(FILE|DIR)|(DY)?LD_LIBRARY_PATH"
    r"|(HTTPS?|NO)_PROXY|(MODEL|HF)_ENDPOINT|HF_(HOME|HUB_CACHE)|LLAMA_(CACHE|OFFLINE)"
    r"|(LLAMA_ARG|GGML|CUDA|HIP|HSA|ROCR|VK|ONEAPI|OMP|MKL)_(?!.*(KEY|SECRET)).*",
    re.IGNORECASE,
)
_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?")
_LISTENING = re.compile(r"listening on (http://127\.0\.0\.1:\d+)")
_DOWNLOADING = re.compile(r"(?>.*?Downloading (\S+)).*? (\d+)%")
_ESCAPES_AND_TIMESTAMPS = re.compile(r"\x1b\[[\d;]*[A-Za-z]|(?<!\d)\d+\.\d\d\.\d{3}\.\d{3}|[\x00-\x1f\x7f]")
_TEMPLATES = re.compile(r"list of built-in templates:\s*((?:[\w.-]{1,100},\s+)*[\w.-]{1,100})")
_ERROR = re.compile(r"error|fail|abort|assert", re.IGNORECASE)
# A shell wrapper that kills the server's process group when its standard input closes. That input is a pipe from
# Galley, so the server ends even if Galley is killed.
_KILL_WITH_PARENT = 'exec 3<&0; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class LlamaServer:
    def __init__(self, model: Model) -> None:
        self.key = secrets.token_hex(24)
        self.url: str | None = None  # set once the model is loaded
        self.progress: list[str] = []  # status lines for the user; the reader thread only appends to it
        self._name = model.name
        self._last_lines: deque[str] = deque(maxlen=20)
        command = _command(model)
        environment = _environment()
        self.may_download = "--hf-repo" in command
        if self.may_download and "HF_TOKEN" in os.environ:
            environment["HF_TOKEN"] = os.environ["HF_TOKEN"]
        self._process, output = _spawn(command, environment | {"LLAMA_API_KEY": self.key})
        self._job = _end_with_galley(self._process)
        self._reader = threading.Thread(target=self._read_output, args=(output,), daemon=True)
        self._reader.start()

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    def exit_report(self) -> str:
        output = list(self._last_lines)
        lines = ([line for line in output if _ERROR.search(line)] or output)[-QUOTED_LINES:]
        return "\n".join([f"llama-server ended with status {self._process.returncode}. Its last output:", *lines, ""])

    def stop(self) -> None:
        self._process.kill()  # A kill is safe: it has nothing to save, and an interrupted download resumes.

    def wait(self, seconds: float) -> None:
        self._reader.join(seconds)

    def _read_output(self, output: int) -> None:
        # When the process ends, reading its pseudo-terminal raises OSError, where a pipe would give end-of-file.
        with self._process, suppress(OSError), os.fdopen(output, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self._read_line(" ".join(_ESCAPES_AND_TIMESTAMPS.sub(" ", line).replace(self.key, "[key]").split()))

    def _read_line(self, line: str) -> None:
        if self.url is None:
            if download := _DOWNLOADING.match(line):
                self._report(f"Downloading {download[1]}: {int(download[2]) // PROGRESS_STEP * PROGRESS_STEP}%")
                line = line[download.end() :].strip()  # An error may follow the progress bar on the same line.
            if listening := _LISTENING.search(line):
                self.url = listening[1]
            elif "loading model" in line and not _ERROR.search(line):
                self._report(f"Loading {Path(self._name).name}.")
        if line:
            self._last_lines.append(line[:MAX_LINE_LENGTH])

    def _report(self, text: str) -> None:
        if text not in self.progress:
            self.progress.append(text)


def manual_command(file: str, name: str) -> str:
    """The command line with which a user can serve the file at the address of the provider `llamacpp`."""
    words = ["llama-server", "--model", file, "--alias", name, "--port", "8080", "--jinja"]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def built_in_templates() -> list[str]:
    """The names that `--chat-template` takes. The program gives them only in its help."""
    command = [_program("The list of chat templates"), "--help"]
    try:
        done = subprocess.run(command, input=b"", capture_output=True, env=_environment(), timeout=HELP_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ModelError(f"Cannot run llama-server: {error}. Install llama.cpp again.") from None
    if not (names := _TEMPLATES.search(done.stdout.decode(errors="replace"))):
        raise ModelError("`llama-server --help` lists no chat templates. Check that it runs, or update llama.cpp.")
    return names[1].replace(",", " ").split()


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}


def _program(needed_by: str) -> str:
    if not (program := next(programs_named("llama-server"), None)):
        raise ModelError(
            f"{needed_by} needs llama-server, which is not on PATH. Install llama.cpp, with `brew install llama.cpp`, "
            "`conda install -c conda-forge llama.cpp` or `winget install llama.cpp`, and try again."
        )
    return program


def _command(model: Model) -> list[str]:
    program = _program(model.id)
    window = ["--ctx-size", str(model.context_window)] if model.context_window else []
    address = ["--host", "127.0.0.1", "--port", "0"]  # The server picks a free port, and prints it.
    return [program, *_model_arguments(str(model.file or model.name)), *window, *address, "--jinja", "--no-webui"]


def _model_arguments(name: str) -> list[str]:
    file = os.path.abspath(os.path.expanduser(name))  # noqa: PTH100 (Path.expanduser raises for an unknown user)
    if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return ["--model", file]
    if _REPOSITORY.fullmatch(name) and not name.lower().endswith(".gguf"):
        return ["--hf-repo", name]
    raise ModelError(
        f"There is no file {file}. Name a GGUF file, as in local/~/models/coder.gguf, "
        "or a Hugging Face repository, as in local/ggml-org/gpt-oss-20b-GGUF."
    )


def _spawn(command: list[str], environment: dict[str, str]) -> tuple[subprocess.Popen[bytes], int]:
    options: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        reader, writer = os.pipe()
        options = {"creationflags": CREATION_FLAGS}
    else:
        reader, writer = os.openpty()  # The server shows a download's progress only on a terminal.
        command = ["/bin/sh", "-c", _KILL_WITH_PARENT, "sh", *command]
    try:
        process = subprocess.Popen[bytes](
            command, stdin=subprocess.PIPE, stdout=writer, stderr=writer, env=environment, **options
        )
    except OSError as error:
        os.close(reader)
        raise ModelError(f"Cannot start llama-server: {error}. Install llama.cpp again.") from None
    finally:
        os.close(writer)
    return process, reader


def _end_with_galley(process: subprocess.Popen[bytes]) -> object:
    """On Windows the server runs for as long as the returned object exists. Elsewhere its wrapper sees to that."""
    if sys.platform != "win32":
        return None
    try:
        return JobObject(process.pid)
    except OSError as error:
        process.kill()
        raise ModelError(f"Cannot start llama-server: {error}") from None
