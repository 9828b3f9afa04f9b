"""The progress of `galley run` on a terminal, drawn as `galley chat` draws it."""

import asyncio
import time
from collections.abc import Generator, Iterable
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.live import Live
from rich.segment import SegmentLines

from ...base import events
from ...core.user import Decision, FormReply, PermissionRequest, Question
from ...sessions.session import Session
from .paint import Block, lines_of
from .progress import PlainProgress
from .rows import BLANK, rows_of
from .streams import diverted_errors
from .transcript import FRAME_SECONDS, Transcript

MAX_LIVE_LINES = 16


class LiveProgress(PlainProgress):
    def __init__(self, is_demo: bool) -> None:
        super().__init__(is_demo)
        # rich would judge a console of Windows by stdout, which may be a file.
        self._console = Console(stderr=True, soft_wrap=True, legacy_windows=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._while_drawn = ExitStack()
        self._has_printed = False
        self._drawing: asyncio.Task[None] | None = None

    def begin(self, session: Session) -> None:
        super().begin(session)
        self._transcript = Transcript(self.cwd, holds_answer=True)
        self._resume()
        self._drawing = asyncio.create_task(self._draw(time.monotonic()))

    def stop(self) -> None:
        if self._drawing:
            self._drawing.cancel()
            self._pause()
            self.print_rows([BLANK] * self._has_printed)

    def print_rows(self, rows: Iterable[Block]) -> None:
        if lines := lines_of(rows, self._console.width):
            self._has_printed = True
            self._console.print(SegmentLines(lines, new_lines=True))

    def show(self, event: events.Event) -> None:
        if not isinstance(event, events.Prompted):
            self._transcript.show(event)

    def show_question(self, request: PermissionRequest) -> None:
        self._transcript.ask(request)
        self.print_rows(self._transcript.take())

    async def approve(self, request: PermissionRequest) -> Decision:
        with self._paused():
            decision = await super().approve(request)
        self._transcript.answered(request)
        return decision

    async def answer(self, question: Question) -> FormReply | None:
        with self._paused():
            self.print_rows([BLANK])
            return await super().answer(question)

    @contextmanager
    def _paused(self) -> Generator[None]:
        self._pause()
        try:
            yield
        finally:
            self._resume()

    def _resume(self) -> None:
        self._live.start()
        self._console.show_cursor()  # rich hides it, and it would stay hidden after Ctrl-Z or a forced exit.
        self._while_drawn.enter_context(diverted_errors(lambda text: self.print_rows(rows_of(text.rstrip("\n")))))

    def _pause(self) -> None:
        self._while_drawn.close()
        self._live.update(SegmentLines([]))
        self.print_rows(self._transcript.take())
        self._live.stop()

    async def _draw(self, started: float) -> None:
        while True:
            if self._live.is_started:
                self.print_rows(self._transcript.take())
                lines = lines_of(self._transcript.live(started), self._console.width, crop=True)
                shown = lines[-min(MAX_LIVE_LINES, self._console.height - 1) :]
                self._live.update(SegmentLines(shown, new_lines=True), refresh=True)
            await asyncio.sleep(FRAME_SECONDS)
