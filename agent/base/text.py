"""Makes untrusted text safe to show: in Markdown, on a terminal, or as a title."""

import re

MAX_TITLE = 80  # Characters.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def code(text: object) -> str:
    """Returns the text as inline Markdown code."""
    line = " ".join(str(text).split("\n"))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def fenced(text: str, language: str = "") -> str:
    """Returns a Markdown code block. Its fence is longer than any run of backticks in the text."""
    fence = "`" * (max(map(len, re.findall("``+", text)), default=2) + 1)
    return "\n".join([fence + language, text.removesuffix("\n"), fence])


def escape_controls(text: str) -> str:
    """Escape characters that control a terminal or the text direction: they could disguise a command."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str) -> str:
    """Returns the text's first line, cut to the length of a title."""
    line = " ".join(text.lstrip()[: 4 * MAX_TITLE].partition("\n")[0].split())
    return line if len(line) <= MAX_TITLE else f"{line[: MAX_TITLE - 1]}…"
