"""The answers to a permission request, in the words that a terminal shows and takes."""

import re

from ...core.user import Decision, PermissionRequest

WIDER_WORDS: dict[str, Decision] = {"always": "allow_always", "similar": "allow_similar", "never": "reject_always"}
_REJECTION = re.compile(r"(?is)no?(?:[\s,.:]+(.*))?")


def wider_answers(request: PermissionRequest) -> dict[Decision, str]:
    """Those that last beyond this call, if the request offers them, each with what it would do."""
    scope = ", ".join(request.scope)
    offered: dict[Decision, str | None] = {
        "allow_always": scope and f"Always allow {scope}",
        "allow_similar": request.similar and f"Always allow {request.similar}",
        "reject_always": scope and f"Always reject {scope}",
    }
    return {decision: text for decision, text in offered.items() if text}


def read_answer(typed: str, request: PermissionRequest) -> tuple[Decision, str] | None:
    """The decision, and any words for the model that follow a no. None if the text is no answer."""
    if (word := typed.strip().lower()) in ("y", "yes"):
        return "allow", ""
    if WIDER_WORDS.get(word) in wider_answers(request):
        return WIDER_WORDS[word], ""
    return ("reject", found[1] or "") if (found := _REJECTION.fullmatch(typed.strip())) else None
