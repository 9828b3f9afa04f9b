"""The one place where the concrete classes are put together."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..providers.errors import ModelError
from ..providers.pool import ProviderPool
from ..providers.registry import open_provider
from ..tools.secrets import Secrets
from ..tools.workspace.local import LocalWorkspace
from .config.credentials import Keys
from .config.load import Layer
from .config.memory import ProjectMemory
from .config.models import Models
from .config.places import data_folder, own_paths
from .config.project import Project
from .config.settings import Sandbox, Settings
from .config.setup import Setup
from .diagnostics import keep_out_of_log
from .errors import GalleyError
from .hooks.steering import Steering
from .log.entries import Choice
from .log.files import FileStore
from .log.log import Log
from .parts import standard_parts
from .permissions.policy import Policy
from .permissions.rulebook import Rulebook
from .sessions.manager import SessionManager
from .sessions.opening import Opening
from .sessions.shelf import Shelf
from .turn import Kit, Part


@dataclass
class Wiring:
    flags: Layer = field(default_factory=Layer)
    settings: Settings | None = None  # instead of the flags and all the user's configuration
    data: Path = field(default_factory=data_folder)
    pool: ProviderPool = field(default_factory=lambda: ProviderPool(open_provider))
    more_parts: Sequence[Part] = ()
    secrets: Secrets = field(default_factory=Secrets)
    keys: Keys = field(default_factory=Keys)

    def __post_init__(self) -> None:
        keep_out_of_log(self.secrets)

    def shelf(self) -> Shelf:
        return Shelf(FileStore(self.data / "sessions", self.secrets.hide))

    def manager(self) -> SessionManager:
        return SessionManager(self.shelf(), self._equip, self.pool)

    def _equip(self, log: Log, opening: Opening) -> Kit:
        cwd, *_ = roots = opening.roots()
        # Read for each session, so that a mended file needs no restart, and never again, so that rules stay put.
        setup = Setup(self.settings, Project(cwd)) if self.settings else Setup.load(cwd, self.data, self.flags)
        models = Models(setup.settings, self.secrets, self.keys)
        for model in filter(None, [models.default(), *setup.settings.fallback]):
            models.describe(model)  # A mistake must not wait for the day that the model is needed.
        memory = ProjectMemory(self.data, cwd)
        rules = setup.rulebook(roots, memory.recall())

        if not log.records:
            log.append(Choice(setup.settings.mode, models.default(), setup.settings.thought_level))
        opening.record_in(log)
        with suppress(GalleyError, ModelError):  # A session opens even if its provider or its key has gone.
            self.pool.warm(models.resolve(log.history.model))
        workspace = LocalWorkspace(self.secrets)
        policy = self._policy(rules, setup.settings.sandbox, log.journal.scratch, workspace.shell)
        kit = Kit(cwd, self.data, setup, log, models, self.pool, workspace, policy, memory, self.secrets)
        kit.resources.callback(log.close)
        kit.resources.push_async_callback(workspace.close)
        kit.add(*standard_parts(kit, opening), *self.more_parts, Steering())
        return kit

    def _policy(self, rules: Rulebook, sandbox: Sandbox, scratch: Path, shell: str) -> Policy:
        writable = tuple((rules.roots[0] / os.path.expanduser(path)).resolve() for path in sandbox.writable)
        return Policy(
            rules, own_paths(self.data, rules.roots), scratch, Path(shell).stem == "bash", writable, sandbox.network
        )
