"""Turns a Confinement into a Layout of hidden, readable and writable paths, which each system's Launcher applies."""

import os
import socket
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from ...spelling import real_path
from ..base import Confinement
from .caches import secrets_in_caches
from .protected import PROTECTED_NAMES
from .walk import Match, find_matches, named_paths

TMP = Path("/tmp")
SCRATCH_PREFIX = "galley-sandbox-"
HOME_SECRETS = """
    .ssh .gnupg .netrc .authinfo .password-store .git-credentials .config/git/credentials .config/gh .config/hub
    .config/glab-cli .aws .azure .config/gcloud .boto .s3cfg .oci .kube .config/doctl .config/rclone .vault-token
    .terraformrc .terraform.d/credentials.tfrc.json .config/sops .config/op .docker/config.json
    .config/containers/auth.json .npmrc .yarnrc.yml .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .config/composer/auth.json .cache/huggingface/token .pgpass .my.cnf .claude .claude.json .codex .gemini
    .config/github-copilot .bash_history .zsh_history .local/share/fish/fish_history .local/share/keyrings
    .local/share/kwalletd .Xauthority .mozilla .config/google-chrome .config/chromium Library/Keychains Library/Cookies
    Library/Safari .zsh_sessions .bash_sessions
""".split()  # noqa: SIM905
IN_APPLICATION_SUPPORT = ("Google/Chrome", "Chromium", "Firefox", "pypoetry/auth.toml", "sops", "doctl", "glab-cli")


class PathAccess(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


class Network(Enum):
    HOST = auto()
    SESSION = auto()  # the private loopback that the session's commands share
    OWN = auto()  # a loopback that nothing else is on


Layout = dict[Path, PathAccess]
"""An entry applies to its path and all below it, unless a deeper entry overrides it. Other paths can be read."""


@dataclass(frozen=True, slots=True)
class Scratch:
    """A session's private folder, with the temp and cache folders that its commands may always write to."""

    folder: Path

    @property
    def temp(self) -> Path:
        return self.folder / "tmp"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def slash_tmp(self) -> Path:
        """What commands have as /tmp, on Linux."""
        return self.folder / "slash-tmp"

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.temp, self.cache, self.slash_tmp

    def name_of(self, real: Path) -> Path:
        """The path under which a command finds the file."""
        return TMP / real.relative_to(self.slash_tmp) if real.is_relative_to(self.slash_tmp) else real

    def environment(self) -> dict[str, str]:
        return dict.fromkeys(["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"], str(self.temp))


@dataclass(frozen=True, slots=True)
class ConfinedProgram:
    """A program to run in the sandbox, with all that it may reach."""

    arguments: Sequence[str]
    cwd: Path
    layout: Layout
    network: Network = Network.OWN
    descriptors: Sequence[int] = ()  # open files that it inherits
    open_ports: Collection[int] = ()  # on macOS, the machine's own ports that it may reach


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: Sequence[str]
    descriptors: Sequence[int] = ()  # open files that the child must inherit


class Launcher(Protocol):
    def launch(self, program: ConfinedProgram, stack: ExitStack) -> Launch:
        """Return the command line that runs the program in the sandbox. `stack` is closed once that has ended."""
        ...

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """The variables that this system's programs need in order to work in the sandbox."""
        ...

    def host_ports(self) -> Collection[int]:
        """The ports on which the machine's own servers listen, as opposed to the session's."""
        ...

    def loopback_socket(self) -> socket.socket: ...

    def overlaid_caches(self, layout: Layout) -> Collection[Path]:
        """The caches that a command with this layout can write to, while the user's own stay as they are."""
        ...

    def failed_overlays(self) -> Sequence[Path]:
        """The caches that should have had an overlay, and could not be given one."""
        ...


def scratch_parent() -> Path | None:
    """None means the usual temp folder. On macOS, a socket in that would pass the limit of 104 bytes for its path."""
    return TMP if sys.platform == "darwin" else None


def build_layout(confinement: Confinement, protected: Iterable[Match]) -> Layout:
    """`protected` is what a ProtectedSearch has found. The layout may name paths that do not exist."""
    roots, writable = confinement.roots, confinement.writable
    globs = [pattern for pattern in confinement.hidden if pattern.glob]
    hidden = hidden_paths(confinement) | _resolved(it.path for root in roots for it in find_matches(root, globs))
    # A mount needs something to cover, so only macOS can keep a command from creating a path.
    named = [it.base for it in confinement.read_only if not it.glob and sys.platform == "darwin"]
    named = [path for path in named if path.name != ".git" or os.path.lexists(path)]  # `git init` must work.
    found = (it.path.parent if it.kind == "head" and it.path.parent not in roots else it.path for it in protected)
    read_only = _resolved([*found, *named])
    # A root stays usable even inside a folder that is hidden and read-only, such as Galley's own data folder.
    read_only -= hidden & {parent for root in roots for parent in root.parents}

    layout = dict.fromkeys(hidden, PathAccess.HIDDEN) | dict.fromkeys(roots, PathAccess.READ)
    for path in [*roots, *writable, *read_only]:
        if access_at(path, layout) is not PathAccess.HIDDEN:
            may_write = is_in_any(path, set(writable)) and not is_in_any(path, read_only)
            layout[path] = PathAccess.WRITE if may_write else PathAccess.READ
    # Drop the entries that only repeat what their parent folder has.
    return {path: own for path, own in layout.items() if path in roots or access_at(path.parent, layout) != own}


def hidden_paths(confinement: Confinement) -> set[Path]:
    """The resolved paths that no command can read, without the matches of globs."""
    of_macos = (f"Library/Application Support/{name}" for name in IN_APPLICATION_SUPPORT)
    secrets = (Path.home() / path for path in (*HOME_SECRETS, *of_macos, *secrets_in_caches()))
    return _resolved([*secrets, *named_paths(confinement.hidden, confinement.roots)])


def access_at(path: Path, layout: Layout) -> PathAccess:
    return next((layout[folder] for folder in (path, *path.parents) if folder in layout), PathAccess.READ)


def is_in_any(path: Path, folders: Set[Path]) -> bool:
    return not folders.isdisjoint((path, *path.parents))


def repositories_around(layout: Layout) -> list[Path]:
    """The top of each repository that lies above a path which the layout does not hide."""
    visible = (path for path, access in layout.items() if access is not PathAccess.HIDDEN)
    parents = {parent for path in visible for parent in path.parents}
    return [parent for parent in parents if os.path.lexists(parent / ".git")]


def needed_in_tmp(layout: Layout) -> list[Path]:
    """What commands need but the private /tmp would cover: programs, the home folder and a root's repository."""
    programs = [Path(folder).resolve().parent for folder in os.get_exec_path() if Path(folder).name == "bin"]
    needed = [*repositories_around(layout), *programs, Path.home().resolve(), Path(sys.prefix).resolve()]
    return [it for it in needed if TMP in it.parents and access_at(it, layout) is PathAccess.READ and it.exists()]


def unmovable_folders(layout: Layout) -> set[Path]:
    """The writable folders that must not be renamed, because that would move a path out from under its entry.

    On Linux, a path that is protected by its own name may move with its folder. Its mount moves along, and it is found
    again. A rule of macOS would stay behind.
    """
    moving = PROTECTED_NAMES if sys.platform == "linux" else ()
    fixed = (it for it, access in layout.items() if access is not PathAccess.READ or it.name not in moving)
    return {parent for path in fixed for parent in path.parents if access_at(parent, layout) is PathAccess.WRITE}


def _resolved(paths: Iterable[Path]) -> set[Path]:
    return {real_path(path) for path in paths}
