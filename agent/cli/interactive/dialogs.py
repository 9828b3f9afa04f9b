"""A list to choose from, with a line to type in. Questions and pickers are both such dialogs.

A question may come while the user is typing a prompt. It then waits until they send that prompt or press Tab. In any
case it gets the keyboard only once the keys have been still for a moment. So words that were meant for the prompt
never answer it.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import BufferControl, ConditionalContainer, Container, FormattedTextControl, HSplit, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.utils import get_cwidth

from ...base.text import escape_controls

STILL_SECONDS = 0.5  # A question waits for the keyboard until no key has come for this long.
LONE_KEY_SECONDS = 0.35  # A choice's key counts if no other follows within this time, and so it begins no word.
MAX_SHOWN = 8  # Choices.
MAX_ALIGNED = 14  # Columns. Shorter labels are padded, so that their details line up.


@dataclass(frozen=True)
class Choice:
    value: str
    label: str
    detail: str = ""
    key: str = ""  # A letter takes this choice when it is pressed alone. A digit selects it, and Enter takes it.


@dataclass(frozen=True)
class Dialog:
    title: str
    choices: Sequence[Choice] = ()
    placeholder: str = ""  # What the empty line says.
    takes_words: bool = False  # Whether typed words are an answer.
    is_picker: bool = False  # The user has opened it. It has the keyboard at once, and typing narrows its list.
    selected: str | None = None  # The value of the choice that Enter takes at first.


Reply = Choice | str | None
"""A choice, or the words that were typed, which may be empty, or None if the user has pressed Escape."""


class Dialogs:
    """Shows one dialog at a time."""

    def __init__(self, draft: Buffer) -> None:
        self.current: Dialog | None = None
        self.line = Buffer(multiline=False, on_text_changed=self._on_typing)
        self._draft = draft
        self._lock = asyncio.Lock()
        self._reply: asyncio.Future[Reply] | None = None
        self._selected: int | None = None
        self._last_key = 0.0
        self._waits_for_tab = False
        self._lone_key: asyncio.TimerHandle | None = None
        self._has_keyboard, self._is_line_empty = False, True
        self.has_keyboard = Condition(lambda: self._has_keyboard)
        self.is_waiting = Condition(lambda: self.current is not None and not self._has_keyboard)

        placeholder = AfterInput(lambda: [("dim", self.current.placeholder if self.current else "")])
        control = BufferControl(self.line, [ConditionalProcessor(placeholder, Condition(lambda: not self.line.text))])
        line = Window(control, dont_extend_height=True, wrap_lines=True, get_line_prefix=_prefix)
        text = Window(FormattedTextControl(self._text), dont_extend_height=True, wrap_lines=True)
        parts = [text, ConditionalContainer(line, self.has_keyboard)]
        self.container = ConditionalContainer(HSplit(parts), self.has_keyboard | self.is_waiting)

    def unless_focused(self, container: Container) -> Container:
        return ConditionalContainer(container, ~self.has_keyboard | Condition(lambda: bool(self._draft.text)))

    async def ask(self, dialog: Dialog, at_once: bool = False) -> Reply:
        """`at_once` is for a dialog that follows from an answer which the user has just given."""
        async with self._lock:
            self.current, self._reply = dialog, asyncio.get_running_loop().create_future()
            values = [choice.value for choice in dialog.choices]
            self._selected = values.index(dialog.selected) if dialog.selected in values else self._first()
            self._waits_for_tab = False
            self.note_key()
            waiting = asyncio.create_task(self._take_keyboard_when_still())
            if dialog.is_picker or at_once:
                self.take_keyboard()
            get_app().invalidate()
            try:
                return await self._reply
            finally:
                waiting.cancel()
                self.give_keyboard_back()
                self.current = None

    def note_key(self) -> None:
        self._last_key = time.monotonic()
        self._waits_for_tab |= bool(self._draft.text)

    def note_sent_prompt(self) -> None:
        self._waits_for_tab = False

    def take_keyboard(self) -> None:
        self._has_keyboard = True
        get_app().layout.focus(self.line)
        get_app().invalidate()

    def give_keyboard_back(self) -> None:
        """Words in the dialog's line that were not sent go to the prompt, so that they are not lost."""
        if self._has_keyboard and get_app().is_running:
            get_app().layout.focus(self._draft)
        self._has_keyboard = False
        if self.line.text and self.current and not self.current.is_picker:
            self._draft.cursor_position = len(self._draft.text)
            self._draft.insert_text("\n" * bool(self._draft.text) + self.line.text, fire_event=False)
            self.line.text = ""
        self.clear_line()
        get_app().invalidate()

    def clear_line(self) -> None:
        """Words go to the history, from where Up brings them back."""
        if len(self.line.text) > 1 and self.current and not self.current.is_picker:
            self._draft.history.append_string(self.line.text)
            self._draft.reset(self._draft.document)  # This reads the history again.
        self.line.text = ""  # Unlike `reset`, this counts as typing.
        self.line.reset()

    def paste(self, text: str) -> None:
        """A pasted letter is not a key that was pressed."""
        self.line.insert_text("\n".join(text.splitlines()))
        self._cancel_lone_key()

    def move(self, step: int) -> None:
        """Up selects nothing at first, since Up and Enter is the habit for sending the last prompt again."""
        if (count := len(self._shown())) and (self._selected is not None or step > 0):
            self._selected = 0 if self._selected is None else (self._selected + step) % count

    def accept(self) -> None:
        """What Enter does. A question selects nothing by itself, so a stray Enter does not answer it."""
        dialog, typed = self.current, self.line.text.strip()
        if not dialog:
            return
        if self._selected is not None and (shown := self._shown()):
            self._finish(shown[self._selected])
        elif dialog.takes_words and (typed or not dialog.choices):
            self._finish(typed)

    def dismiss(self) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(None)

    def height(self) -> int:
        """In lines, with those that are wrapped."""
        columns, text = get_app().output.get_size().columns, "".join(fragment[1] for fragment in self._text())
        return sum(get_cwidth(line) // columns + 1 for line in text.split("\n")) + 1 if self.current else 0

    async def _take_keyboard_when_still(self) -> None:
        while True:
            is_still = time.monotonic() - self._last_key >= STILL_SECONDS
            if is_still and not (self._waits_for_tab or self._draft.text) and get_app().current_buffer is self._draft:
                self.take_keyboard()
            await asyncio.sleep(0.05)

    def _finish(self, reply: Reply) -> None:
        if self._reply and not self._reply.done():
            self.clear_line()
            self._reply.set_result(reply)

    def _on_typing(self, _: Buffer) -> None:
        self._cancel_lone_key()
        was_empty, self._is_line_empty = self._is_line_empty, not self.line.text
        typed = self.line.text.lower()
        choices = self.current.choices if typed and self.current and not self.current.is_picker else ()
        named = next((at for at, it in enumerate(choices) if typed in (it.key, it.label.lower())), None)
        self._selected = self._first() if named is None else named
        if named is not None and was_empty and typed.isalpha() and typed == choices[named].key:
            self._lone_key = asyncio.get_running_loop().call_later(LONE_KEY_SECONDS, self._finish, choices[named])

    def _cancel_lone_key(self) -> None:
        if self._lone_key:
            self._lone_key.cancel()

    def _first(self) -> int | None:
        return 0 if self.current and self.current.is_picker else None

    def _shown(self) -> Sequence[Choice]:
        dialog, typed = self.current, self.line.text.strip()
        if not (dialog and dialog.is_picker and typed):
            return dialog.choices if dialog else ()
        words = typed.lower().split()
        found = [it for it in dialog.choices if all(word in f"{it.label} {it.detail}".lower() for word in words)]
        is_new = dialog.takes_words and all(it.value != typed for it in found)
        return [*found, Choice(typed, typed, "as typed")] if is_new else found

    def _text(self) -> StyleAndTextTuples:
        if not (dialog := self.current):
            return []
        fragments: StyleAndTextTuples = [("bold", _one_line(dialog.title))]
        if not self._has_keyboard:  # The choices appear only once their keys work.
            advice = [("ansiyellow bold", "\n! "), ("", "Tab answers it. Your words are kept.")]
            return [*fragments, *advice] if self._waits_for_tab or self._draft.text else fragments
        choices, (rows, columns) = self._shown(), get_app().output.get_size()
        room = max(min(MAX_SHOWN, rows - 7), 2)
        start = max(min((self._selected or 0) - room // 2, len(choices) - room), 0)
        widths = (len(choice.label) for choice in dialog.choices if choice.detail)
        label_width = min(max(widths, default=0), MAX_ALIGNED)
        for position, choice in enumerate(choices[start : start + room], start):
            is_selected, key = position == self._selected, f"{choice.key:<2} " if choice.key else ""
            style = "ansicyan bold" if is_selected else ""
            label, detail = _one_line(choice.label).ljust(label_width), f"  {_one_line(choice.detail)}".rstrip()
            if dialog.is_picker:  # Each takes one line, so that the list does not jump.
                label = _cut(label, columns - 3)
                detail = _cut(detail, columns - 3 - get_cwidth(label))
            fragments += [
                (style, "\n› " if is_selected else "\n  "),
                (f"{style} bold", key),
                (style, label),
                ("dim", detail),
            ]
        if len(choices) > room or (dialog.choices and not choices):
            fragments.append(
                ("dim", f"\n  {(self._selected or 0) + 1} of {len(choices)}" if choices else "\n  Nothing matches.")
            )
        return fragments


def _prefix(line: int, wraps: int) -> StyleAndTextTuples:
    return [("ansiyellow bold", "  " if line or wraps else "? ")]


def _one_line(text: str) -> str:
    return escape_controls(" ".join(text.split()))


def _cut(text: str, width: int) -> str:
    if get_cwidth(text) <= width:
        return text
    text = text[: max(width, 0)]
    while text and get_cwidth(text) >= width:
        text = text[:-1]
    return text and f"{text}…"
