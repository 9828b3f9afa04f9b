"""Describes a git repository's state without running any program that its configuration names."""

import subprocess
import sys
from pathlib import Path

from .programs import NO_WINDOW, find_program
from .work_tree import repository_top

GIT_TIMEOUT = 2  # seconds; short, because a session's first prompt waits for the description


def describe_repository(folder: Path, environment: dict[str, str]) -> str:
    if "GIT_DIR" not in environment and not repository_top(folder):
        return "not a repository"  # Git would need two processes to say so, and the first prompt waits for them.
    try:
        # Even `git status` would start a repository's file monitor and its content filters.
        filters = _git(folder, environment, "config", "-z", "--name-only", "--get-regexp", r"^filter\.").stdout
        disabled = ["core.fsmonitor", *filter(None, filters.split("\0"))]
        overrides = {"GIT_CONFIG_COUNT": str(len(disabled)), "GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}
        for index, key in enumerate(disabled):
            overrides |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": ""}
        status = _git(folder, environment | overrides, "status", "--porcelain", "--branch", "--ignore-submodules")
    except (OSError, subprocess.TimeoutExpired):
        return "not known"
    if status.returncode:
        return "not a repository"
    branch, *changes = status.stdout.strip().split("\n")
    state = f"uncommitted changes in {len(changes)} path(s)" if changes else "clean"
    return f"{branch.removeprefix('## ')}, {state}"


def _git(folder: Path, environment: dict[str, str], *arguments: str) -> subprocess.CompletedProcess[str]:
    if not (program := find_program("git", folder)):
        raise FileNotFoundError("git is not installed")
    return subprocess.run(
        [program, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding=sys.getfilesystemencoding(),  # Git writes UTF-8 on Windows too, whatever the code page is.
        errors="surrogateescape",
        timeout=GIT_TIMEOUT,
        creationflags=NO_WINDOW,
    )
