"""Reads settings from their sources, and merges them."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import ValidationError

from ...tools.workspace.shells import find_shell
from ..base.errors import UsageError
from ..base.text import code, escape_controls
from ..permissions.rules import Rulebook
from .places import config_file
from .project import FOLDER, Decisions, Project
from .project_setup import ProjectSetup
from .settings import Permissions, Settings, UserHook, plain_reason

if TYPE_CHECKING:
    from .other_agents.project_files import SettingsFile

Layer = dict[str, Any]
"""The validated settings from one source, such as a file or the command line."""

MAX_FILE_BYTES = 1 << 20
# These lists are never replaced, so that no source can drop another's deny rule or guarding hook.
JOINED_LISTS = ("allow", "ask", "deny", "writable", "hooks")
_BACKSLASH_ERROR = re.compile("Unescaped|Invalid hex value|Escaped character")  # How tomllib's messages begin.
_BACKSLASH_ADVICE = r"Between double quotes, a backslash begins an escape. Put a path in single quotes: 'C:\Users\me'."


@dataclass(frozen=True)
class SessionConfig:
    settings: Settings
    project: Project  # It has no files unless it is trusted.
    warnings: tuple[str, ...] = ()
    project_rules: tuple[tuple[Path, Permissions], ...] = ()  # Each with the folder at which its paths start.
    hook_folders: Mapping[UserHook, Path] = field(default_factory=dict[UserHook, Path])  # For a project's hooks.
    trusted: tuple[Path, ...] = ()
    user_folder: Path | None = None  # The folder of the user's config. None if a program has given the settings.
    lost_rules: tuple[str, ...] = ()  # Those of the `warnings` that say that a project's rules cannot be read.

    @classmethod
    def load(cls, cwd: Path, data: Path, flags: Layer) -> "SessionConfig":
        found, layers = ProjectSetup.find(cwd), _ProjectLayers()
        project = layers.add_own(found.project, data)
        for file in found.others:
            layers.add_other(file, data)
        notices = [_trust_notice(layers.waiting)] if layers.waiting else []
        return cls(
            settings=load_settings(flags, layers.without_rules(), layers.other_servers),
            project=project,
            warnings=tuple(map(escape_controls, [*found.warnings, *layers.lost_rules, *notices])),
            project_rules=layers.rules(),
            hook_folders={UserHook.model_validate(hook): folder for hook, folder in layers.hooks()},
            trusted=tuple(layers.trusted),
            user_folder=config_file().parent,
            lost_rules=(*found.lost_rules, *layers.lost_rules),
        )

    def require_rules(self) -> None:
        """For work that nobody watches, where a warning of lost rules would not be seen in time."""
        if self.lost_rules:
            raise UsageError(escape_controls(f"{' '.join(self.lost_rules)} Correct that first."))

    def shell(self, cwd: Path) -> str:
        try:
            return find_shell(self.settings.shell, cwd)
        except ValueError as error:
            raise UsageError(
                escape_controls(f'The setting shell = "{self.settings.shell}" is wrong. {error}')
            ) from None

    def rulebook(self, roots: tuple[Path, ...], decisions: Decisions | None) -> Rulebook:
        rules = Rulebook(roots)
        for folder, given in ((None, self.settings.permissions), *self.project_rules):
            rules.add("allow", given.allow, folder)
            rules.add("ask", given.ask, folder)
            rules.add("deny", given.deny, folder)
        if decisions:
            rules.remember("allow", decisions.allow)
            rules.remember("deny", decisions.deny)
        return rules


class _ProjectLayers:
    """What applies of a project's settings: all of a file that the user trusts, and the restrictions of any other."""

    def __init__(self) -> None:
        self.trusted: list[Path] = []
        self.waiting: list[Path] = []  # These would turn something on if they were trusted.
        self.lost_rules: list[str] = []
        self.other_servers: Layer = {}
        self._own: Layer = {}
        self._layers: list[tuple[Path, Layer]] = []  # Each with the folder that it is for.

    def add_own(self, project: Project, data: Path) -> Project:
        """Takes the .galley folder. Returns the project, without its files if it is not trusted."""
        if not project.files:
            return project
        root = project.root
        if project.is_trusted(data):
            self._own = project_layer(project)
            self._layers.append((root, self._own))
            self.trusted.append(root / FOLDER)
            return project
        self._add_untrusted(project)
        return Project(root)

    def _add_untrusted(self, project: Project) -> None:
        from .untrusted import UntrustedConfig

        name = code(project.root / FOLDER / "config.toml")
        if config := UntrustedConfig.read(project.files.get("config.toml", b""), MAX_FILE_BYTES):
            self._layers.append((project.root, {"permissions": config.rules}))
            if config.loss:
                self.lost_rules.append(f"A deny or ask rule of {name} may be lost: {config.loss}.")
        else:
            self.lost_rules.append(f"{name} is not valid, so none of its rules holds.")
        if not (config and config.only_restricts and project.files.keys() == {"config.toml"}):
            self.waiting.append(project.root / FOLDER)

    def add_other(self, file: "SettingsFile", data: Path) -> None:
        self._layers.append((file.folder, {"permissions": file.rules.model_dump(exclude={"allow"})}))
        if file.grants and file.trusting(data):
            self._layers.append((file.folder, file.grants))
            self.other_servers |= file.grants.get("mcp_servers", {})
            self.trusted.append(file.path)
        elif file.grants:
            self.waiting.append(file.path)

    def rules(self) -> tuple[tuple[Path, Permissions], ...]:
        return tuple((folder, Permissions.model_validate(it.get("permissions", {}))) for folder, it in self._layers)

    def hooks(self) -> list[tuple[Layer, Path]]:
        return [(hook, folder) for folder, layer in self._layers for hook in layer.get("hooks", [])]

    def without_rules(self) -> Layer:
        """What is merged with the user's settings. The rules stay apart, since their paths start at their folders."""
        own = {key: value for key, value in self._own.items() if key != "permissions"}
        return own | {"hooks": [hook for hook, _ in self.hooks()]}


def _trust_notice(waiting: list[Path]) -> str:
    return (
        f"You have not trusted the current content of {' and '.join(map(code, waiting))}, so only deny and ask rules "
        "are taken from there. To see what else would be turned on, send /trust, or run `galley trust --show`."
    )


def load_settings(flags: Layer, project: Layer | None = None, other_servers: Layer | None = None) -> Settings:
    """Flags beat the environment, which beats a trusted project's file, which beats the user's.

    One of the `other_servers` is used only if none of those sources has an MCP server of its name.
    """
    merged = reduce(_merge, [_read_config(config_file()), project or {}, *_environment_layers(), flags])
    if other_servers:
        merged["mcp_servers"] = other_servers | merged.get("mcp_servers", {})
    return Settings.model_validate(merged)


def project_layer(project: Project) -> Layer:
    return parse_config(project.root / FOLDER / "config.toml", project.files.get("config.toml", b""))


def validate_layer(source: str, values: Mapping[str, Any]) -> Layer:
    """Each source is validated alone, so that an error can name it. A value of None counts as not given."""
    layer = _without_none(values)
    try:
        Settings.model_validate(layer)
    except ValidationError as error:
        problem = error.errors()[0]
        where = filter(None, [source, ".".join(map(str, problem["loc"]))])
        reason = "This should be a table" if problem["type"] in ("model_type", "dict_type") else plain_reason(error)
        if problem["loc"] == ("hooks",):
            reason = "Write [[hooks]], with double brackets, above each hook"
        raise UsageError(": ".join([*where, reason if reason[-1] in ".?" else f"{reason}."])) from None
    return layer


def _without_none(values: Mapping[str, Any]) -> Layer:
    present = {key: value for key, value in values.items() if value is not None}
    return {key: _without_none(cast(Layer, it)) if isinstance(it, dict) else it for key, it in present.items()}


def _environment_layers() -> list[Layer]:
    names = {"GALLEY_MODEL": "model", "GALLEY_MODE": "mode"}
    return [validate_layer(name, {key: value}) for name, key in names.items() if (value := os.environ.get(name))]


def _read_config(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            return parse_config(path, file.read(MAX_FILE_BYTES + 1))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def parse_config(path: Path, data: bytes) -> Layer:
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, the limit for a config file.")
    try:
        return validate_layer(str(path), tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        advice = _BACKSLASH_ADVICE if _BACKSLASH_ERROR.match(str(error)) else "Correct the file and try again."
        raise UsageError(f"{path} is not valid TOML: {error}. {advice}") from None


def _merge(below: Layer, above: Layer) -> Layer:
    merged = below | above
    for key in below.keys() & above.keys():
        if isinstance(above[key], dict):
            merged[key] = _merge(below[key], above[key])
        elif key in JOINED_LISTS:
            merged[key] = below[key] + above[key]
    return merged
