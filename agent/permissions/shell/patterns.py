"""Matches the pattern of a `shell(...)` rule against one command.

An allow rule applies only if the command is certain to match. A deny or ask rule also applies to the commands that it
may run in turn, through wrappers such as `env`, `xargs` and `sh -c`.
"""

import re
import shlex
from itertools import takewhile
from typing import Literal

from .script import SimpleCommand
from .syntax import ASSIGNMENT
from .words import Word, split_word
from .wrappers import Words, candidates

_SEPARATOR = "\0"  # Joins a command's words. A space would make `a b` and `'a b'` look alike.
_PATTERN_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^ \t])++""", re.DOTALL)
_PLAIN_VARIABLE = r"\$(?:\w+|.|\{\w+(?::?-[\w./-]*)?\})"  # In a pattern it is text, as if it were quoted.

# A rule may set these before its program. None of them chooses code to run, and their values here cannot be paths.
HARMLESS_VARIABLES = (
    *("CI", "DEBUG", "VERBOSE", "NO_COLOR", "FORCE_COLOR", "TERM", "COLUMNS", "LINES", "LANG", "LC_ALL", "TZ"),
    *("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "NODE_ENV", "RUST_BACKTRACE", "RUST_LOG"),
    *("CGO_ENABLED", "GOOS", "GOARCH", "GIT_TERMINAL_PROMPT"),
)
_HARMLESS_ASSIGNMENT = re.compile(rf"(?:{'|'.join(HARMLESS_VARIABLES)})=[\w.,:-]*", re.ASCII)


class CommandPattern:
    """An unquoted `*` matches any text. As the last word it also matches nothing, so `pytest *` covers `pytest`."""

    def __init__(self, pattern: str) -> None:
        words = _PATTERN_WORD.findall(pattern.strip("\n"))
        self._assignments = list(takewhile(_HARMLESS_ASSIGNMENT.fullmatch, words))
        if not (words := words[len(self._assignments) :]):
            raise ValueError("The pattern names no command. Name one, as in shell(pytest *).")
        if ASSIGNMENT.match(words[0]):
            raise ValueError(
                f"Leave out {words[0]}. Before its program, a pattern may set only these variables, each to a plain "
                f"word: {', '.join(HARMLESS_VARIABLES)}."
            )
        try:
            self._variants = [_split_at_wildcards(words)]
        except ValueError as error:
            raise ValueError(
                f"A pattern matches the words of one command, so it cannot match the part {str(error)!r}. "
                "Write a rule for each command, leave out redirections, and put text that is meant literally in quotes."
            ) from None
        if words[-1] == "*" and words[:-1]:
            self._variants.append(_split_at_wildcards(words[:-1]))
        self._lowercase_variants = [_lowercase_program(variant) for variant in self._variants]

    def surely_matches(self, command: SimpleCommand) -> bool:
        """For allow rules: whether the command matches, whatever the shell's variables and the disk hold."""
        words = _as_allowed(command.words)
        if words[0].kind != "literal" or any(word.kind == "dynamic" for word in words):
            return False
        if command.assignments != tuple(map(Word, self._assignments)):
            return False
        prefix, is_complete = _literal_prefix(words)
        if is_complete:
            return any(_matches(variant, prefix) for variant in self._variants)
        fragments = self._variants[0]  # The command has a glob or a number, which only a final `*` can cover.
        return len(fragments) > 1 and not fragments[-1] and _matches(fragments, prefix)

    def may_match(self, command: SimpleCommand) -> Literal["yes", "maybe", "no"]:
        """For deny and ask rules: whether the command, or one that it runs, matches. The program's case is ignored."""
        answer = "no"
        written = " ".join(word.text for word in (*command.assignments, *command.words))
        if not all(assignment in written for assignment in self._assignments):
            return answer
        for program, *arguments in candidates(command.words):
            words = (Word(program.text.lower(), program.kind, program.prefix.lower()), *arguments)
            text = _SEPARATOR.join(word.text for word in words)
            if program.text and any(_matches(variant, text) for variant in self._lowercase_variants):
                return "yes"
            prefix, is_complete = _literal_prefix(words)
            if not is_complete and any(_may_match_expanded(variant, prefix) for variant in self._lowercase_variants):
                answer = "maybe"
        return answer


def exact_pattern(command: SimpleCommand) -> str | None:
    """Returns a pattern that allows this command and no other, or None if what the command does can vary."""
    words = (*command.assignments, *_as_allowed(command.words))
    if any(word.kind != "literal" for word in words) or ASSIGNMENT.match(command.words[0].text):
        return None
    if not all(_HARMLESS_ASSIGNMENT.fullmatch(word.text) for word in command.assignments):
        return None
    return shlex.join(word.text for word in words)


def _as_allowed(words: Words) -> Words:
    """An allow rule applies only to a line that cannot give `cat` another meaning, so there a document is its text."""
    return (words[0], *(word if word.document is None else Word(word.document) for word in words[1:]))


def _split_at_wildcards(words: list[str]) -> list[str]:
    """Returns the pattern's fragments: the unquoted texts before, between and after its wildcards."""
    fragments = [""]
    for index, word in enumerate(words):
        fragments[-1] += _SEPARATOR if index else ""
        for kind, text in split_word(word):
            if kind in ("backticks", "encoded") or (kind == "variable" and not re.fullmatch(_PLAIN_VARIABLE, text)):
                raise ValueError(word)
            if (kind, text) == ("bare", "*"):
                fragments.append("")
            else:
                fragments[-1] += text
    return fragments


def _lowercase_program(fragments: list[str]) -> list[str]:
    lowered: list[str] = []
    for index, fragment in enumerate(fragments):
        program, separator, rest = fragment.partition(_SEPARATOR)
        lowered.append(program.lower() + separator + rest)
        if separator:
            return lowered + fragments[index + 1 :]
    return lowered


def _literal_prefix(words: Words) -> tuple[str, bool]:
    """Returns the command's text up to its first expansion, and whether that is the whole command."""
    literal: list[str] = []
    for word in words:
        if word.kind != "literal":
            return _SEPARATOR.join([*literal, word.prefix]), False
        literal.append(word.text)
    return _SEPARATOR.join(literal), True


def _matches(fragments: list[str], text: str) -> bool:
    if len(fragments) == 1:
        return text == fragments[0]
    first, *middle, last = fragments
    position = len(first)
    for fragment in middle:
        if (position := text.find(fragment, position)) < 0:
            return False
        position += len(fragment)
    return text.startswith(first) and text.endswith(last, position)


def _may_match_expanded(fragments: list[str], prefix: str) -> bool:
    if len(fragments) == 1:
        return (fragments[0] + _SEPARATOR).startswith(prefix)  # A last word may also expand to nothing.
    return fragments[0].startswith(prefix) or prefix.startswith(fragments[0])
