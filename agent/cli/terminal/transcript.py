"""Draws a session's events. What is finished is printed once, and stays in the terminal's own scrollback. What is still
changing is drawn again and again below it."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ....providers.messages import Media
from ....tools.text import pluralize
from ...base import events
from ...base.cards import Card
from ...core.user import PermissionRequest
from .calls import live_output_rows, output_rows, subject_rows, title_rows
from .diffs import diff_rows
from .markdown import MarkdownStream, markdown_blocks
from .paint import Block
from .rows import BLANK, INDENT, Row, Span, joined, rows_of

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME_SECONDS = 0.1
LIVE_OUTPUT_LINES, LIVE_OUTPUT_CHARACTERS = 6, 4000
MAX_PROMPT_ROWS = 30  # The middle of a longer prompt, such as a pasted log, is not printed.
LIVE_STEPS = 8  # Of the checklist.
MAX_LIVE_BLOCKS = 100  # No more are laid out, since no more could be seen.
SUMMARISED = "The earlier conversation was summarised, to make room."
STEP_MARKS: dict[str, tuple[Span, str]] = {  # For each status, the mark and the style of the text.
    "completed": (("  ✓ ", "green"), "dim"),
    "in_progress": (("  ▸ ", "cyan"), "bold"),
    "pending": (("  ○ ", "dim"), ""),
}


@dataclass
class _OpenCall:
    card: Card
    tail: str = ""  # The end of its output.
    is_asked: bool = False  # A question about it is open.
    was_shown: bool = False  # A question has shown its diffs.


class Transcript:
    def __init__(self, cwd: Path, max_diff_rows: int | None = None, holds_answer: bool = False) -> None:
        """With `holds_answer`, text is finished only once a call follows it. The caller prints the answer itself."""
        self.cwd = cwd
        self.last_call: Card | None = None
        self._max_diff_rows, self._holds_answer = max_diff_rows, holds_answer
        self._finished: list[Block] = []
        self._held: list[Block] = []
        self._last_kind: object = None  # Of what was finished last. A blank row separates things of different kinds.
        self._stream: MarkdownStream | None = None
        self._source = ("", False)  # The id of the message that streams, and whether it is reasoning.
        self._calls: dict[str, _OpenCall] = {}
        self._checklist: events.Checklist | None = None
        self._activity = "Working"

    def show(self, event: events.Event) -> None:
        match event:
            case events.Chunk(message_id, text, thought):
                self._stream_for(message_id, thought).feed(text)
            case events.CallOutput(call_id, text) if call_id in self._calls:
                self._calls[call_id].tail = (self._calls[call_id].tail + text)[-LIVE_OUTPUT_CHARACTERS:]
            case (Card() as card) | events.EarlyCard(card):
                self._show_call(card)
            case events.Prompted(_, message):
                self.add(prompt_rows(message.text))
                self._last_kind = "prompt"
                media = (it.name or it.media_type for it in message.content if isinstance(it, Media))
                self.add(attachment_rows(media), "prompt")
            case events.Answer(text) if self._holds_answer:
                self._end_stream()
                self._held = markdown_blocks(text)
            case events.Answer(text):
                self.add(markdown_blocks(text))
            case events.Notice(text):
                self.warn(text)
            case events.Checklist():
                self._checklist = event
            case events.Subagent(_, title, None):
                self.add(rows_of(title, "bold", ("◆ ", "magenta")), "call")
            case events.Compacting(status=status):
                self._activity = "Summarising" if status == "in_progress" else "Working"
                self.add(rows_of(SUMMARISED, "dim") if status == "completed" else [])
            case events.TurnEnded():
                self.end_turn()
            case _:
                pass

    def add(self, blocks: Iterable[Block], kind: object = None) -> None:
        """Finish these after all that came before. Neighbours of one `kind` get no blank row between them."""
        self._end_stream()
        self._append(list(blocks), kind)

    def warn(self, text: str) -> None:
        first, *others = markdown_blocks(text) or [BLANK]
        marked = Row(first.spans, (f"! {first.mark[0]}", "bold yellow")) if isinstance(first, Row) else first
        self.add([marked, *others])

    def ask(self, request: PermissionRequest, shown_title: str = "") -> None:
        """Show all that a question is about, unless the caller's title says it all. Call `answered` afterwards."""
        call = self._calls.setdefault(request.card.id, _OpenCall(request.card))
        call.is_asked, call.was_shown = True, bool(request.card.face.diffs)
        if request.card.face.kind == "switch_mode":
            self._finish_checklist()
        subject = subject_rows(request, self.cwd)
        is_all_in_title = not subject and shown_title == request.card.face.title
        self.add([] if is_all_in_title else [*title_rows(request.card, ("? ", "bold yellow"), whole=True), *subject])

    def answered(self, request: PermissionRequest) -> None:
        if call := self._calls.get(request.card.id):
            call.is_asked = False

    def end_turn(self) -> None:
        self._end_stream()
        self._finish_checklist()
        self._held, self._calls = [], {}

    def whole_call(self, card: Card) -> list[Row]:
        """With nothing folded."""
        diffs = diff_rows(card.face.diffs, self.cwd, card.face.title)
        return [*title_rows(card, _mark_of(card), whole=True), *(diffs or output_rows(card, whole=True))]

    def take(self) -> list[Block]:
        """What has been finished since the last call."""
        if self._stream:
            self._add_text(self._stream.take())
        finished, self._finished = self._finished, []
        return finished

    def live(self, started: float | None, hint: str = "") -> list[Block]:
        """What is still changing. Call `take` first. `started` is when the running turn began, if Galley is at work."""
        text = [*self._held[-MAX_LIVE_BLOCKS:], *(self._stream.preview() if self._stream else ())][-MAX_LIVE_BLOCKS:]
        blocks = [BLANK, *text] if text and self._last_kind != self._source else text
        spinner = (f"{SPINNER[int(time.monotonic() / FRAME_SECONDS) % len(SPINNER)]} ", "cyan")
        calls: list[Row] = []
        for call in (it for it in self._calls.values() if not it.is_asked and it.card.tool != "ask_user"):
            calls += title_rows(call.card, spinner if call.card.status == "in_progress" else ("○ ", "dim"))
            calls += live_output_rows(call.tail, 0 if call.card.tool == "task" else LIVE_OUTPUT_LINES)
        blocks += [BLANK, *calls] if calls and (text or self._last_kind != "call") else calls
        if started is not None:
            facts = joined([f"{time.monotonic() - started:.0f} s", hint])
            blocks += [BLANK, Row(((f"{self._activity} ", "cyan"), (facts, "dim")), spinner, wraps=False)]
            blocks += _checklist_rows(self._checklist, LIVE_STEPS) if self._checklist else []
        return blocks

    def _stream_for(self, message_id: str, thought: bool) -> MarkdownStream:
        if self._stream is None or self._source != (message_id, thought):
            self._end_stream()
            self._held = []  # It was an attempt that has been replaced, or an answer that a check has sent back.
            self._stream, self._source = MarkdownStream("dim italic" if thought else ""), (message_id, thought)
            self._activity = "Thinking" if thought else "Writing"
        return self._stream

    def _end_stream(self) -> None:
        if stream := self._stream:
            self._stream, self._activity = None, "Working"
            self._add_text(stream.close())

    def _add_text(self, blocks: list[Block]) -> None:
        if self._holds_answer and not self._source[1]:
            self._held += blocks
        else:
            self._append(blocks, self._source)

    def _append(self, blocks: list[Block], kind: object) -> None:
        if blocks:
            self._finished += blocks if kind is not None and kind == self._last_kind else [BLANK, *blocks]
            self._last_kind = kind

    def _show_call(self, card: Card) -> None:
        self._end_stream()
        held, self._held = self._held, []
        self._append(held, None)
        if not card.finished:
            self._calls.setdefault(card.id, _OpenCall(card)).card = card
            return
        call = self._calls.pop(card.id, None)
        if card.face.kind == "think" and card.tool == "plan" and card.status == "completed":
            return  # The checklist shows it.
        self.last_call = card
        diffs = [] if call and call.was_shown else diff_rows(card.face.diffs, self.cwd, card.face.title)
        if (limit := self._max_diff_rows) and len(diffs) > limit + 1:
            diffs[limit:] = rows_of(f"… {pluralize(len(diffs) - limit, 'line')} more", "dim", ("       ", ""))
        details = [*diffs, *output_rows(card)]
        self._append([*title_rows(card, _mark_of(card)), *details], "call")
        self._last_kind = None if details else "call"

    def _finish_checklist(self) -> None:
        if checklist := self._checklist:
            self._checklist = None
            heading = Row(((f"Plan: {checklist.done} of {len(checklist.steps)} done", "bold"),))
            self.add([heading, *_checklist_rows(checklist, None)] if checklist.steps else [])


def prompt_rows(text: str) -> list[Row]:
    rows = rows_of(text.strip("\n"), "bold", ("❯ ", "bold cyan"))
    if (folded := len(rows) - MAX_PROMPT_ROWS) > 1:
        rows[MAX_PROMPT_ROWS - 5 : -5] = rows_of(f"… {folded:,} lines more", "dim", INDENT)
    return rows


def attachment_rows(names: Iterable[str]) -> list[Row]:
    return [Row(((f"Attached {name}", "dim"),), INDENT) for name in names]


def _mark_of(card: Card) -> Span:
    return ("✗ ", "bold red") if card.status == "failed" else ("● ", "green")


def _checklist_rows(checklist: events.Checklist, limit: int | None) -> list[Row]:
    """With a limit, each step takes one line, and those around the first that is not done are shown."""
    start = max(min(checklist.done - 1, len(checklist.steps) - limit), 0) if limit else 0
    rows: list[Row] = []
    for step in checklist.steps[start:][:limit]:
        mark, style = STEP_MARKS[step.status]
        rows.append(Row(((" ".join(step.text.split()), style),), mark, wraps=not limit))
    return rows
