"""Checks of the set-up that ask no server, and what to do about each finding."""

import shutil
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from ..providers.errors import AuthError, ModelError
from ..providers.model import Model
from ..tools.workspace import sandbox
from .base.errors import GalleyError, StoreError
from .config.load import SessionConfig
from .config.models import Models
from .config.places import config_file, log_file
from .config.project import FOLDER, ProjectDecisions
from .diagnostics import logger
from .wiring import Wiring

Verdict = Literal["ok", "warning", "FAILED", "skipped", ""]

PROGRAMS = (
    ("git", "git", "/undo cannot take back what commands change"),
    ("ripgrep", "rg", "searches are slower"),
)


class Checkup:
    def __init__(self, wiring: Wiring, cwd: Path, report: Callable[[Verdict, str, str], None]) -> None:
        self._wiring, self._cwd, self._report = wiring, cwd, report
        self.failed = False

    def check_settings(self) -> tuple[SessionConfig | None, Model | None]:
        setup = model = None
        with self._checking("config"):
            setup = self._config()
        with self._checking("data"):
            self._data()
        if setup:
            with self._checking("keys"):
                model = self._keys(setup)
        return setup, model

    def check_machine(self) -> None:
        if problem := sandbox.problem():
            self._say("warning", "sandbox", f"{problem} Without it, auto mode asks before each command.")
        else:
            self._say("ok", "sandbox", "Commands can be confined.")
        for name, program, loss in PROGRAMS:
            found = shutil.which(program)
            advice = f"It is not on PATH, so {loss}. Install {name} with your package manager."
            self._say("ok" if found else "warning", name, found or advice)

    def _config(self) -> SessionConfig:
        setup = SessionConfig.load(self._cwd, self._wiring.data, self._wiring.flags)
        setup.rulebook((self._cwd,), ProjectDecisions(self._wiring.data, self._cwd).read())
        self._say("ok", "config", f"{config_file()}{'' if config_file().exists() else ' (absent, so defaults apply)'}")
        for warning in setup.warnings:
            self._say("warning", "project", warning)
        if setup.project.files:
            self._say("ok", "project", f"{setup.project.root / FOLDER} is trusted.")
        return setup

    def _data(self) -> None:
        data = self._wiring.data
        try:
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=data).close()
        except OSError as error:
            advice = "Make it a folder that you can write to, or set GALLEY_HOME to one."
            raise StoreError(f"Sessions cannot be saved in {data}: {error.strerror}. {advice}") from error
        self._say("ok", "data", f"{data} (the log is {log_file()})")

    def _keys(self, setup: SessionConfig) -> Model:
        models = Models(setup.settings, self._wiring.secrets, self._wiring.keys)
        model = _with_key(models.resolve(None))
        sources = ", ".join(f"{name} from {source}" for name, source in models.key_sources().items())
        self._say("ok", "keys", sources or f"{model.id} needs none.")
        for name in setup.settings.fallback:
            models.describe(name)  # No session opens if this fails.
            with self._checking("fallback", "warning"):
                _with_key(models.resolve(name))
        return model

    @contextmanager
    def _checking(self, subject: str, verdict: Verdict = "FAILED") -> Generator[None]:
        """One check's failure does not keep the others from running."""
        try:
            yield
        except (GalleyError, ModelError, OSError) as error:
            self._say(verdict, subject, str(error))
        except Exception:
            logger.exception("Please report this bug")
            self._say(verdict, subject, "The check met a bug in Galley.")

    def _say(self, verdict: Verdict, subject: str, text: str) -> None:
        self.failed |= verdict == "FAILED"
        self._report(verdict, subject, self._wiring.secrets.hide(text))


def _with_key(model: Model) -> Model:
    endpoint = model.endpoint
    if endpoint.needs_key and not endpoint.api_key:
        raise AuthError(f"{model.id} needs a key. Run `galley login {endpoint.name}`, or set {endpoint.api_key_env}.")
    return model
