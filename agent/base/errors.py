"""Errors whose messages are shown to the user. Each message names the cause and says what to do."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches

from ...providers.errors import ModelError


class GalleyError(Exception):
    pass


class UsageError(GalleyError):
    """A flag, a parameter or a setting is wrong."""


class UnknownSessionError(UsageError):
    def __init__(self, session_id: str, advice: str = "`galley sessions list` shows the stored sessions.") -> None:
        super().__init__(f'The session "{session_id[:100]}" is not known here. {advice}')
        self.session_id = session_id[:100]


class StoreError(GalleyError):
    """Something that Galley stores, such as a session's log or a key, cannot be read or written."""


class SessionInUseError(StoreError):
    """Another process has the session open."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the closest choice, or lists them all. A mere swap of letters is preferred."""
    choices = list(choices)
    nearest = sorted(get_close_matches(wrong.lower(), choices, n=2), key=lambda name: sorted(name) != sorted(wrong))
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Use one of: {', '.join(choices)}."


def for_user(error: Exception) -> Exception:
    """Returns the error if it was written for the user. Any other is a bug, and its traceback is logged."""
    if isinstance(error, ModelError | GalleyError):
        return error
    logging.getLogger(__name__).error("An unexpected error", exc_info=error)
    return GalleyError(f"Galley has a bug: {type(error).__name__}: {error}. Please report it.")
