"""Shows the current session on the screen: its transcript, and the status line."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.cells import cell_len

from ....providers.errors import AuthError
from ....providers.messages import UserMessage
from ....tools.text import pluralize
from ...base import events
from ...base.outcome import Report
from ...base.text import shorten
from ...features.toolset.jobs import JobTracker
from ...sessions.session import Session
from ..terminal.paint import Block, lines_of, text_of, to_ansi
from ..terminal.rows import Row, Span, joined, rows_of
from ..terminal.transcript import FRAME_SECONDS, Transcript, attachment_rows
from .screen import Screen, View

MODE_ORDER = ("ask", "edit", "auto", "plan")  # Of Shift-Tab. `unrestricted` is never reached by a stray key.
MODE_STYLES = {"plan": "cyan", "ask": "", "edit": "green", "auto": "magenta", "unrestricted": "red"}
MODE_DELAY = 0.6  # Seconds. During a turn, the modes that Shift-Tab only passes through must not take effect.
MAX_DIFF_ROWS = 40  # Of a change that Galley did not ask about.
MAX_REPLAYED = 300  # Events of a session that is opened again.
ENDINGS = {
    "cancelled": "Interrupted. Say how to go on.",
    "max_tokens": "The reply was cut off at the model's output limit.",
    "refusal": "The model refused.",
}


class SessionView(View):
    def __init__(self, screen: Screen, cwd: Path) -> None:
        self.transcript = Transcript(cwd, MAX_DIFF_ROWS)
        self.session: Session | None = None
        self.waiting: list[UserMessage] = []  # What the user has sent during the turn, and the model has not seen.
        self.attached: dict[int, list[str]] = {}  # For a message that is not shown yet, by its `id`, its files.
        self.context: events.ContextUsed | None = None
        self._screen = screen
        self._started = 0.0
        self._next_mode: tuple[str, asyncio.TimerHandle] | None = None

    @property
    def job_count(self) -> int:
        """Of the background jobs that are running."""
        return sum(job.is_running for job in self.session.find(JobTracker).jobs) if self.session else 0

    # What the screen asks for

    def is_busy(self) -> bool:
        return bool(self.session and self.session.is_busy)

    def finished(self, width: int) -> str:
        return to_ansi(lines_of(self.transcript.take(), width))

    def live(self, width: int, height: int) -> str:
        is_working = self.is_busy() and not self._screen.dialogs.current
        blocks = self.transcript.live(self._started if is_working else None, "Escape cancels")
        blocks += [Row(((shorten(it.text), "dim"),), ("  ↳ ", "cyan"), wraps=False) for it in self.waiting]
        return to_ansi(lines_of(blocks, width - 1, crop=True)[-height:] if height else [])

    def status(self, width: int, hint: str) -> str:
        spans = [(hint, "dim")] if hint else self._facts(width - 3)
        return to_ansi(lines_of([Row(tuple(spans), ("  ", ""), wraps=False)], width - 1, crop=True))

    def last_words(self) -> str:
        if not (self.session and self.session.user_messages()):
            return ""
        return f"To come back, run: galley chat --session {self.session.id[:8]}"

    def environment(self) -> dict[str, str] | None:
        return self.session and self.session.secrets.environment()

    def cancel(self) -> None:
        if self.session:
            self.session.cancel()

    def next_mode(self) -> None:
        if not (session := self.session):
            return
        shown = self._mode(session)
        mode = MODE_ORDER[(MODE_ORDER.index(shown) + 1) % len(MODE_ORDER)] if shown in MODE_ORDER else MODE_ORDER[0]
        if self._next_mode:
            self._next_mode[1].cancel()
        self._next_mode = mode, asyncio.get_running_loop().call_later(MODE_DELAY, self.settle_mode)
        if not session.is_busy:
            self.settle_mode()

    def unfold(self) -> None:
        if card := self.transcript.last_call:
            self.add(self.transcript.whole_call(card))

    # What the conversation tells it

    def settle_mode(self) -> None:
        if self.session and self._next_mode:
            (mode, timer), self._next_mode = self._next_mode, None
            timer.cancel()
            self.session.choose("mode", mode)

    def open(self, session: Session, past: Sequence[events.Event]) -> None:
        """Begin to show this session, with the conversation so far."""
        self.session, self.waiting, self.context = session, [], None
        self.transcript.cwd, self.transcript.last_call = Path(session.roots[0]), None
        if len(past) > MAX_REPLAYED:
            self.say(f"This is the end of a longer session. `galley sessions show {session.id[:8]}` prints all of it.")
        for event in past[-MAX_REPLAYED:]:
            self.transcript.show(event)
        self.transcript.end_turn()
        self._screen.redraw()

    def show(self, event: events.Event) -> None:
        self.transcript.show(event)
        match event:
            case events.Prompted(_, message):
                self.waiting = [it for it in self.waiting if it is not message]
                self.transcript.add(attachment_rows(self.attached.pop(id(message), [])), "prompt")
                self._started = self._started or time.monotonic()
            case events.ContextUsed():
                self.context = event
            case events.TurnEnded(_, report):
                self._started = 0
                self.transcript.add(_ending(report))
            case _:
                pass
        self._screen.redraw()

    def add(self, blocks: Iterable[Block]) -> None:
        self.transcript.add(blocks)
        self._screen.redraw()

    def say(self, text: str) -> None:
        self.add(rows_of(text, "dim"))

    def fail(self, error: object) -> None:
        self.add(rows_of(str(error), "red", ("✗ ", "bold red")))

    async def animate(self) -> None:
        """Keep the spinner turning and the count of jobs right, until this is cancelled."""
        while True:
            jobs = self.job_count
            await asyncio.sleep(FRAME_SECONDS)
            if self.is_busy() or jobs != self.job_count:
                self._screen.redraw()

    def _mode(self, session: Session) -> str:
        return self._next_mode[0] if self._next_mode else session.choices.mode

    def _facts(self, width: int) -> list[Span]:
        """On a narrow terminal the model's name gives way, so that the mode and the figures always show."""
        if not (session := self.session):
            return []
        mode, model, context = self._mode(session), session.choices.model or "no model", self.context
        share = context and f"{context.used / context.size:.0%}"
        spent = session.spend.cost
        cost = None if spent is None else f"${spent:.{2 if spent >= 0.1 else 4}f}"
        jobs = self.job_count and pluralize(self.job_count, "job")
        text = joined([model, share and f"{share} of context", cost, jobs])
        if cell_len(f"{mode} · {text}") > width:
            name, rest = text_of([(model.rpartition("/")[2], "")]), joined([share, cost])
            name.truncate(max(width - len(f"{mode} ·  · {rest}"), 4), overflow="ellipsis")
            text = joined([name.plain, rest])
        return [(mode, f"bold {MODE_STYLES.get(mode, '')}"), (f" · {text}", "dim")]


def _ending(report: Report) -> list[Row]:
    outcome = report.outcome
    problem = outcome.error or (report.unmet if outcome.reason == "done" else ENDINGS.get(outcome.reason))
    if problem:
        advice = " You can also send /login." if isinstance(outcome.error, AuthError) else ""
        return rows_of(f"{problem}{advice}", "red" if outcome.error else "", ("✗ ", "bold red"))
    if not report.changed_files:
        return []
    changed = f"{pluralize(len(report.changed_files), 'file')} changed"
    return rows_of(joined([changed, f"{report.elapsed:.0f} s", "/diff shows it, and /undo takes it back"]), "dim")
