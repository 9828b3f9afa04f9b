"""One run of llama.cpp's `llama-server`: how it is started, what it says, and how it ends."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from ..errors import ModelError
from ..model import Model

MAX_LINE = 300
LAST_LINES = 4
PROGRESS_STEP = 20  # percent

# Named one by one, since the configuration can make any other variable a provider's key.
_INHERITED = re.compile(
    r"PATH|HOME|USERPROFILE|LOCALAPPDATA|SYSTEMROOT|TMPDIR|TE?MP|XDG_CACHE_HOME|SSL_CERT_(FILE|DIR)|(DY)?LD_LIBRARY_PATH"
    r"|(HTTPS?|NO)_PROXY|(MODEL|HF)_ENDPOINT|HF_(HOME|HUB_CACHE)|LLAMA_(CACHE|OFFLINE)"
    r"|(LLAMA_ARG|GGML|CUDA|HIP|HSA|ROCR|VK|ONEAPI|OMP|MKL)_(?!.*(KEY|SECRET)).*",
    re.IGNORECASE,
)
_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?")
_LISTENING = re.compile(r"listening on (http://127\.0\.0\.1:\d+)")
_DOWNLOADING = re.compile(r"Downloading (\S+).*? (\d+)%")
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\d+\.\d\d\.\d{3}\.\d{3}|[\x00-\x1f\x7f]")
_TROUBLE = re.compile(r"error|fail|abort|assert", re.IGNORECASE)
# However Galley ends, the pipe on the server's input closes, and this shell then ends the server's whole group.
_TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class LlamaServer:
    def __init__(self, model: Model) -> None:
        self.key = secrets.token_hex(24)
        self.url: str | None = None  # set once the model is loaded
        self.progress: list[str] = []  # lines for the user, only ever added to
        self._name = model.name
        self._said: deque[str] = deque(maxlen=20)
        command = _command(model)
        environment = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        if "--hf-repo" in command and "HF_TOKEN" in os.environ:
            environment["HF_TOKEN"] = os.environ["HF_TOKEN"]
        self._process, output = _start(command, environment | {"LLAMA_API_KEY": self.key})
        self._listener = threading.Thread(target=self._listen, args=(output,), daemon=True)
        self._listener.start()

    @property
    def running(self) -> bool:
        return self._listener.is_alive()

    def last_words(self) -> str:
        said = list(self._said)
        lines = ([line for line in said if _TROUBLE.search(line)] or said)[-LAST_LINES:]
        return "\n".join([f"llama-server ended with status {self._process.returncode}. Its last words:", *lines, ""])

    def stop(self) -> None:
        self._process.kill()  # It has nothing to save, and a download goes on from where it was.

    def wait(self, seconds: float) -> None:
        self._listener.join(seconds)

    def _listen(self, output: int) -> None:
        # A terminal ends with an error where a pipe would just end.
        with self._process, suppress(OSError), os.fdopen(output, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self._hear(" ".join(_DECORATION.sub(" ", line).replace(self.key, "[key]").split()))

    def _hear(self, line: str) -> None:
        if self.url is None:
            if download := _DOWNLOADING.search(line):
                self._tell(f"Downloading {download[1]}: {int(download[2]) // PROGRESS_STEP * PROGRESS_STEP}%")
                line = line[download.end() :].strip()  # The bar has no line end, so an error may follow it.
            if listening := _LISTENING.search(line):
                self.url = listening[1]
            elif "loading model" in line and not _TROUBLE.search(line):
                self._tell(f"Loading {Path(self._name).name}.")
        if line:
            self._said.append(line[:MAX_LINE])

    def _tell(self, text: str) -> None:
        if text not in self.progress:
            self.progress.append(text)


def _command(model: Model) -> list[str]:
    program = shutil.which("llama-server")
    if not program:
        raise ModelError(
            f"{model.id} needs llama-server, which is not on PATH. Install llama.cpp, with `brew install llama.cpp`, "
            "`conda install -c conda-forge llama.cpp` or `winget install llama.cpp`, and try again."
        )
    window = ["--ctx-size", str(model.context_window)] if model.context_window else []
    return [program, *_source(model.name), *window, "--host", "127.0.0.1", "--port", "0", "--jinja", "--no-webui"]


def _source(name: str) -> list[str]:
    file = os.path.abspath(os.path.expanduser(name))  # noqa: PTH100 (a Path raises for an unknown user)
    if os.path.isfile(file):  # noqa: PTH113 (and for a name that is too long)
        return ["--model", file]
    if _REPOSITORY.fullmatch(name) and not name.lower().endswith(".gguf"):
        return ["--hf-repo", name]
    raise ModelError(
        f"There is no file {file}. Name a GGUF file, as in local/~/models/coder.gguf, "
        "or a Hugging Face repository, as in local/ggml-org/gpt-oss-20b-GGUF."
    )


def _start(command: list[str], environment: dict[str, str]) -> tuple[subprocess.Popen[bytes], int]:
    if sys.platform == "win32":
        ours, theirs = os.pipe()
    else:
        ours, theirs = os.openpty()  # It shows a download's progress only on a terminal.
        command = ["/bin/sh", "-c", _TETHER, "sh", *command]
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=theirs, stderr=theirs, env=environment, start_new_session=True
        )
    except OSError as error:
        os.close(ours)
        raise ModelError(f"Cannot start llama-server: {error}. Install llama.cpp again.") from None
    finally:
        os.close(theirs)
    return process, ours
