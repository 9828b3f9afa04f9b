"""Matches the pattern of a `shell(...)` rule against one command.

An allow rule applies only if the command is certain to match. A deny or ask rule also applies to the commands that it
may run in turn, through wrappers such as `env`, `xargs` and `sh -c`. Whatever cannot be worked out counts as UNKNOWN.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Literal

from .script import SimpleCommand, parse
from .syntax import ASSIGNMENT, RESERVED_WORDS, UNKNOWN, Word, split_word

Words = tuple[Word, ...]

MAX_CANDIDATES = 200  # The most commands that one command is unwrapped into.
MAX_SCRIPTS = 8  # The most nested command lines, such as that of `sh -c`, that are parsed for one command.

_SEPARATOR = "\0"  # Joins a command's words. A space would make `a b` and `'a b'` look alike.
_PATTERN_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^ \t])++""", re.DOTALL)

_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh", "su", "script", "source", "."}
# Programs that run a command, with the number of operands that come before it, as the 5 does in `timeout 5 make`.
_WRAPPERS = (
    dict.fromkeys(("env", "sudo", "doas", "command", "builtin", "exec", "time", "nice", "ionice", "nohup"), 0)
    | dict.fromkeys(("setsid", "stdbuf", "xargs", "busybox", "caffeinate", "strace", "unshare", "npx", "uvx"), 0)
    | dict.fromkeys(("timeout", "gtimeout", "flock", "chroot", "taskset", "chrt"), 1)
)
# Options that make a wrapper split text into a command, or start a shell.
_TEXT_OPTIONS = {"env": r"-\w*S|--sp", "sudo": r"-[is]$|--shell|--login", "flock": r"-c$|--comm", "npx": r"-c$|--call"}
_PACKAGE_MANAGERS = {"uv", "poetry", "pipenv", "pdm", "pipx", "bundle", "npm", "pnpm", "yarn"}
_CODE_BUILTINS = {"alias", "hash", "enable", "let", "mapfile", "readarray", "compgen", "fc"}
_RUNS_ANYTHING = RESERVED_WORDS | _CODE_BUILTINS | {"parallel"}


class CommandPattern:
    """An unquoted `*` matches any text. As the last word it also matches nothing, so `pytest *` covers `pytest`."""

    def __init__(self, pattern: str) -> None:
        words = _PATTERN_WORD.findall(pattern.strip("\n"))
        if not words:
            raise ValueError("The pattern is empty. Name a command, as in shell(pytest *).")
        if ASSIGNMENT.match(words[0]):
            raise ValueError(f"A pattern must start with a program. Leave out {words[0]}.")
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
        words = command.words
        if command.has_assignments or words[0].kind != "literal" or any(word.kind == "dynamic" for word in words):
            return False
        prefix, is_complete = _literal_prefix(words)
        if is_complete:
            return any(_matches(variant, prefix) for variant in self._variants)
        fragments = self._variants[0]  # The command has a glob, whose expansion only a final `*` can cover.
        return len(fragments) > 1 and not fragments[-1] and _matches(fragments, prefix)

    def may_match(self, command: SimpleCommand) -> Literal["yes", "maybe", "no"]:
        """For deny and ask rules: whether the command, or one that it runs, matches. The program's case is ignored."""
        answer = "no"
        for program, *arguments in _candidates(command.words):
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
    if command.has_assignments or any(word.kind != "literal" for word in command.words):
        return None
    pattern = shlex.join(word.text for word in command.words)
    return None if ASSIGNMENT.match(pattern) else pattern


def _split_at_wildcards(words: list[str]) -> list[str]:
    """Returns the pattern's fragments: the unquoted texts before, between and after its wildcards."""
    fragments = [""]
    for index, word in enumerate(words):
        fragments[-1] += _SEPARATOR if index else ""
        for kind, text in split_word(word):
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


def _candidates(words: Words) -> Iterator[Words]:
    """Yields the command itself, and then every command that it may run."""
    found = _unwrap(words, count(1))
    yield from islice(found, MAX_CANDIDATES)
    if next(found, None):
        yield (UNKNOWN,)


def _unwrap(words: Words, script_count: Iterator[int]) -> Iterator[Words]:
    yield words
    program, arguments = words[0], words[1:]
    name = program.text.rpartition("/")[2].lower()
    # Without its folder and leading options, `/bin/git -C x push` matches `git push`.
    yield from ((replace(program, text=name), *rest) for rest in _skip_options(arguments))
    if program.kind != "literal":
        yield (UNKNOWN,)
    for inner in filter(None, _run_by(name, arguments)):
        if isinstance(inner, tuple):
            yield from _unwrap(inner, script_count)
        elif next(script_count) > MAX_SCRIPTS:
            yield (UNKNOWN,)
        else:
            for command in parse(inner, Path()).commands:
                yield from _unwrap(command.words, script_count)


def _run_by(name: str, arguments: Words) -> Iterator[Words | str]:
    """Yields what the program may run: a command as its words, or a command line as text that is yet to be parsed."""
    texts = [word.text for word in arguments]
    if name in _RUNS_ANYTHING or (name in _TEXT_OPTIONS and any(re.match(_TEXT_OPTIONS[name], it) for it in texts)):
        yield (UNKNOWN,)
    if name in _SHELLS:
        if any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", text) for text in texts):
            yield from (_as_script(rest[:1]) for rest in _from_first_operand(arguments))
        if not _is_given_script(name, arguments):
            yield (UNKNOWN,)
    elif name in ("eval", "watch", "trap"):
        yield from (_as_script(rest[:1] if name == "trap" else rest) for rest in _from_first_operand(arguments))
    elif name == "find":
        yield from _run_by_find(arguments)
    elif name == "xargs":  # Its input replaces a placeholder, or is added as more arguments.
        placeholders = _xargs_placeholders(texts[:MAX_CANDIDATES])
        yield from ((*_mark_dynamic(rest, placeholders), UNKNOWN) for rest in _from_first_operand(arguments))
    elif name in _WRAPPERS and not (name == "command" and texts[:1] in (["-v"], ["-V"])):
        for rest in _from_first_operand(arguments):
            yield from _from_first_operand(rest[1:]) if _WRAPPERS[name] and rest[0].kind == "literal" else [rest]
    elif name in _PACKAGE_MANAGERS:
        for rest in _from_first_operand(arguments):
            if rest[0].text in ("run", "exec"):
                yield from _from_first_operand(rest[1:])


def _skip_options(arguments: Words) -> Iterator[Words]:
    """Yields the arguments from each place where the options could end. It is not known which options take a value."""
    ends = {0}
    for index in range(len(arguments) + 1):
        if index not in ends:
            continue
        yield arguments[index:]
        text = arguments[index].text if index < len(arguments) else ""
        if text.startswith(("-", "+")) or "=" in text:
            ends |= {index + 1} if "=" in text or text == "--" else {index + 1, index + 2}


def _from_first_operand(arguments: Words) -> Iterator[Words]:
    return (rest for rest in _skip_options(arguments) if rest and not _is_option_or_assignment(rest[0]))


def _is_option_or_assignment(word: Word) -> bool:
    return word.kind == "literal" and bool(re.match(r"[-+]|\w+=[\w./:-]*$", word.text))


def _is_given_script(shell: str, arguments: Words) -> bool:
    """Whether a shell has `-c` or a script file, or only prints its version. Otherwise it may run its input."""
    if not arguments or arguments[0].kind != "literal":
        return False
    if arguments[0].text.startswith(("-", "+")):
        return any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*|--version", word.text) for word in arguments[:3])
    # The operand of `su` is a user, and that of `script` a log file. A path such as /dev/stdin is the input.
    return shell not in ("su", "script") and not re.search(r"\b(dev|proc)/", arguments[0].text)


def _as_script(words: Words) -> Words | str:
    return " ".join(word.text for word in words) if all(word.kind == "literal" for word in words) else (UNKNOWN,)


def _run_by_find(arguments: Words) -> Iterator[Words]:
    command: list[Word] | None = None
    for word in arguments:
        if command is None:
            command = [] if word.text in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word.text == ";" or (word.text == "+" and command[-1:] == [Word("{}")]):
            yield _mark_dynamic(tuple(command), {"{}"})
            command = None
        else:
            command.append(word)
    if any(word.kind == "dynamic" for word in arguments):  # It could expand to another `-exec`.
        yield (UNKNOWN,)
    yield tuple(command or ())


def _xargs_placeholders(texts: list[str]) -> set[str]:
    options = (re.fullmatch(r"(?:-[0a-z]*?[IJi]|--replace=?)(.*)", text) for text in texts)
    return {"{}"} | {option[1] or after for option, after in zip(options, texts[1:], strict=False) if option}


def _mark_dynamic(words: Words, placeholders: set[str]) -> Words:
    return tuple(Word(word.text, "dynamic") if any(it in word.text for it in placeholders) else word for word in words)
