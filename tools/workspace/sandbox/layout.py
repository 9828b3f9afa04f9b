"""Turns a Confinement into a Layout of hidden, readable and writable paths, which each system's Launcher applies."""

import fnmatch
import os
import re
import socket
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from ...patterns import PathPattern
from ..base import Confinement
from .caches import secrets_in_caches

MAX_ENTRIES = 2_000_000  # files and folders that may be searched for matches of the globs
UNSEARCHED = frozenset(".git .hg .svn node_modules .venv venv site-packages .tox .nox __pycache__ .mypy_cache".split())  # noqa: SIM905
HOME_SECRETS = """
    .ssh .gnupg .netrc .authinfo .password-store .git-credentials .config/git/credentials .config/gh .config/hub
    .config/glab-cli .aws .azure .config/gcloud .boto .s3cfg .oci .kube .config/doctl .config/rclone .vault-token
    .terraformrc .terraform.d/credentials.tfrc.json .config/sops .config/op .docker/config.json
    .config/containers/auth.json .npmrc .yarnrc.yml .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .config/composer/auth.json .cache/huggingface/token .pgpass .my.cnf .claude .claude.json .codex .gemini
    .config/github-copilot .bash_history .zsh_history .local/share/fish/fish_history .local/share/keyrings
    .local/share/kwalletd .Xauthority .mozilla .config/google-chrome .config/chromium Library/Keychains Library/Cookies
""".split()  # noqa: SIM905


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

    def environment(self) -> dict[str, str]:
        return dict.fromkeys(["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"], str(self.temp))


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: Sequence[str]
    descriptors: Sequence[int] = ()  # open files that the child must inherit


class Launcher(Protocol):
    def launch(
        self, program: Sequence[str], cwd: Path, layout: Layout, network: Network, kept: Sequence[int], stack: ExitStack
    ) -> Launch:
        """Return the command line that runs `program` confined, with the descriptors `kept` open.

        `stack` is closed once the program has ended.
        """
        ...

    def loopback_socket(self) -> socket.socket: ...

    def overlaid_caches(self, layout: Layout) -> Collection[Path]:
        """The caches that a command with this layout can write to, while the user's own stay as they are."""
        ...

    def failed_overlays(self) -> Sequence[Path]:
        """The caches that should have had an overlay, and could not be given one."""
        ...


def build_layout(confinement: Confinement) -> Layout:
    """The layout may name paths that do not exist. A read-only one among them must not be created."""
    roots, writable = confinement.roots, confinement.writable
    secrets = [PathPattern(Path.home() / path) for path in (*HOME_SECRETS, *secrets_in_caches())]
    hidden = set(_expand([*confinement.hidden, *secrets], roots))
    read_only = set(_expand(confinement.read_only, roots if writable else ()))
    # A root stays usable even inside a folder that is hidden and read-only, such as Galley's own data folder.
    read_only -= hidden & {parent for root in roots for parent in root.parents}

    layout = dict.fromkeys(hidden, PathAccess.HIDDEN) | dict.fromkeys(roots, PathAccess.READ)
    for path in [*roots, *writable, *read_only]:
        if access_at(path, layout) is not PathAccess.HIDDEN:
            may_write = _is_in_any(path, set(writable)) and not _is_in_any(path, read_only)
            layout[path] = PathAccess.WRITE if may_write else PathAccess.READ
    # Drop the entries that only repeat what their parent folder has.
    return {path: own for path, own in layout.items() if path in roots or access_at(path.parent, layout) != own}


def access_at(path: Path, layout: Layout) -> PathAccess:
    return next((layout[folder] for folder in (path, *path.parents) if folder in layout), PathAccess.READ)


def unmovable_folders(layout: Layout) -> set[Path]:
    """The writable folders that must not be renamed, because that would move a path out from under its entry."""
    return {parent for path in layout for parent in path.parents if access_at(parent, layout) is PathAccess.WRITE}


def _is_in_any(path: Path, folders: set[Path]) -> bool:
    return not folders.isdisjoint((path, *path.parents))


def _expand(patterns: Sequence[PathPattern], roots: Iterable[Path]) -> Iterator[Path]:
    """The resolved paths that the patterns name. Globs are matched only inside the roots."""
    found = [pattern.base for pattern in patterns if not pattern.glob]
    if globs := [pattern for pattern in patterns if pattern.glob]:
        for root in roots:
            found += [root] if any(pattern.covers(root) for pattern in globs) else _find_matches(root, globs)
    return (Path(os.path.realpath(path)) for path in found)


def _find_matches(root: Path, patterns: Sequence[PathPattern]) -> Iterator[Path]:
    may_match = re.compile("|".join({_name_prefilter(pattern.glob) for pattern in patterns}), re.IGNORECASE).match
    named = {name for pattern in patterns for name in (*pattern.base.parts, *pattern.glob.split("/")[:-1])}
    skipped, pending, seen = UNSEARCHED - named, [str(root)], 0
    while pending:
        folder = pending.pop()
        try:
            entries = list(os.scandir(f"{folder}/."))  # The dot makes this fail on a folder that cannot be entered.
        except PermissionError:
            yield Path(folder)  # A command could chmod it and reach a match inside, so the whole folder counts as one.
            continue
        except (FileNotFoundError, NotADirectoryError):
            continue
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise OSError(f"{root} has over {MAX_ENTRIES:,} files, too many for the sandbox. Open a smaller folder.")
        for entry in entries:
            if may_match(entry.name) and any(pattern.covers(Path(folder, entry.name)) for pattern in patterns):
                yield Path(folder, entry.name)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in skipped:
                pending.append(f"{folder}/{entry.name}")


def _name_prefilter(glob: str) -> str:
    """A regular expression that the file name of every match fits. It spares most files the slow, exact test."""
    if re.search(r"\{[^}]*/|\{[^}]*\{", glob):
        return ""
    return fnmatch.translate(re.sub(r"[{\[].*[}\]]", "*", glob.rpartition("/")[2]))
