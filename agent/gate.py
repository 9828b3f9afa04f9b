"""Where a call waits for the rules, and for the user if the rules say so."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..tools.base import Access, ToolError
from ..tools.paths import resolve
from ..tools.workspace.base import Confinement
from .calls import OpenCall
from .cards import CallSummary, spell_out
from .errors import GalleyError
from .events import Notice
from .permissions.modes import Mode
from .permissions.rulebook import Effect
from .permissions.verdict import ALLOW, Verdict, strictest
from .turn import Turn
from .user import PermissionRequest

MAX_SCOPE = 64  # characters; an "always" option has to name all that it grants, on a button


class CallGate:
    def __init__(self, turn: Turn, call: OpenCall) -> None:
        self._turn, self._kit, self._call = turn.root, turn.root.kit, call
        self._written: dict[str, list[Path]] = {}  # the names under which the model reached each path

    async def admit(self, accesses: Sequence[Access]) -> None:
        """Return only if the call, as its card shows it, may have all these accesses."""
        if self._undenied(accesses) == ALLOW:
            return
        async with self._kit.dialog:
            # Each look is fresh: an earlier dialog may have settled this one, and the mode may change during it.
            if (verdict := self._undenied(accesses)) != ALLOW:
                await self._ask(verdict, accesses)
                self._undenied(accesses)

    async def permit(self, access: Access) -> None:
        if self._verdict([access], self._kit.log.history.mode) != ALLOW:
            card = self._call.card
            face = CallSummary(spell_out(f"{access.kind.capitalize()} {access.target}"), card.face.kind)
            self._call.show(replace(card, face=face, status="pending"))
            await self.admit([access])
            self._call.card = card

    def hides(self, path: Path) -> bool:
        return self._kit.policy.objection("read", path) != ALLOW

    def resolve(self, text: str) -> Path:
        path = resolve(self._kit.cwd, text)
        self._written.setdefault(str(path), []).append(Path(os.path.normpath(self._kit.cwd / text)))
        return path

    async def confinement(self) -> Confinement | None:
        policy, history = self._kit.policy, self._kit.log.history
        if policy.confinement(history.mode) and not await self._kit.workspace.sandbox_problem():
            return policy.confinement(history.mode)
        return None

    def _verdict(self, accesses: Sequence[Access], mode: Mode) -> Verdict:
        policy = self._kit.policy
        links = [policy.objection(it.kind, name) for it in accesses for name in self._written.get(it.target, ())]
        return strictest([*(policy.decide(access, mode) for access in accesses), *links])

    def _undenied(self, accesses: Sequence[Access]) -> Verdict:
        verdict = self._verdict(accesses, self._kit.log.history.mode)
        if verdict.effect == "deny":
            raise self._refusal(verdict.reason)
        return verdict

    async def _ask(self, verdict: Verdict, accesses: Sequence[Access]) -> None:
        scope = verdict.scope if len(", ".join(verdict.scope)) <= MAX_SCOPE else ()
        wider: tuple[Mode, ...] = ("edit", "unrestricted")
        enough: list[Mode] = [mode for mode in wider if self._verdict(accesses, mode) == ALLOW]
        leaves = any(access.sandbox == "outside" for access in accesses)
        request = PermissionRequest(self._call.card, verdict.reason, scope, enough[0] if enough else None, leaves)
        match decision := await self._kit.user.approve(request):
            case "allow":
                pass
            case "allow_always" if scope:
                self._remember("allow", scope)
            case "cancelled":
                self._turn.cancel()
                raise asyncio.CancelledError
            case "absent":
                raise self._refusal(f"{verdict.reason or 'it needs permission'}, and nobody is there to ask")
            case _:
                if decision == "reject_always" and scope:
                    self._remember("deny", scope)
                raise self._refusal("the user did not allow this")

    def _remember(self, effect: Effect, scope: tuple[str, ...]) -> None:
        self._kit.policy.rules.remember(effect, scope)
        try:
            with self._kit.memory.change() as decisions:
                stored = decisions.allow if effect == "allow" else decisions.deny
                stored += [rule for rule in scope if rule not in stored]
        except GalleyError as error:
            self._kit.emit(Notice(f"{error} Your answer lasts for this session only."))

    def _refusal(self, reason: str) -> ToolError:
        self._turn.denied.append(self._call.card.face.title)
        return ToolError(f"Not run: {reason}.")
