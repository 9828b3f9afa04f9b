"""The text of a command file: its placeholders for arguments, and the shell commands in it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...base.markdown import FENCED_CODE, INLINE_CODE

# Claude Code's two forms of a shell command. Other inline code is matched only so that nothing in it is taken for one.
_SHELL_COMMAND = re.compile(
    r"^[ \t]*+```![ \t]*+\n(?P<block>(?s:.*?))(?:\n[ \t]*+```|\Z)"
    rf"|(?<!\S)!`(?P<span>(?:[^`\n]|\n(?!\n))++)`|{INLINE_CODE}",
    re.MULTILINE,
)
_CODE = re.compile(rf"(?P<runs>^[ \t]*+```!(?s:.*?)```|!`[^`]*+`)|{FENCED_CODE}|{INLINE_CODE}", re.MULTILINE)
_PLACEHOLDER = re.compile(
    r"(?<!\\)(?P<backslashes>\\*+)\$"
    r"(?:ARGUMENTS\[(?P<index>[0-9]{1,4})\]|(?P<number>[0-9])|(?P<name>[^\W\d]\w*+)|\{(?P<variable>\w++)\})"
)
_AMOUNT = re.compile(r"\d\d|\d,\d{3}\b|\d\.\d\d|0\.\d")  # As in $10, $4,050, $1.50 and $0.5.
_AWK_PROGRAM = re.compile(r"\b[gm]?awk(?:[ \t]++(?:-F[ \t]*+\S++|-\S++|\w++=\S++)){0,9}+[ \t]++'([^']*+)'")
_WORD = re.compile(r""""([^"]*)"(?!\S)|(\S+)""")
_SHELL_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


@dataclass(frozen=True)
class Value:
    """What a placeholder stands for."""

    text: str
    words: tuple[str, ...] | None = None  # Set for $ARGUMENTS, which a program is given word by word.
    is_argument: bool = True  # False for a variable, such as the skill's folder.


Piece = str | Value


@dataclass(frozen=True)
class Passage:
    """A stretch of the file, with its placeholders filled."""

    pieces: list[Piece]
    shell_command: list[Piece] | None = None  # Set if the passage is one. It lacks the marks around the command.


def joined(pieces: list[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)


@dataclass(frozen=True)
class Template:
    text: str
    is_galleys: bool = False  # True in one of Galley's own `commands` folders, False for Claude Code's format.
    names: tuple[str, ...] = ()  # Of the first word, the second and so on.
    variables: Mapping[str, str] = field(default_factory=dict[str, str])

    @property
    def takes_arguments(self) -> bool:
        return bool(self._numbers or self.names or "$ARGUMENTS" in self.text)

    def split(self, arguments: str) -> Value:
        """The value of $ARGUMENTS. Quotes keep words together."""
        return Value(arguments, tuple(map("".join, (_WORD if self.is_galleys else _SHELL_WORD).findall(arguments))))

    def fill(self, arguments: Value) -> list[Passage]:
        """Only the file's own text is searched, so nothing in an argument is taken for a placeholder or command."""
        passages: list[Passage] = []
        position = 0
        for found in _SHELL_COMMAND.finditer(self.text):
            if script := (found["block"] or found["span"] or "").strip():
                passages.append(Passage(self.pieces(self.text[position : found.start()], arguments)))
                passages.append(Passage(self.pieces(found[0], arguments), self.pieces(script, arguments)))
                position = found.end()
        passages.append(Passage(self.pieces(self.text[position:], arguments)))
        if not any(isinstance(it, Value) and it.is_argument for passage in passages for it in passage.pieces):
            passages.append(Passage([f"\n\n{arguments.text}"]))
        return passages

    def pieces(self, text: str, arguments: Value) -> list[Piece]:
        """Fill the placeholders in a part of the file."""
        pieces: list[Piece] = []
        position = 0
        for found, is_literal in self._placeholders(text):
            if self._is_escaped(found):
                pieces.append(text[position : found.start()])
                position = found.start() + 1
            elif not is_literal and (value := self._value(found, arguments)) is not None:
                pieces += [text[position : found.end("backslashes")], value]
                position = found.end()
        return [*pieces, text[position:]]

    def _placeholders(self, text: str) -> Iterator[tuple[re.Match[str], bool]]:
        """Each with whether it only looks like one, as an amount of money or a field in an awk program does."""
        in_awk = {at for program in _AWK_PROGRAM.finditer(text) for at in range(*program.span(1))}
        for found in _PLACEHOLDER.finditer(text):
            if found["number"]:
                is_amount = bool(_AMOUNT.match(text, found.start("number")))
                yield found, is_amount or found.start() in in_awk or (found["number"] == "0" and self._quotes_zero)
            elif found["index"] or found["name"] in ("ARGUMENTS", *self.names) or found["variable"] in self.variables:
                yield found, False

    def _is_escaped(self, found: re.Match[str]) -> bool:
        """In Galley's own files, a backslash after a letter or digit is part of a Windows path."""
        is_path = self.is_galleys and found.string[found.start() - 1 : found.start()].isalnum()
        return len(found["backslashes"]) == 1 and not found["variable"] and not is_path

    def _value(self, found: re.Match[str], arguments: Value) -> Piece | None:
        """None if the placeholder stays as it is written."""
        if found["variable"]:
            return Value(self.variables[found["variable"]], is_argument=False)
        if found["name"] == "ARGUMENTS":
            return arguments
        words = arguments.words or ()
        if found["name"]:
            index = self.names.index(found["name"])
            return Value(words[index] if index < len(words) else "")
        index = int(found["index"]) if found["index"] else int(found["number"]) - self._counts_from_one
        if index < len(words):
            return Value(words[index])
        # Galley's own files have optional words. But the $5 of a file with no $4 is more likely an amount.
        is_optional = found["number"] and self._counts_from_one and self._numbers.issuperset(range(1, index + 1))
        return "" if is_optional else None

    @cached_property
    def _quotes_zero(self) -> bool:
        """Whether the `$0` in one of Galley's files is only that of a quoted script, and so changes no numbering."""
        outside = _CODE.sub(lambda found: found["runs"] or "", self.text)
        return self.is_galleys and "$0" not in outside and ("$1" in outside or "$ARGUMENTS" in outside)

    @cached_property
    def _numbers(self) -> set[int]:
        """The N of each `$N`."""
        real = (found for found, is_literal in self._placeholders(self.text) if found["number"] and not is_literal)
        return {int(found["number"]) for found in real if not self._is_escaped(found)}

    @property
    def _counts_from_one(self) -> bool:
        return self.is_galleys and 0 not in self._numbers
