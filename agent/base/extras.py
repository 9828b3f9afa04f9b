"""The optional parts of an install, and what to tell a user who lacks one."""

from ...providers.extras import has_extra, install_advice
from .errors import UsageError


def missing_extra(extra: str, job: str) -> str | None:
    """Says how to install the extra, or returns None if it is installed. `job` begins the sentence."""
    return None if has_extra(extra) else f"{job} needs the extra `{extra}`. {install_advice(extra)}"


def require_extra(extra: str, job: str) -> None:
    if advice := missing_extra(extra, job):
        raise UsageError(advice)
