"""What the keys do, beyond the line editing that prompt_toolkit brings."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition, FilterOrBool, has_completions, has_focus, has_selection, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from .programs import edit_in_editor

if TYPE_CHECKING:
    from .screen import Screen

HELP = {
    "Enter": "Send. During a turn, this steers it",
    "Alt-Enter, Ctrl-J": "Begin a new line. So does \\ and then Enter",
    "Tab": "Complete a /command, an @file or an @agent",
    "Up, Down, Ctrl-R": "Bring back or search earlier prompts",
    "Ctrl-G": "Write the prompt in your $EDITOR",
    "Escape": "Cancel the turn",
    "Shift-Tab": "Change the mode",
    "Ctrl-O": "Show all of the last call",
    "Ctrl-C": "Clear the prompt, or else cancel the turn",
    "Ctrl-D": "Leave",
    "!command": "Run a command of your own, with no terminal. The model gets its output",
}
SHIFT_ENTER = "\x1b[27;2;13~"  # Some terminals send this, and prompt_toolkit reports it as Enter.
SECOND_CTRL_C_SECONDS = 2

# Alt and a key arrive together, as Escape and that key. Without this, a lone Escape would wait for a second key.
_is_last_key = Condition(lambda: not get_app().key_processor.input_queue)


def key_bindings(screen: Screen) -> KeyBindings:
    keys, dialogs, draft = KeyBindings(), screen.dialogs, screen.draft
    in_prompt, in_dialog = has_focus(draft), dialogs.has_keyboard
    is_empty = Condition(lambda: not get_app().current_buffer.text)
    actions = _Actions(screen)

    def bind(sequence: str, when: FilterOrBool, action: Callable[[], object]) -> None:
        def handle(_: KeyPressEvent) -> None:
            action()

        keys.add(*sequence.split(), filter=when)(handle)

    keys.add("enter", filter=in_prompt)(actions.send)
    bind("escape enter", in_prompt, actions.new_line)
    bind("c-j", in_prompt, actions.new_line)
    bind("tab", in_prompt, actions.complete)
    bind("backspace", in_prompt & ~has_selection, actions.delete_and_complete)
    keys.add("c-g", filter=in_prompt)(actions.edit)
    keys.add("c-x", "c-e", filter=in_prompt)(actions.edit)

    bind("enter", in_dialog, dialogs.accept)
    keys.add(Keys.BracketedPaste, filter=in_dialog)(actions.paste_in_dialog)
    for key, step in (("up", -1), ("c-p", -1), ("down", 1), ("c-n", 1), ("tab", 1)):
        bind(key, in_dialog, partial(dialogs.move, step))

    keys.add("escape", filter=~is_searching, eager=_is_last_key)(actions.escape)
    keys.add("c-c", filter=~is_searching)(actions.interrupt)
    bind("s-tab", ~has_completions, lambda: screen.view.next_mode())
    bind("c-o", True, lambda: screen.view.unfold())
    bind("c-d", is_empty & ~is_searching, screen.leave)
    bind("c-z", True, lambda: get_app().suspend_to_background())
    return keys


class _Actions:
    def __init__(self, screen: Screen) -> None:
        self._screen, self._draft, self._dialogs = screen, screen.draft, screen.dialogs
        self._interrupted_at = -float(SECOND_CTRL_C_SECONDS)

    def send(self, event: KeyPressEvent) -> None:
        draft = self._draft
        if event.data == SHIFT_ENTER:
            self.new_line()
        elif draft.document.char_before_cursor == "\\":
            draft.delete_before_cursor()
            self.new_line()
        elif self._enter_completes():
            self.complete()
        elif text := draft.text.strip("\n").rstrip():
            self._screen.sent.put_nowait(text)
            draft.reset(append_to_history=True)
            self._dialogs.note_sent_prompt()

    def new_line(self) -> None:
        self._draft.newline(copy_margin=False)

    def complete(self) -> None:
        """Take the selected completion, or else the first. With none, go to a question that is waiting."""
        if (state := self._draft.complete_state) and state.completions:
            self._draft.apply_completion(chosen := state.current_completion or state.completions[0])
            if not chosen.text.endswith("/"):
                self._draft.insert_text(" ")
        elif self._dialogs.is_waiting():
            self._dialogs.take_keyboard()
        else:
            self._draft.start_completion()

    def delete_and_complete(self) -> None:
        self._draft.delete_before_cursor()
        self._draft.start_completion()

    def paste_in_dialog(self, event: KeyPressEvent) -> None:
        self._dialogs.paste(event.data)

    def escape(self, event: KeyPressEvent) -> None:
        if self._draft.complete_state:
            self._draft.cancel_completion()
        elif self._dialogs.has_keyboard():
            self._dialogs.dismiss()
        else:
            self._screen.view.cancel()

    def interrupt(self, event: KeyPressEvent) -> None:
        """A prompt that is cleared goes to the history, from where Up brings it back."""
        if self._dialogs.line.text:
            self._dialogs.clear_line()
        elif self._draft.text and not self._dialogs.has_keyboard():
            self._draft.reset(append_to_history=True)
        elif self._dialogs.current or self._screen.view.is_busy():
            self.escape(event)
        elif time.monotonic() - self._interrupted_at < SECOND_CTRL_C_SECONDS:
            self._screen.leave()
        else:
            self._interrupted_at, self._screen.hint = time.monotonic(), "Press Ctrl-C again, or Ctrl-D, to leave"

    async def edit(self, event: KeyPressEvent) -> None:
        if (environment := self._screen.view.environment()) is None:
            return
        try:
            text = await edit_in_editor(self._draft.text, environment)
        except OSError as error:
            self._screen.warn(f"{error}\n")
        else:
            self._dialogs.give_keyboard_back()
            self._draft.text, self._draft.cursor_position = text, len(text)

    def _enter_completes(self) -> bool:
        """It sends a name that has been typed whole, and a command that has been selected."""
        if not ((state := self._draft.complete_state) and state.completions):
            return False
        if state.current_completion:
            return not self._draft.text.startswith("/")
        typed = state.original_document.text_before_cursor
        return all(typed[it.start_position :] != it.text.removesuffix("/") for it in state.completions)
