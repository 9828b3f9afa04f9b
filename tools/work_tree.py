"""Finds where the git work tree around a folder begins. It goes by the name `.git` alone, and reads nothing."""

import os
from pathlib import Path


def repository_top(folder: Path) -> Path | None:
    """The folder itself or the nearest one above it that has a `.git`. Like git, this passes over a broken link."""
    return next((it for it in (folder, *folder.parents) if os.path.exists(it / ".git")), None)  # noqa: PTH110


def folders_up_to_top(folder: Path) -> list[Path]:
    """The folder, and those above it in its repository. Outside a repository, that is the folder alone."""
    folders = [folder, *folder.parents]
    return folders[: folders.index(repository_top(folder) or folder) + 1]
