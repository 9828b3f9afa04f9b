"""The optional parts of an install, and what to tell a user who lacks one."""

from importlib.util import find_spec

from .errors import UsageError

MODULES = {
    "dictation": ("av", "pywhispercpp"),
    "nostr": ("nostr_sdk",),
    "serve": ("hypercorn", "starlette"),
}


def missing_extra(extra: str, job: str) -> str | None:
    """Says how to install the extra, or returns None if it is installed. `job` begins the sentence."""
    if all(map(find_spec, MODULES[extra])):
        return None
    return f"{job} needs the extra `{extra}`. In Galley's clone, run: uv tool install '.[{extra}]'"


def require_extra(extra: str, job: str) -> None:
    if advice := missing_extra(extra, job):
        raise UsageError(advice)
