"""The answers to a permission request, in the words that a terminal shows and takes."""

import re

from ...core.user import Decision, PermissionRequest

WIDER_WORDS: dict[str, Decision] = {"always": "allow_always", "similar": "allow_similar", "never": "reject_always"}
_REJECTION = re.compile(r"(?is)no?(?:[\s,.:]+(.*))?")


def read_answer(typed: str, request: PermissionRequest) -> tuple[Decision, str] | None:
    """The decision, and any words for the model that follow a no. None if the text is no answer."""
    if (word := typed.strip().lower()) in ("y", "yes"):
        return "allow", ""
    if WIDER_WORDS.get(word) in request.options:
        return WIDER_WORDS[word], ""
    return ("reject", found[1] or "") if (found := _REJECTION.fullmatch(typed.strip())) else None
