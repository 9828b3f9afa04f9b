"""Failures that are for the user to read: each message names the cause and says what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class GalleyError(Exception):
    pass


class UsageError(GalleyError):
    """A flag, a parameter or a setting is wrong."""


class UnknownSessionError(UsageError):
    def __init__(self, session_id: str, advice: str = "`galley sessions list` shows those that there are.") -> None:
        super().__init__(f'The session "{session_id[:100]}" is not known here. {advice}')
        self.session_id = session_id[:100]


class StoreError(GalleyError):
    """A session's log cannot be read or written."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The sentence that follows the mention of a wrong name."""
    choices = list(choices)
    nearest = sorted(get_close_matches(wrong.lower(), choices, n=2), key=lambda name: sorted(name) != sorted(wrong))
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Use one of: {', '.join(choices)}."
