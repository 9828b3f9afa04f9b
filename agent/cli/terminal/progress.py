"""Shows the turn of `galley run`: its progress and its questions on stderr, and only its result on stdout."""

import json
import os
import shlex
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ....providers.messages import UserMessage
from ....tools.text import pluralize
from ...api import Event, Result
from ...base import events
from ...base.cards import Card
from ...core.user import Decision, FormReply, PermissionRequest, Question
from ...sessions.session import Session
from .answers import WIDER_WORDS, read_answer
from .calls import output_rows, subject_rows, title_rows
from .console import is_terminal
from .diffs import diff_rows
from .keyboard import Keyboard, has_terminal
from .rows import INDENT, Row, rows_of
from .streams import print_err, print_out

Format = Literal["text", "json", "jsonl"]


class PlainProgress:
    """Prints progress as plain lines, which suit a pipe or a log. To the session, it is also the user."""

    _session: Session

    def __init__(self, is_demo: bool = False) -> None:
        """In the demo, each question is shown and then allowed."""
        self._is_demo = is_demo
        self._keyboard = Keyboard()
        # The model's text is held back until a tool call follows it. Otherwise it is the answer, which goes to stdout.
        self._held_text: list[events.Chunk] = []
        self._calls_shown: set[str] = set()
        self._diffs_shown: set[str] = set()
        self._postponed: list[events.Event] | None = None  # While the user is asked, events wait here.

    @property
    def cwd(self) -> Path:
        return Path(self._session.roots[0])

    def begin(self, session: Session) -> None:
        self._session = session

    def stop(self) -> None:
        """Erase whatever was drawn only for the duration of the turn."""

    def print_rows(self, rows: Iterable[Row]) -> None:
        if lines := [_plain_text(row) for row in rows]:
            print_err("\n".join(lines))

    def show(self, event: events.Event) -> None:
        match event:
            case _ if self._postponed is not None:
                self._postponed.append(event)
            case events.Chunk(message_id, thought=False):
                if self._held_text and self._held_text[0].message_id != message_id:
                    self._held_text.clear()
                self._held_text.append(event)
            case events.Answer(text):
                self._held_text = [events.Chunk("", text)]
            case Card():
                self._print_call(event)
            case events.Notice(text):
                print_err(text)
            case events.Checklist(steps=steps):
                for step in steps:
                    print_err(f"  [{'x' if step.status == 'completed' else ' '}] {step.text}")
            case events.Compacting(status="completed"):
                print_err("The earlier conversation was summarised to fit the context window.")
            case _:
                pass

    def show_question(self, request: PermissionRequest) -> None:
        self._diffs_shown.add(request.card.id)
        self.print_rows([*subject_rows(request, self.cwd), *title_rows(request.card, ("Allow: ", ""), whole=True)])

    async def approve(self, request: PermissionRequest) -> Decision:
        if self._is_demo:
            self.show_question(request)
            self.print_rows(rows_of("Galley would ask for your permission here. The demo says yes.", "yellow", INDENT))
            return "allow"
        if not has_terminal():
            rules = " ".join(f"--allow {shlex.quote(rule)}" for rule in request.scope)
            flags = " or ".join(filter(None, [rules, request.mode and f"--mode {request.mode}"]))
            print_err(f"  There is no terminal to ask on. {flags or 'No flag'} would allow it.")
            return "absent"
        self.show_question(request)
        self.print_rows(_hint_rows(request))
        typed = await self._ask("[y/N] ")
        if (answer := read_answer(typed, request)) is None:
            self._keyboard.kept += filter(None, [typed])
        decision, words = answer or ("reject", "")
        if words and not self._session.steer(UserMessage.of(words)):
            self._keyboard.kept.append(words)
        return decision

    async def answer(self, question: Question) -> FormReply | None:
        """Put the model's question to the user. A number stands for that choice."""
        if not (question.is_from_model and has_terminal()):
            return None
        choices: list[str] = question.fields["answer"].get("enum", [])
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        rows = rows_of(question.text, "bold")
        rows += [row for number, choice in numbered.items() for row in rows_of(choice, "", (f"  {number}. ", ""))]
        self.print_rows(
            [*rows, *rows_of(f"Type {'a number or ' * bool(choices)}your answer. To give none, press Enter.", "dim")]
        )
        typed = await self._ask("Answer: ")
        return {"answer": typed if typed in choices else numbered.get(typed, typed)} if typed else "declined"

    def print_summary(self, result: Result) -> None:
        if result.steps:
            tokens = result.usage["totalTokens"]
            facts = [
                f"{pluralize(len(result.changed_files), 'file')} changed",
                f"{tokens:,} tokens" if tokens else "tokens not reported",
                "cost not known" if result.cost is None else f"${result.cost:.4f}",
                f"{result.seconds:.1f} s",
            ]
            self.print_rows(rows_of(", ".join(facts), "dim"))
        self._keyboard.print_kept()

    async def _ask(self, prompt: str) -> str:
        self._postponed = postponed = list[events.Event]()
        try:
            return await self._keyboard.ask(prompt)
        finally:
            self._postponed = None
            for event in postponed:
                self.show(event)

    def _print_call(self, card: Card) -> None:
        """A call is named as it starts, so that a log shows what is running."""
        if message := "".join(chunk.text for chunk in self._held_text).strip():
            print_err(message)
        self._held_text.clear()
        if card.id not in self._calls_shown:
            self._calls_shown.add(card.id)
            self.print_rows(title_rows(card, ("" if card.face.kind == "execute" else "> ", ""), whole=True))
        if card.status == "completed" and card.id not in self._diffs_shown:
            self.print_rows(diff_rows(card.face.diffs, self.cwd, card.face.title))
        if card.finished:
            self.print_rows(output_rows(card))


def _plain_text(row: Row) -> str:
    """On a terminal, prose is wrapped between words."""
    text, indent = row.plain.rstrip(), " " * len(row.mark[0])
    with suppress(OSError):
        if row.wraps and len(text) > (width := os.get_terminal_size(2).columns) > len(indent):
            return textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)
    return text


def _hint_rows(request: PermissionRequest) -> list[Row]:
    labels = request.options
    effects = {"y": labels["allow"], "n": "Reject it. Words after the n go to the model"}
    effects |= {word: labels[decision] for word, decision in WIDER_WORDS.items() if decision in labels}
    return [row for word, effect in effects.items() for row in rows_of(effect, "dim", (f"  {word:9}", "cyan"))]


def open_progress(output: Format = "text", is_demo: bool = False) -> PlainProgress:
    """JSON events get plain progress, since they may reach the same terminal, where they would break a drawing."""
    if output == "jsonl" or not is_terminal(2) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return PlainProgress(is_demo)
    from .live import LiveProgress  # It imports rich, which is slow to load.

    return LiveProgress(is_demo)


def print_event(event: Event) -> None:
    print_out(json.dumps(event))  # This JSON is printable ASCII, so `print_out` has nothing to escape.


def print_result(result: Result, output: Format, progress: PlainProgress | None = None) -> None:
    """With `progress`, its summary follows the answer. An error is always the last line."""
    if output != "text":
        print_event(({"type": "result"} if output == "jsonl" else {}) | result.to_json())
    elif result.output is not None:
        print_out(json.dumps(result.output))
    elif result.text.strip():
        print_out(result.text.strip("\n"))
    if progress:
        progress.print_summary(result)
    if result.error:
        print_err(f"galley: {result.error}")
