"""Where Galley keeps the user's files, and how it changes one that other processes may change too."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ...tools.durable import why_it_failed, write_whole
from ...tools.spelling import real_path
from ...tools.syncing import sync
from ..base.errors import StoreError

LOCK_TIMEOUT = 5  # Seconds.
# The files and folders to protect when a project is inside Galley's own folder. Add each new one here.
OWN_NAMES = (
    *("config.toml", "credentials.json"),
    *("agents", "commands", "prompts", "recipes", "skills"),
    *("catalog", "checkpoints", "logs", "models", "projects", "sandbox", "schedules", "sessions", "trash"),
    "unfinished",
)


def _galley_home() -> Path | None:
    return real_path(Path(home).expanduser()) if (home := os.environ.get("GALLEY_HOME")) else None


def config_file() -> Path:
    return (_galley_home() or platformdirs.user_config_path("galley", appauthor=False)) / "config.toml"


def data_folder() -> Path:
    return _galley_home() or platformdirs.user_data_path("galley", appauthor=False)


def log_file() -> Path:
    return data_folder() / "logs" / "galley.log"


def galley_paths(data: Path, roots: tuple[Path, ...]) -> tuple[Path, ...]:
    """Returns Galley's config and data folders. A folder that contains a root is replaced by its OWN_NAMES."""
    paths: list[Path] = []
    for folder in {real_path(config_file().parent), real_path(data)}:
        holds_project = any(root.is_relative_to(folder) for root in roots)
        paths += [folder / name for name in OWN_NAMES] if holds_project else [folder]
    return (*paths, real_path(config_file()))


@contextmanager
def locked(path: Path) -> Generator[None]:
    """Hold this lock from reading a file until it is replaced, so that no other process's change is lost."""
    from filelock import FileLock

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", timeout=LOCK_TIMEOUT):
            yield
    except OSError as error:
        raise StoreError(f"Cannot save {path}: {why_it_failed(error)}.") from error


def replace_file(path: Path, text: str) -> None:
    """Replace the file atomically and durably. Only the user can ever read it, and a link is kept."""
    target = path.resolve()  # Dotfile managers make the file a link, which has to stay one.
    write_whole(target, text.encode(), 0o600)
    sync(*target.parents)
