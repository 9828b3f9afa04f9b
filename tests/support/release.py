"""The released Galley, installed from this repository's history, beside the current one.

Both are driven only as a user's program would drive them, so nothing here imports Galley.
"""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from .editor import Editor
from .outside import ROOT, missing, program

COMMIT = "7bd2507"
PROBE = Path(__file__).with_name("release_probe.py")


@dataclass(frozen=True)
class Installation:
    """A copy of Galley in a Python environment. It runs with none of the user's own settings or keys."""

    source: Path
    bin: Path
    variables: dict = field(default_factory=dict)

    def using(self, home, **variables):
        """The same copy, with `home` as its config and data folder, and with more environment variables."""
        return replace(self, variables=self.variables | {"GALLEY_HOME": str(home)} | variables)

    @property
    def environment(self):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GALLEY_", "PYTHONPATH")) and not name.endswith("_API_KEY")
        }
        own = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        return inherited | own | self.variables

    def execute(self, *command, input="", cwd=None):
        """The stdout of a command, which must succeed. This copy's `galley` and `python` are first on its PATH."""
        options = {"input": input, "cwd": cwd, "env": self.environment, "start_new_session": True}
        done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
        assert done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def galley(self, *arguments, **options):
        return self.execute(self.bin / "galley", *arguments, **options)

    def python(self, *arguments, **options):
        return self.execute(self.bin / "python", "-P", *arguments, **options)

    def describe(self, subject):
        """What the function `subject` of release_probe.py finds in this copy."""
        return json.loads(self.python(PROBE, subject))

    @asynccontextmanager
    async def editor(self, project, **capabilities):
        """An initialized client of `galley acp`. The reply to `initialize` is its `greeting`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": 1 << 24}
        process = await asyncio.create_subprocess_exec(self.bin / "galley", "acp", env=self.environment, **pipes)
        editor = Editor(process.stdout, process.stdin, project)
        try:
            editor.greeting = await editor.initialize(**capabilities)
            yield editor
            await editor.end_input()
            await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


CURRENT = Installation(ROOT, Path(sys.executable).parent)


def install_release(folder):
    """Install the release in `folder` with its own locked dependencies, unless another test process already has."""
    git, uv, tar = program("git"), program("uv"), program("tar")
    if subprocess.run([git, "cat-file", "-e", f"{COMMIT}^{{commit}}"], cwd=ROOT, capture_output=True).returncode:
        missing(f"needs the released commit {COMMIT} in the git history; in a shallow clone, git fetch --unshallow")
    source, venv, finished = folder / "source", folder / "venv", folder / "installed"
    source.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not finished.exists():
            archive = subprocess.check_output([git, "archive", COMMIT], cwd=ROOT)
            subprocess.run([tar, "-x"], input=archive, cwd=source, check=True)
            # Compiling every dependency is slow, so the release caches the bytecode of what it imports instead.
            flags = ["--frozen", "--no-dev", "--no-editable", "--no-compile-bytecode", "--python", sys.executable]
            place = {"UV_PROJECT_ENVIRONMENT": str(venv), "VIRTUAL_ENV": str(venv)}
            subprocess.run([uv, "sync", "--quiet", *flags], cwd=source, env=os.environ | place, check=True)
            finished.touch()
    return Installation(source, venv / "bin", {"PYTHONDONTWRITEBYTECODE": ""})


def differences(released, current, path="the value"):
    """Each place where the JSON value `current` lacks or changes something of `released`. It may have more keys."""
    if isinstance(released, dict) and isinstance(current, dict):
        lost = [f"{path}.{key} is gone" for key in released if key not in current]
        pairs = [(released[key], current[key], f"{path}.{key}") for key in released if key in current]
        return lost + [found for pair in pairs for found in differences(*pair)]
    if isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        pairs = enumerate(zip(released, current, strict=True))
        return [found for index, pair in pairs for found in differences(*pair, f"{path}[{index}]")]
    return [] if released == current else [f"{path} was {released!r}, and is now {current!r}"]


def shape(*values):
    """The fields and types that occur in JSON values, as nested keys, without their contents but for booleans."""
    objects = [value for value in values if isinstance(value, dict)]
    items = [item for value in values if isinstance(value, list) for item in value]
    fields = {key: shape(*(other[key] for other in objects if key in other)) for value in objects for key in value}
    return {f"<{_type_of(value)}>": True for value in values} | fields | ({"[]": shape(*items)} if items else {})


def _type_of(value):
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return "number" if isinstance(value, int | float) else type(value).__name__
