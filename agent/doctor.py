"""The checks of the set-up that contact no server. `galley doctor` runs them, and so can an editor."""

import os
import shlex
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from ..providers.catalog.presets import PRESETS
from ..providers.errors import AuthError, ModelError
from ..providers.model import Model
from ..tools.lsp.servers import find_command, languages
from ..tools.programs import find_program
from ..tools.workspace import sandbox
from ..tools.workspace.shells import kind_of
from .base.errors import GalleyError, StoreError
from .config.endpoints import gateway_in_environment, variable
from .config.load import SessionConfig
from .config.models import Models
from .config.places import config_file, log_file
from .config.project import ProjectDecisions
from .config.settings import redact_text
from .diagnostics import logger
from .wiring import Wiring

CheckStatus = Literal["ok", "warning", "FAILED", "skipped", ""]  # The empty one marks a line of progress.

OPTIONAL_PROGRAMS = (
    ("git", "git", "/undo cannot take back what commands change"),
    ("ripgrep", "rg", "searches are slower"),
)


@dataclass
class Checkup:
    """One run of the checks. A caller can add checks of its own, with `checking` and `report`."""

    wiring: Wiring
    cwd: Path
    on_report: Callable[[CheckStatus, str, str], None]  # Receives each finding's status, subject and text.
    failed: bool = False
    _config: SessionConfig | None = None  # Set once `check_settings` has found it usable.

    def report(self, status: CheckStatus, subject: str, text: str) -> None:
        self.failed |= status == "FAILED"
        self.on_report(status, subject, self.wiring.secrets.hide(text))

    @contextmanager
    def checking(self, subject: str, on_error: CheckStatus = "FAILED") -> Generator[None]:
        """Report an error in the block as a finding, so that the remaining checks still run."""
        try:
            yield
        except (GalleyError, ModelError, OSError) as error:
            self.report(on_error, subject, str(error))
        except Exception:
            logger.exception("Please report this bug")
            self.report(on_error, subject, "This check could not finish, because of a bug in Galley.")

    def check_settings(self) -> tuple[SessionConfig | None, Model | None]:
        """Returns the config and the default model, each of which is None if it is not usable."""
        config = model = None
        with self.checking("config"):
            config = self._config = self._check_config()
        with self.checking("data"):
            self._check_data_folder()
        if config:
            with self.checking("keys"):
                model = self._check_keys(config)
        return config, model

    def check_machine(self) -> None:
        if problem := sandbox.problem():
            self.report("warning", "sandbox", f"{problem} Without it, auto mode asks before each command.")
        else:
            self.report("ok", "sandbox", "Commands can be confined. The self-test has passed.")
        for name, program, consequence in OPTIONAL_PROGRAMS:
            found = find_program(program, self.cwd)
            advice = f"It is not on PATH, so {consequence}. Install {name} with your package manager."
            self.report("ok" if found else "warning", name, found or advice)
        if self._config:
            with self.checking("shell"):
                self._check_shell(self._config)
            with self.checking("lsp", "warning"):
                self._check_language_servers(self._config)

    def _check_shell(self, config: SessionConfig) -> None:
        if kind_of(shell := config.shell(self.cwd)) == "bash":
            self.report("ok", "shell", shell)
            return
        cost = "Galley understands only bash, so no allow pattern applies, and each command outside the sandbox asks."
        package = "Git for Windows" if sys.platform == "win32" else "bash"
        cure = "Take `shell` out of the config" if config.settings.shell else f"Install {package}"
        self.report("warning", "shell", f"{shell}. {cost} {cure} to change that.")

    def _check_language_servers(self, config: SessionConfig) -> None:
        enabled, mistakes = languages(config.settings.lsp)
        for mistake in mistakes:
            self.report("warning", "lsp", mistake)
        for language in enabled:
            if command := find_command(language, self.cwd, os.get_exec_path()):
                self.report("ok", "lsp", f"{language.name}: {shlex.join(command)}")
            elif language.is_configured:
                names = " or ".join(it[0] for it in language.commands)
                self.report("warning", "lsp", f"{language.name}: {names} was not found. Install it, or give its path.")

    def _check_config(self) -> SessionConfig:
        config = SessionConfig.load(self.cwd, self.wiring.data, self.wiring.flags)
        config.rulebook((self.cwd,), ProjectDecisions(self.wiring.data, self.cwd).read())  # Raises for a bad rule.
        path = config_file()
        self.report("ok", "config", str(path) if path.exists() else f"{path} (absent, so defaults apply)")
        for warning in config.warnings:
            self.report("warning", "project", warning)
        for path in config.trusted:
            self.report("ok", "project", f"{path} is trusted.")
        return config

    def _check_data_folder(self) -> None:
        data = self.wiring.data
        try:
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=data).close()
        except OSError as error:
            advice = "Make it a folder that you can write to, or set GALLEY_HOME to one."
            raise StoreError(f"Sessions cannot be saved in {data}: {error.strerror}. {advice}") from error
        self.report("ok", "data", f"{data} (the log is {log_file()})")

    def _check_keys(self, config: SessionConfig) -> Model:
        models = Models(config.settings, self.wiring.secrets, self.wiring.keys)
        model = _require_key(models.resolve(None))
        sources = ", ".join(f"{name} from {source}" for name, source in models.key_sources().items())
        self.report("ok", "keys", sources or f"{model.id} needs none.")
        self._check_gateways(models, config)
        for warning in models.lists.warnings():
            self.report("warning", "models", warning)
        for name in config.settings.fallback:
            models.describe(name)  # A wrong name is a failure and not a warning, because no session would open.
            with self.checking("fallback", "warning"):
                _require_key(models.resolve(name))
        return model

    def _check_gateways(self, models: Models, config: SessionConfig) -> None:
        """Say what a variable such as ANTHROPIC_BASE_URL does, since it may have been set for another program."""
        for name in models.key_sources():
            preset = PRESETS.get(name)
            if not (preset and (url := variable(preset.url_variable))):
                continue
            if gateway_in_environment(preset, config.settings.providers.get(name)):
                shown = redact_text(url, self.wiring.secrets)
                self.report("ok", "gateway", f"{name} is reached at {shown}, as ${preset.url_variable} says.")
            else:
                rule = f"It applies only to the key in ${preset.key_variable}, and only if the config has no base_url."
                self.report("warning", "gateway", f"${preset.url_variable} is not used for {name}. {rule}")


def _require_key(model: Model) -> Model:
    endpoint = model.endpoint
    if endpoint.needs_key and not endpoint.api_key:
        raise AuthError(f"{model.id} needs a key. Run `galley login {endpoint.name}`, or set {endpoint.api_key_env}.")
    return model
