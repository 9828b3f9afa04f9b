"""The commands that a command may stand for, once wrappers and leading options are taken off."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from .script import parse
from .syntax import RESERVED
from .words import UNKNOWN, Word

Words = tuple[Word, ...]

MAX_READINGS = 200
MAX_SCRIPTS = 8

_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh", "su", "script", "source", "."}
# How many operands each wrapper takes before the command.
_WRAPPERS = (
    dict.fromkeys(("env", "sudo", "doas", "command", "builtin", "exec", "time", "nice", "ionice", "nohup"), 0)
    | dict.fromkeys(("setsid", "stdbuf", "xargs", "busybox", "caffeinate", "strace", "unshare", "npx", "uvx"), 0)
    | dict.fromkeys(("timeout", "gtimeout", "flock", "chroot", "taskset", "chrt"), 1)
)
# Options that make a wrapper split text into a command, or start a shell.
_TEXT_OPTIONS = {"env": r"-\w*S|--sp", "sudo": r"-[is]$|--shell|--login", "flock": r"-c$|--comm", "npx": r"-c$|--call"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "pipx", "bundle", "npm", "pnpm", "yarn"}
_UNFOLLOWED = RESERVED | {"alias", "hash", "enable", "let", "mapfile", "readarray", "compgen", "fc", "parallel"}


def readings(words: Words) -> Iterator[Words]:
    """The command itself, then all that it may run. Past the limits, that is anything."""
    found = _unwrap(words, count(1))
    yield from islice(found, MAX_READINGS)
    if next(found, None):
        yield (UNKNOWN,)


def _unwrap(words: Words, scripts: Iterator[int]) -> Iterator[Words]:
    yield words
    program, arguments = words[0], words[1:]
    name = program.text.rpartition("/")[2].lower()
    yield from ((replace(program, text=name), *rest) for rest in _after_options(arguments))
    if program.kind != "literal":
        yield (UNKNOWN,)
    for inner in filter(None, _wrapped(name, arguments)):
        if isinstance(inner, tuple):
            yield from _unwrap(inner, scripts)
        elif next(scripts) > MAX_SCRIPTS:
            yield (UNKNOWN,)
        else:
            for command in parse(inner, Path()).commands:
                yield from _unwrap(command.words, scripts)


def _after_options(arguments: Words) -> Iterator[Words]:
    """Each place where the options could end, as we cannot know which of them take a value."""
    ends = {0}
    for index in range(len(arguments) + 1):
        if index not in ends:
            continue
        yield arguments[index:]
        text = arguments[index].text if index < len(arguments) else ""
        if text.startswith(("-", "+")) or "=" in text:
            ends |= {index + 1} if "=" in text or text == "--" else {index + 1, index + 2}


def _wrapped(name: str, arguments: Words) -> Iterator[Words | str]:
    """What the program runs: commands, and text for a shell."""
    texts = [word.text for word in arguments]
    if name in _UNFOLLOWED or (name in _TEXT_OPTIONS and any(re.match(_TEXT_OPTIONS[name], text) for text in texts)):
        yield (UNKNOWN,)
    if name in _SHELLS:
        if any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", text) for text in texts):
            yield from (_as_script(rest[:1]) for rest in _operands(arguments))
        if not _names_its_script(name, arguments):
            yield (UNKNOWN,)
    elif name in ("eval", "watch", "trap"):
        yield from (_as_script(rest[:1] if name == "trap" else rest) for rest in _operands(arguments))
    elif name == "find":
        yield from _find_actions(arguments)
    elif name == "xargs":
        placeholders = _placeholders(texts[:MAX_READINGS])
        yield from ((*_filled(rest, placeholders), UNKNOWN) for rest in _operands(arguments))
    elif name in _WRAPPERS and not (name == "command" and texts[:1] in (["-v"], ["-V"])):
        for rest in _operands(arguments):
            yield from _operands(rest[1:]) if _WRAPPERS[name] and rest[0].kind == "literal" else [rest]
    elif name in _RUNNERS:
        for rest in _operands(arguments):
            if rest[0].text in ("run", "exec"):
                yield from _operands(rest[1:])


def _operands(arguments: Words) -> Iterator[Words]:
    return (rest for rest in _after_options(arguments) if rest and not _is_option(rest[0]))


def _is_option(word: Word) -> bool:
    return word.kind == "literal" and bool(re.match(r"[-+]|\w+=[\w./:-]*$", word.text))


def _names_its_script(name: str, arguments: Words) -> bool:
    """Whether a shell is given text or a file. If not, it runs whatever comes on its input."""
    if not arguments or arguments[0].kind != "literal":
        return False
    if arguments[0].text.startswith(("-", "+")):
        return any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*|--version", word.text) for word in arguments[:3])
    return name not in ("su", "script") and not re.search(r"\b(dev|proc)/", arguments[0].text)


def _as_script(words: Words) -> Words | str:
    return " ".join(word.text for word in words) if all(word.kind == "literal" for word in words) else (UNKNOWN,)


def _find_actions(arguments: Words) -> Iterator[Words]:
    action: list[Word] | None = None
    for word in arguments:
        if action is None:
            action = [] if word.text in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word.text == ";" or (word.text == "+" and action[-1:] == [Word("{}")]):
            yield _filled(tuple(action), {"{}"})
            action = None
        else:
            action.append(word)
    if any(word.kind == "hidden" for word in arguments):
        yield (UNKNOWN,)
    yield tuple(action or ())


def _placeholders(texts: list[str]) -> set[str]:
    """What `xargs` may replace with its input."""
    options = (re.fullmatch(r"(?:-[0a-z]*?[IJi]|--replace=?)(.*)", text) for text in texts)
    return {"{}"} | {option[1] or after for option, after in zip(options, texts[1:], strict=False) if option}


def _filled(words: Words, placeholders: set[str]) -> Words:
    return tuple(
        Word(word.text, "hidden") if any(mark in word.text for mark in placeholders) else word for word in words
    )
