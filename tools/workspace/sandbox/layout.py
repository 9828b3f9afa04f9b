"""Turns a confinement into what a command may do at each path. A path's entry holds for all below it."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from ...patterns import PathPattern
from ..base import Confinement

MAX_ENTRIES = 2_000_000  # files and folders that are looked at for the globs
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
CACHES = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "GOCACHE": "go-build",
    "XDG_CACHE_HOME": "",
}


class Reach(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


Layout = dict[Path, Reach]


@dataclass(frozen=True, slots=True)
class Scratch:
    """A session's private folder."""

    folder: Path

    @property
    def temp(self) -> Path:
        return self.folder / "tmp"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def environment(self) -> dict[str, str]:
        caches = {variable: str(self.cache / name) for variable, name in CACHES.items()}
        return caches | dict.fromkeys(["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"], str(self.temp))


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: Sequence[str]
    descriptors: Sequence[int] = ()


class Launcher(Protocol):
    def launch(self, program: Sequence[str], cwd: Path, layout: Layout, network: bool, stack: ExitStack) -> Launch:
        """How to start the program confined. The stack is closed once it has ended."""
        ...


def lay_out(confinement: Confinement) -> Layout:
    """What has no entry can be read. Read-only entries need not exist."""
    roots, writable = confinement.roots, confinement.writable
    secrets = [PathPattern(Path.home() / name) for name in HOME_SECRETS]
    hidden = set(_expand([*confinement.hidden, *secrets], roots))
    read_only = set(_expand(confinement.read_only, roots if writable else ()))
    # A root is an opening in a folder that is hidden, as a project inside Galley's own folder is.
    read_only -= hidden & {parent for root in roots for parent in root.parents}

    layout = dict.fromkeys(hidden, Reach.HIDDEN) | dict.fromkeys(roots, Reach.READ)
    for path in [*roots, *writable, *read_only]:
        if reach_of(path, layout) is not Reach.HIDDEN:
            may_write = _within(path, set(writable)) and not _within(path, read_only)
            layout[path] = Reach.WRITE if may_write else Reach.READ
    return {path: reach for path, reach in layout.items() if path in roots or reach_of(path.parent, layout) != reach}


def reach_of(path: Path, layout: Layout) -> Reach:
    return next((layout[folder] for folder in (path, *path.parents) if folder in layout), Reach.READ)


def anchors(layout: Layout) -> set[Path]:
    """The writable folders that must keep their names, since an entry below would move with them."""
    return {parent for path in layout for parent in path.parents if reach_of(parent, layout) is Reach.WRITE}


def _within(path: Path, folders: set[Path]) -> bool:
    return not folders.isdisjoint((path, *path.parents))


def _expand(places: Sequence[PathPattern], roots: Iterable[Path]) -> Iterator[Path]:
    found = [place.base for place in places if not place.glob]
    if globs := [place for place in places if place.glob]:
        for root in roots:
            found += [root] if any(place.covers(root) for place in globs) else _search(root, globs)
    return (Path(os.path.realpath(path)) for path in found)


def _search(root: Path, places: Sequence[PathPattern]) -> Iterator[Path]:
    likely = re.compile("|".join({_last_name(place.glob) for place in places}), re.IGNORECASE).match
    named = {name for place in places for name in (*place.base.parts, *place.glob.split("/")[:-1])}
    skipped, pending, seen = UNSEARCHED - named, [str(root)], 0
    while pending:
        folder = pending.pop()
        try:
            entries = list(os.scandir(f"{folder}/."))  # With the dot, this also fails where we may not enter.
        except PermissionError:
            yield Path(folder)  # A command could open it up again, so all of it counts as a match.
            continue
        except (FileNotFoundError, NotADirectoryError):
            continue
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise OSError(f"{root} has over {MAX_ENTRIES:,} files, too many for the sandbox. Open a smaller folder.")
        for entry in entries:
            if likely(entry.name) and any(place.covers(Path(folder, entry.name)) for place in places):
                yield Path(folder, entry.name)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in skipped:
                pending.append(f"{folder}/{entry.name}")


def _last_name(glob: str) -> str:
    """A regular expression that the name of every match fits. It spares most files the slow, exact test."""
    if re.search(r"\{[^}]*/|\{[^}]*\{", glob):
        return ""
    return fnmatch.translate(re.sub(r"[{\[].*[}\]]", "*", glob.rpartition("/")[2]))
