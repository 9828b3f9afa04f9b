"""The lower edge of the terminal: what is still changing, any dialog, the prompt and the status line.

It never uses the alternate screen. What is finished is printed above it, so the terminal's own scrolling, search and
copying work.
"""

import asyncio
import sys
from collections import deque
from typing import TextIO, cast

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, DynamicCompleter
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from ..terminal.streams import print_out, printable
from .dialogs import Dialogs
from .halves import join_halves
from .history import PromptHistory
from .keys import key_bindings
from .reflow import Reflow

MAX_PROMPT_LINES, MAX_COMPLETIONS = 12, 8
FRAME_INTERVAL = 1 / 30  # Seconds, at least, between two frames.
STYLE = {  # As in `rows`, no style has a background, or a colour that is not one of the terminal's own.
    "completion-menu": "noinherit",
    "completion-menu.completion": "noinherit",
    "completion-menu.completion.current": "noinherit ansicyan bold",
    "completion-menu.meta.completion": "noinherit dim",
    "completion-menu.meta.completion.current": "noinherit ansicyan",
    "scrollbar.background": "noinherit",
    "scrollbar.button": "noinherit reverse dim",
    "control-character": "ansicyan",
    "search": "noinherit reverse",
    "incsearch": "noinherit reverse",
}


class View:
    """What the screen shows, and what its keys act on. This one stands in while Galley loads.

    The texts that it returns are ready for the terminal, and each of their lines ends in a line break.
    """

    def is_busy(self) -> bool:
        return False

    def finished(self, width: int) -> str:
        """What has been finished since the last call."""
        return ""

    def live(self, width: int, height: int) -> str:
        return ""

    def status(self, width: int, hint: str) -> str:
        return ""

    def last_words(self) -> str:
        """Plain text for after the screen has gone."""
        return ""

    def environment(self) -> dict[str, str] | None:
        """The variables for the user's editor, or None while it is not known which of them are keys."""
        return None

    def cancel(self) -> None:
        """Cancel the turn."""

    def next_mode(self) -> None:
        """Go on to the next mode."""

    def unfold(self) -> None:
        """Show all of the last call."""


class Screen:
    def __init__(self) -> None:
        self.view = View()
        self.completer: Completer | None = None
        self.history = PromptHistory()
        self.hint = ""  # It is shown in the status line until the next key.
        self.first_frame = asyncio.Event()
        self.sent = asyncio.Queue[str]()  # What the user has sent, and Galley has not taken up yet.
        completer = DynamicCompleter(lambda: self.completer)
        self.draft = Buffer(multiline=True, history=self.history, completer=completer, complete_while_typing=True)
        self.dialogs = Dialogs(self.draft)
        for buffer in (self.draft, self.dialogs.line):
            buffer.on_text_insert += join_halves
        self._warnings = deque[str]()
        self._frames = _WholeFrames(sys.stdout)
        output = create_output(cast(TextIO, self._frames))
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # Asking for the cursor's place would stretch the screen to the last line.
        self.app: Application[None] = Application(
            self._layout(),
            style=Style.from_dict(STYLE),
            include_default_pygments_style=False,
            key_bindings=key_bindings(self),
            erase_when_done=True,
            min_redraw_interval=FRAME_INTERVAL,
            before_render=self._begin_frame,
            after_render=self._end_frame,
            output=output,
        )
        self._reflow = Reflow(self.app)
        self.app.ttimeoutlen = 0.05  # How long a lone Escape waits, since it could begin another key's code.
        self.app.key_processor.before_key_press += self._note_key

    async def run(self) -> None:
        await self.app.run_async(set_exception_handler=False, handle_sigint=False)

    def redraw(self) -> None:
        """Any thread may call this."""
        self.app.invalidate()

    def warn(self, text: str) -> None:
        """Print plain text above the screen. Any thread may call this."""
        self._warnings.append(printable(text))
        self.redraw()

    def leave(self) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    def print_last_words(self) -> None:
        self._print_finished()
        self._frames.release()
        unsent = [*(self.sent.get_nowait() for _ in range(self.sent.qsize())), self.draft.text]
        words = [*(f"Not sent: {text}" for text in unsent if text.strip()), self.view.last_words()]
        if any(words):
            print_out("\n".join(["", *filter(None, words)]))

    def _layout(self) -> Layout:
        search = SearchToolbar(
            forward_search_prompt="Later prompts: ", backward_search_prompt="Earlier prompts: ", ignore_case=True
        )
        control = BufferControl(self.draft, search_buffer_control=search.control, preview_search=True)
        height = Dimension(min=1, max=MAX_PROMPT_LINES)
        prompt = Window(control, height=height, dont_extend_height=True, wrap_lines=True, get_line_prefix=self._prefix)
        parts = [
            Window(FormattedTextControl(self._live), dont_extend_height=True),
            self.dialogs.container,
            self.dialogs.unless_focused(prompt),
            search,
            CompletionsMenu(max_height=MAX_COMPLETIONS, z_index=0),
            Window(FormattedTextControl(self._status), height=1),
        ]
        return Layout(HSplit(parts, align=VerticalAlign.TOP, window_too_small=prompt), focused_element=prompt)

    def _prefix(self, line: int, wraps: int) -> StyleAndTextTuples:
        colour = "ansimagenta" if self.draft.text.startswith("!") else "ansicyan"
        return [(f"{colour} bold", "  " if line or wraps else "❯ ")]

    def _live(self) -> ANSI:
        """Its last line is empty, and separates it from the prompt."""
        rows, columns = self.app.output.get_size()
        prompt = min(self.draft.document.line_count, MAX_PROMPT_LINES)
        below = prompt + self.dialogs.height() + (MAX_COMPLETIONS if self.draft.complete_state else 0)
        return ANSI(self.view.live(columns, max(rows - below - 4, 0)))

    def _status(self) -> ANSI:
        lines = self.draft.document.line_count
        hint = self.hint or (f"{lines:,} lines. Ctrl-G opens them in your editor" if lines > MAX_PROMPT_LINES else "")
        return ANSI(self.view.status(self.app.output.get_size().columns, hint).removesuffix("\n"))

    def _note_key(self, _: object) -> None:
        self.hint = ""
        self.dialogs.note_key()

    def _begin_frame(self, _: object) -> None:
        self._frames.hold()
        self._reflow.erase_if_narrower()
        self._print_finished()

    def _end_frame(self, _: object) -> None:
        self._frames.release()
        self._reflow.note_frame()
        self.first_frame.set()

    def _print_finished(self) -> None:
        warnings = "".join(self._warnings.popleft() for _ in range(len(self._warnings)))
        if text := self.view.finished(self.app.output.get_size().columns) + warnings:
            self.app.renderer.erase()
            self.app.output.write_raw(text)
            self.app.output.flush()


class _WholeFrames:
    """Writes a frame to the terminal in one piece. So nothing flickers, and a paste is never left without its marks
    in the moment between erasing the screen and drawing it again."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._held: list[str] = []
        self._is_holding = False
        self.fileno, self.isatty, self.encoding = terminal.fileno, terminal.isatty, terminal.encoding

    def write(self, text: str) -> None:
        self._held.append(text)

    def flush(self) -> None:
        if self._held and not self._is_holding:
            text, self._held = "".join(self._held), []
            self._terminal.buffer.write(text.encode(self.encoding, "replace"))
            self._terminal.buffer.flush()

    def hold(self) -> None:
        self._is_holding = True

    def release(self) -> None:
        self._is_holding = False
        self.flush()
