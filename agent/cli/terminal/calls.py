"""Draws a tool call: its title, its output, and what a question about it has to show."""

import json
from pathlib import Path

from ....tools.screen import Screen
from ....tools.text import pluralize
from ...base.cards import Card
from ...core.user import PermissionRequest
from ...log.subagent_cards import SubagentCard
from .diffs import diff_rows
from .rows import INDENT, Row, Span, rows_of

KEPT_LINES, KEPT_LINES_OF_FAILURE = 3, 8  # Of the end of a call's output, once the call has ended.
KEPT_LINES_OF_USER = 60  # The user has run such a command in order to see its output.
MAX_TITLE_LINES = 4
OUTPUT_MARK: Span = ("  │ ", "dim")


def title_rows(card: Card, mark: Span, whole: bool = False) -> list[Row]:
    """A subagent's call starts with the subagent's name."""
    agent, title = (card.agent, card.title_without_agent) if isinstance(card, SubagentCard) else ("", card.face.title)
    first, *others = title.split("\n")
    if not whole and len(others) >= MAX_TITLE_LINES:
        others[MAX_TITLE_LINES - 1 :] = [f"… and {pluralize(len(others) - MAX_TITLE_LINES + 1, 'line')} more"]
    is_command = card.face.kind == "execute"
    spans = ((f"[{agent}] " if agent else "", "magenta"), ("$ " * is_command, "cyan"), (first, "bold"))
    wraps = not (whole and is_command)  # A wrap at a space would hide how many spaces there are.
    return [Row(spans, mark, wraps), *(Row(((line, "bold"),), ("    ", ""), wraps) for line in others)]


def output_rows(card: Card, whole: bool = False) -> list[Row]:
    """The end of a command's output, or of a failure's cause. Other output is only for the model."""
    has_failed, is_command = card.status == "failed", card.face.kind == "execute"
    if not (whole or has_failed or is_command) or not card.output.strip():
        return []
    lines = card.output.replace("\r\n", "\n").strip("\n").split("\n")
    kept = KEPT_LINES_OF_USER if card.tool == "user_shell" else KEPT_LINES_OF_FAILURE if has_failed else KEPT_LINES
    if not whole and len(lines) > kept + 1:
        lines = [f"… {pluralize(len(lines) - kept, 'line')} above", *lines[-kept:]]
    style = "" if whole or card.tool == "user_shell" else "red" if has_failed and not is_command else "dim"
    return [Row(((line, style),), OUTPUT_MARK, wraps=not (whole or card.exit_code is not None)) for line in lines]


def live_output_rows(tail: str, count: int) -> list[Row]:
    """The last lines of a running call's output, as a terminal would show them."""
    screen = Screen()
    lines = (screen.feed(tail) + screen.flush()).rstrip("\n").split("\n")[-count:] if tail and count else []
    return [Row(((line, "dim"),), OUTPUT_MARK, wraps=False) for line in lines]


def subject_rows(request: PermissionRequest, cwd: Path) -> list[Row]:
    """All that the user would allow, beyond the call's title, and why Galley asks. Nothing is left out."""
    card = request.card
    rows = diff_rows(card.face.diffs, cwd, card.face.title)
    if card.face.title.endswith("…") and card.face.kind != "execute" and not rows:
        rows += rows_of(json.dumps(card.raw_input, indent=2, ensure_ascii=False), "", INDENT, wraps=False)
    if card.output and card.face.kind != "switch_mode":  # The plan itself has just been shown.
        rows += rows_of(card.output, "", INDENT)
    if request.main_reason:
        rows += rows_of(f"Galley asks because {request.main_reason}.", "", ("  ! ", "bold yellow"))
    return rows
