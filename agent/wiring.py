"""The one place where the concrete classes are put together, and where features are listed."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from ..providers.errors import ModelError
from ..providers.http import name_socks_versions
from ..providers.pool import ProviderPool
from ..providers.registry import open_provider
from ..tools.secrets import Secrets
from ..tools.spelling import real_path
from ..tools.workspace.local import LocalWorkspace
from ..tools.workspace.login_path import LoginPath
from ..tools.workspace.shells import kind_of
from ..tools.workspace.unfinished import UnfinishedWrites
from .base.errors import GalleyError
from .config.credentials import Keys
from .config.load import Layer, SessionConfig, load_settings
from .config.models import Models
from .config.places import data_folder, galley_paths
from .config.project import Project, ProjectDecisions
from .config.settings import Sandbox, Settings
from .core.context import Feature, SessionContext
from .core.gate import AccessRules
from .core.model import ModelAccess
from .core.options import SessionOptions
from .core.parts import Part, Parts
from .core.recipe_source import RecipeSource
from .core.user import Dialogs, Nobody
from .diagnostics import keep_out_of_log
from .log.entries import Choice
from .log.log import Log
from .permissions.policy import Policy
from .permissions.rules import Rulebook
from .sessions.backend import Backend
from .sessions.front_ends import FrontEnds
from .sessions.manager import SessionManager
from .sessions.prompts import FirstPrompt, PromptKeeper
from .sessions.recorder import recover
from .sessions.session import Session
from .sessions.stored import StoredSessions
from .sessions.worktree_rules import with_rules_of_original

FEATURES = (
    "toolset",
    "edit_format",
    "habits",
    "status",
    "usage",
    "commands",
    "trust",
    "share",
    "session_search",
    "undo",
    "trash",
    "compaction",
    "working_set",
    "side_chat",
    "user_shell",
    "limits",
    "attachments",
    "python_environment",
    "instructions",
    "skills",
    "mode_notes",
    "protected_paths",
    "sandbox_git",
    "network",
    "outside_changes",
    "lsp",
    "web_search",
    "user_hooks",
    "planning",
    "subagents",
    "mcp",
    "fallback",
    "model_warnings",
    "checks",
    "custom_commands",
    "recipes",
    "mistyped_commands",
    "import_setup",
    "schedules",
    "dictation",
    "next_edit",
    "sources",
    "custom_prompts",
    "apps",
    "provider_setup",
    "local_models",
    "nostr",
)
"""The modules of `agent/features/`. Tools, commands and prompt sections are shown in this order, and of two commands
with one name the first keeps it. When a hook is called depends on its `Phase`, and not on this order."""


def load_feature(name: str) -> Feature:
    module = import_module(f".features.{name}", __package__)
    feature: Feature = module.FEATURE

    def absolute(targets: Mapping[str, str]) -> dict[str, str]:
        return {key: module.__name__ + target for key, target in targets.items()}

    return replace(
        feature,
        name=name,
        methods=absolute(feature.methods),
        unprefixed_methods=absolute(feature.unprefixed_methods),
        notifications=absolute(feature.notifications),
        service=feature.service and module.__name__ + feature.service,
        unavailable=feature.unavailable and module.__name__ + feature.unavailable,
        capabilities=feature.capabilities and module.__name__ + feature.capabilities,
    )


def _recipe_source() -> RecipeSource:
    return import_module(".features.recipes.source", __package__).RecipeFiles()


def _if_readable(folder: Path, policy: Policy) -> Path | None:
    """Returns the folder of long output, unless one of the user's rules restricts reading the files in it."""
    return folder if policy.restriction("read", folder / "output.txt").effect == "allow" else None


@dataclass
class Wiring:
    flags: Layer = field(default_factory=Layer)
    settings: Settings | None = None  # If given, the flags and all of the user's configuration are ignored.
    data: Path = field(default_factory=data_folder)
    pool: ProviderPool = field(default_factory=lambda: ProviderPool(open_provider))
    features: Sequence[Feature] = field(default_factory=lambda: [*map(load_feature, FEATURES)])
    more_parts: Sequence[Part] = ()  # Added to every session, after those of the features.
    secrets: Secrets = field(default_factory=Secrets)
    keys: Keys = field(default_factory=Keys)
    login_path: LoginPath = field(default_factory=LoginPath)
    may_open_browser: bool = False  # A client may ask for a browser sign-in, because it has started this process.

    def __post_init__(self) -> None:
        self.keys.secrets = self.secrets
        keep_out_of_log(self.secrets)
        name_socks_versions()

    def stored_sessions(self) -> StoredSessions:
        return StoredSessions(self.data, self.secrets)

    def manager(self) -> SessionManager:
        return SessionManager(self.stored_sessions(), self._build_session, self.pool)

    def backend(self, manager: SessionManager) -> Backend:
        recipes = _recipe_source if any(feature.name == "recipes" for feature in self.features) else None
        return Backend(manager, self.data, self.secrets, self.keys, self.pool, self._settings, self._config, recipes)

    def _build_session(self, log: Log, options: SessionOptions) -> Session:
        cwd, *_ = roots = options.roots()
        unattended = options.unattended
        config = self._config(cwd, unattended.flags(self.flags) if unattended else None)
        models = Models(config.settings, self.secrets, self.keys)
        for model in filter(None, [models.default(), *config.settings.fallback]):
            models.describe(model)  # A mistake in a model's name is reported now, and not when the model is needed.
        decisions = ProjectDecisions(self.data, cwd)
        answers = decisions.read()
        if unattended:
            config, answers = unattended.restrict(config, answers)
        rules, shell = config.rulebook(roots, answers), config.shell(cwd)
        if not log.records:
            log.append(Choice(config.settings.mode, models.default(), config.settings.thought_level))
        options.record_in(log)

        secrets = Secrets(self.secrets)  # A session's MCP servers add keys that other sessions must not be told of.
        log.journal.hide_keys = secrets.hide
        keep_out_of_log(secrets)
        unfinished = UnfinishedWrites(self.data / "unfinished", roots)
        parts = Parts()
        policy = self._policy(rules, config.settings.sandbox, log.journal.scratch, shell)
        output_folder = _if_readable(log.journal.scratch, policy)
        around = parts.around_sandboxed
        local_workspace = LocalWorkspace(secrets, unfinished, around, self.login_path, output_folder, roots, shell)
        front_ends = FrontEnds(local_workspace)
        context = SessionContext(
            cwd=cwd,
            data=self.data,
            config=config,
            options=options,
            log=log,
            secrets=secrets,
            emit=front_ends.emit,
            resources=AsyncExitStack(),
            model=ModelAccess(models, self.pool, log, front_ends.emit, parts),
            workspace=local_workspace if unattended else front_ends.workspace,
            local_workspace=local_workspace,
            access=AccessRules(policy, decisions, log, front_ends.emit),
            dialogs=Dialogs(Nobody() if unattended else front_ends.users),
            parts=parts,
            features=[*self.features, *unattended.features] if unattended else self.features,
            warnings=[*config.warnings, *unfinished.clean_up()],
        )
        with suppress(GalleyError, ModelError):  # A session opens even if its provider or its key has gone.
            context.model.warm(log.history.model)
        context.resources.push_async_callback(log.sync_and_close)
        context.resources.push_async_callback(context.workspace.close)
        parts.add([FirstPrompt(log, context.emit, context.warnings, secrets.hide), PromptKeeper(log, context.emit)])
        context.set_up_features()
        parts.add(self.more_parts)
        recover(log, parts.tools)
        return Session(context, front_ends)

    def _settings(self) -> Settings:
        return self.settings or load_settings(self.flags)

    def _config(self, cwd: Path, flags: Layer | None = None) -> SessionConfig:
        """Read once for each session. So a corrected file needs no restart, and an open session's rules stay fixed."""
        if self.settings:
            return SessionConfig(self.settings, Project(cwd))
        return with_rules_of_original(SessionConfig.load(cwd, self.data, flags or self.flags), cwd, self.data)

    def _policy(self, rules: Rulebook, sandbox: Sandbox, scratch: Path, shell: str) -> Policy:
        writable = tuple(real_path(rules.roots[0] / os.path.expanduser(path)) for path in sandbox.writable)
        is_bash = kind_of(shell) == "bash"
        return Policy(rules, galley_paths(self.data, rules.roots), scratch, is_bash, writable, sandbox.network)
