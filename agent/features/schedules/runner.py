"""Carries out a claimed run as a session with nobody to ask, and records how it ended."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ....providers.messages import UserMessage
from ....tools.text import clip
from ....tools.workspace.process import uninterrupted
from ...base.errors import UnknownSessionError, for_user
from ...base.events import Event, Notice
from ...base.outcome import Report
from ...core.options import SessionOptions
from ...core.turn import Goal, Turn
from ...core.unattended import Unattended
from ...core.user import Nobody
from ...log.entries import Choice, Instructions
from ...sessions.backend import Backend
from ...sessions.session import Session
from .format import Run, Status
from .jobs import load_unchanged
from .store import Claim, Store
from .times import now

MAX_TEXT = 2000  # Characters that are kept of the answer, and of the error. The session has all of the answer.
MAX_LINES, MAX_LINE = 10, 300  # How many refused calls and notices are kept, and how many characters of each.

_ENDINGS: dict[str, tuple[Status, str]] = {
    "limit": ("limit", "The run was stopped at a limit."),
    "max_tokens": ("limit", "The reply was cut off at the model's output limit."),
    "refusal": ("failed", "The model refused."),
    "cancelled": ("cancelled", "The run was cancelled."),
}


async def carry_out(backend: Backend, claim: Claim, on_start: Callable[[], None] = lambda: None) -> Run:
    """A failure of the run is recorded, and not raised. `on_start` is called once clients can load its session."""
    store, run = Store(backend.data), claim.run
    try:
        session, turn = await _start(backend, claim)
        try:
            await session.update(Choice(title=f"Schedule {claim.name}"))
            await asyncio.to_thread(store.record, claim)
            on_start()
            await asyncio.shield(turn.ended)
        finally:
            await uninterrupted(_end(backend, session, turn, run))
    except Exception as error:
        run.status, run.error = "failed", clip(backend.secrets.hide(str(for_user(error))), MAX_TEXT)
    finally:
        if run.status == "running":
            run.status, run.error = _ENDINGS["cancelled"]
        run.ended = now()
        await uninterrupted(asyncio.to_thread(store.finish, claim))
    return run


async def _start(backend: Backend, claim: Claim) -> tuple[Session, Turn]:
    job, run = claim.job, claim.run
    recipe = await asyncio.to_thread(load_unchanged, backend, claim.name, job)
    instructions = Instructions(recipe.instructions) if recipe.instructions else None
    unattended = Unattended(recipe.settings, job.grants, [recipe.feature])
    options = SessionOptions(job.cwd, instructions=instructions, can_answer=False, unattended=unattended)
    session = backend.manager.create(options)
    # A client that follows the run opens the session again with these, if it goes on with the conversation.
    session.options = SessionOptions(job.cwd, instructions=instructions)

    def keep_notice(event: Event) -> None:
        if isinstance(event, Notice):
            run.notices = [*run.notices, clip(session.secrets.hide(event.text), MAX_LINE)][-MAX_LINES:]

    session.attach(Nobody(), keep_notice)
    for notice in recipe.notices:
        session.tell(notice)
    run.session_id = session.id
    goal = replace(Goal.of(session.settings.check), schema=recipe.schema)
    return session, session.submit(UserMessage.of(recipe.prompt), goal=goal)


async def _end(backend: Backend, session: Session, turn: Turn, run: Run) -> None:
    """Closing the session ends its background jobs and its MCP servers, which must not last into the next run."""
    turn.cancel()
    report, hide = await turn.ended, session.secrets.hide
    run.status, error = _ending(report)
    run.error = error and clip(hide(error), MAX_TEXT)
    run.text, run.cost = clip(hide(report.text), MAX_TEXT), report.spend.cost
    run.denied = [clip(hide(title), MAX_LINE) for title in report.denied[:MAX_LINES]]
    with suppress(UnknownSessionError):  # A client has deleted it.
        await backend.manager.close_session(session.id)


def _ending(report: Report) -> tuple[Status, str | None]:
    if report.outcome.reason in _ENDINGS:
        return _ENDINGS[report.outcome.reason]
    if problem := report.outcome.error or report.unmet:
        return "failed", str(problem)
    return ("done", None) if report.text.strip() else ("failed", "The model ended without an answer.")
