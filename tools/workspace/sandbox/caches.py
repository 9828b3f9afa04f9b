"""Where package managers keep their downloads, and where a sandboxed command is told to keep them."""

import os
from collections.abc import Callable
from pathlib import Path

from ...spelling import real_path

# These folders also hold settings or programs, so a read-only one is of more use than an empty one.
USEFUL_READ_ONLY = ("CARGO_HOME", "GOPATH", "GOMODCACHE")


def cache_locations() -> dict[str, Path]:
    """Each variable that names a cache, with the folder that the user has given it, or else its usual one."""
    home = Path.home()
    shared, go = _named("XDG_CACHE_HOME") or home / ".cache", _named("GOPATH") or home / "go"
    usual = {
        "XDG_CACHE_HOME": shared,
        "UV_CACHE_DIR": shared / "uv",
        "PIP_CACHE_DIR": shared / "pip",
        "YARN_CACHE_FOLDER": shared / "yarn",
        "GOCACHE": shared / "go-build",
        "npm_config_cache": _named("NPM_CONFIG_CACHE") or home / ".npm",
        "CARGO_HOME": home / ".cargo",
        "GOPATH": go,
        "GOMODCACHE": go / "pkg/mod",
    }
    return {variable: _named(variable) or folder for variable, folder in usual.items()}


def existing_caches() -> list[Path]:
    """The resolved cache folders, without those that lie inside another."""
    named = [Path.home() / ".cache", Path.home() / ".m2", *cache_locations().values()]
    folders = {folder.resolve() for folder in named if os.path.isdir(folder)}
    # Some set GOPATH to their home. With an overlay on that, a write to any of their files would be lost in silence.
    folders = {folder for folder in folders if not Path.home().resolve().is_relative_to(folder)}
    return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))


def cache_environment(can_write: Callable[[Path], bool], private: Path) -> dict[str, str]:
    """Point each tool at the user's cache if the command can write there, and otherwise at a folder in `private`.

    Even a usual place is named, because a tool's own config file may name one that the command cannot write to.
    """
    environment = {"UV_LINK_MODE": "copy"}  # uv warns when it cannot link from its cache, which is another mount.
    for variable, folder in cache_locations().items():
        if can_write(real_path(folder)):
            environment[variable] = os.environ[variable] if _named(variable) else str(folder)
        elif not (variable in USEFUL_READ_ONLY and os.path.lexists(folder)):
            environment[variable] = str(private if variable == "XDG_CACHE_HOME" else private / variable.lower())
    return environment


def secrets_in_caches() -> list[Path]:
    locations = cache_locations()
    cargo, hugging_face = locations["CARGO_HOME"], locations["XDG_CACHE_HOME"] / "huggingface"
    return [cargo / "credentials", cargo / "credentials.toml", hugging_face / "token", hugging_face / "stored_tokens"]


def _named(variable: str) -> Path | None:
    folder = Path(os.environ.get(variable, "").split(os.pathsep)[0])  # GOPATH is a list, and Go writes to the first.
    return folder if folder.is_absolute() else None
