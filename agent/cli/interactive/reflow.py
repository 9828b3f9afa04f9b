"""Erases all of the last frame after the terminal has become narrower.

The terminal then wraps the frame's long lines again, so the frame begins higher up than prompt_toolkit believes.
"""

from prompt_toolkit.application import Application
from prompt_toolkit.layout.screen import Screen as Frame


class Reflow:
    def __init__(self, app: Application[None]) -> None:
        self._app = app
        self._frame: Frame | None = None
        self._cursor, self._columns = (0, 0), 0

    def note_frame(self) -> None:
        """Call this after each frame."""
        self._frame = frame = self._app.renderer.last_rendered_screen
        if frame:
            self._cursor = frame.get_cursor_position(self._app.layout.current_window)
            self._columns = self._app.output.get_size().columns

    def erase_if_narrower(self) -> None:
        """Call this before each frame."""
        output, (cursor_column, cursor_row) = self._app.output, self._cursor
        if self._frame is None or (columns := output.get_size().columns) >= self._columns:
            return
        rows = (self._frame.data_buffer[row].items() for row in range(cursor_row))
        last_columns = (max((at for at, cell in row if cell.char != " "), default=0) for row in rows)
        self._app.renderer.erase()
        output.cursor_up(sum(column // columns for column in (*last_columns, cursor_column)))
        output.erase_down()
