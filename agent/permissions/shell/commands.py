"""The pattern of a `shell(...)` rule: strict when it allows, and wide when it denies or asks."""

import re
import shlex
from typing import Literal

from .words import ASSIGNMENT, SimpleCommand, Word, pieces
from .wrappers import Words, readings

_SPACE = "\0"  # between words, so that it differs from a space within one
_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^ \t])++""", re.DOTALL)


class CommandPattern:
    """An unquoted `*` stands for any text. A last word of `*` also stands for no more words."""

    def __init__(self, pattern: str) -> None:
        words = _WORD.findall(pattern.strip("\n"))
        if not words:
            raise ValueError("The pattern is empty. Name a command, as in shell(pytest *).")
        if ASSIGNMENT.match(words[0]):
            raise ValueError(f"A pattern starts with a program. Leave out {words[0]}.")
        try:
            self._forms = [_fragments(words)]
        except ValueError as error:
            raise ValueError(
                f"A pattern matches the words of one command, so it cannot match from {str(error)!r} on. "
                "Write a rule for each command, leave out redirections, and put text that is meant literally in quotes."
            ) from None
        if words[-1] == "*" and words[:-1]:
            self._forms.append(_fragments(words[:-1]))
        self._wide_forms = [_with_lower_program(form) for form in self._forms]

    def vouches_for(self, command: SimpleCommand) -> bool:
        """Whether the command matches, whatever the state of the shell and the disk."""
        words = command.words
        if command.has_assignments or words[0].kind != "literal" or any(word.kind == "hidden" for word in words):
            return False
        known, is_whole = _known_start(words)
        if is_whole:
            return any(_matches(form, known) for form in self._forms)
        form = self._forms[0]
        return len(form) > 1 and not form[-1] and _matches(form, known)

    def may_match(self, command: SimpleCommand) -> Literal["yes", "maybe", "no"]:
        """Whether the command, or one that it runs, matches."""
        answer = "no"
        for program, *arguments in readings(command.words):
            words = (Word(program.text.lower(), program.kind, program.start.lower()), *arguments)
            text = _SPACE.join(word.text for word in words)
            if program.text and any(_matches(form, text) for form in self._wide_forms):
                return "yes"
            known, is_whole = _known_start(words)
            if not is_whole and any(_could_grow_into(form, known) for form in self._wide_forms):
                answer = "maybe"
        return answer


def exact_pattern(command: SimpleCommand) -> str | None:
    """A pattern that vouches for this command and no other, if there is one."""
    if command.has_assignments or any(word.kind != "literal" for word in command.words):
        return None
    pattern = shlex.join(word.text for word in command.words)
    return None if ASSIGNMENT.match(pattern) else pattern


def _fragments(words: list[str]) -> list[str]:
    """The texts between the wildcards."""
    fragments = [""]
    for index, word in enumerate(words):
        fragments[-1] += _SPACE if index else ""
        for kind, text in pieces(word):
            if (kind, text) == ("bare", "*"):
                fragments.append("")
            else:
                fragments[-1] += text
    return fragments


def _with_lower_program(fragments: list[str]) -> list[str]:
    lowered: list[str] = []
    for index, fragment in enumerate(fragments):
        program, space, rest = fragment.partition(_SPACE)
        lowered.append(program.lower() + space + rest)
        if space:
            return lowered + fragments[index + 1 :]
    return lowered


def _known_start(words: Words) -> tuple[str, bool]:
    """The command up to its first expansion, and whether that is all of it."""
    known: list[str] = []
    for word in words:
        if word.kind != "literal":
            return _SPACE.join([*known, word.start]), False
        known.append(word.text)
    return _SPACE.join(known), True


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


def _could_grow_into(fragments: list[str], start: str) -> bool:
    if len(fragments) == 1:
        return (fragments[0] + _SPACE).startswith(start)  # an expansion can also come to no word at all
    return fragments[0].startswith(start) or start.startswith(fragments[0])
