"""The plan tool, and the offer to leave plan mode and carry its plan out."""

import secrets
from dataclasses import replace

from ...prompts.builder import render
from ...tools.base import Action, ToolContext, ToolResult
from ...tools.output import Output
from ...tools.typed import TypedTool
from ..cards import CallSummary, Card, spell_out
from ..checklist import Checklist
from ..choices import choose
from ..log.entries import Memo, Note
from ..outcome import Outcome
from ..turn import Hook, Kit, Part, Turn
from ..user import Decision, PermissionRequest
from . import asking

OFFER = CallSummary("Switch to edit mode and carry out this plan", "switch_mode")


def parts(kit: Kit) -> list[Part]:
    planner = Planner(kit)
    return [TypedTool("plan", "think", Checklist, planner.prepare, render("tool_plan")), planner, *asking.parts(kit)]


class Planner(Hook):
    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        self._unoffered: Checklist | None = None  # so that a mere answer to a question brings no offer

    async def prepare(self, plan: Checklist, _: ToolContext) -> Action:
        async def run(_: Output) -> ToolResult:
            self._unoffered = plan
            self._kit.log.append(Memo("plan", plan.model_dump()))
            self._kit.emit(plan)
            return ToolResult("The user sees the plan.")

        return Action(f"Plan: {plan.done} of {len(plan.steps)} done", (), run)

    async def before_turn(self, turn: Turn) -> None:
        self._unoffered = None

    async def before_stop(self, turn: Turn) -> Note | Outcome | None:
        plan, log = self._unoffered, self._kit.log
        if not plan or plan.done == len(plan.steps) or log.history.mode != "plan" or turn.steering:
            return None
        self._unoffered = None
        text = f"{turn.last_reply.text if turn.last_reply else ''}\n\n{plan.markdown}".strip()
        match await self._offer(text):
            case "allow":
                if log.history.mode == "plan":  # A mode that the user picked meanwhile stands.
                    choose(self._kit, "mode", "edit")
                return Note.of(render("plan_approved"))
            case "cancelled":
                return Outcome("cancelled")
            case "absent":
                turn.answer = text
            case _:
                pass
        return None

    async def _offer(self, plan: str) -> Decision:
        kit, decision = self._kit, "cancelled"
        card = Card(f"offer_{secrets.token_hex(8)}", "plan", {"plan": plan}, OFFER, output=spell_out(plan))
        kit.emit(card)
        try:
            async with kit.dialog:
                decision = await kit.user.approve(PermissionRequest(card, "", (), "edit", leaves_sandbox=False))
            return decision
        finally:
            refused = replace(card, status="failed", output="Staying in plan mode.")
            kit.emit(replace(card, status="completed") if decision == "allow" else refused)
