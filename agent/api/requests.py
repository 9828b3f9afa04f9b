"""Permission requests, for a function to answer."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from ..core import user
from .events import Event, public_card


@dataclass(frozen=True, kw_only=True)
class PermissionRequest:
    call: Event  # as in a tool_call event
    reason: str  # why it asks, if not just because of the mode
    rules: tuple[str, ...]  # those that "always" or "never" would add; with none, "always" is a refusal
    mode: str | None  # the narrowest that would not have asked


Verdict = bool | Literal["always", "never"] | None
Approver = Callable[[PermissionRequest], Verdict | Awaitable[Verdict]]


class Delegate(user.Nobody):
    def __init__(self, approver: Approver) -> None:
        self._approver = approver

    async def approve(self, request: user.PermissionRequest) -> user.Decision:
        reason = "it would run outside the sandbox" if request.leaves_sandbox else request.reason
        asked = PermissionRequest(call=public_card(request.card), reason=reason, rules=request.scope, mode=request.mode)
        verdict = self._approver(asked)
        match await verdict if inspect.isawaitable(verdict) else verdict:
            case True:
                return "allow"
            case "always":
                return "allow_always"
            case "never":
                return "reject_always"
            case None:
                return "absent"
            case _:
                return "reject"
