"""Finds what a command may run in turn, as `env`, `xargs` and `sh -c` do. What cannot be worked out is UNKNOWN."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, dropwhile, islice
from pathlib import Path

from .script import Script, parse
from .syntax import RESERVED_WORDS
from .words import UNKNOWN, Word

Words = tuple[Word, ...]

MAX_CANDIDATES = 200  # The most commands that one command is unwrapped into.
MAX_SCRIPTS = 8  # The most nested command lines, such as that of `sh -c`, that are parsed for one command.

_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh", "su", "script", "source", "."}
# Programs that run a command, with the number of operands that come before it, as the 5 does in `timeout 5 make`.
_WRAPPERS = (
    dict.fromkeys(("env", "sudo", "doas", "command", "builtin", "exec", "time", "nice", "ionice", "nohup", "jobs"), 0)
    | dict.fromkeys(("setsid", "stdbuf", "xargs", "busybox", "caffeinate", "strace", "unshare", "npx", "uvx"), 0)
    | {"winpty": 0}
    | dict.fromkeys(("timeout", "gtimeout", "flock", "chroot", "taskset", "chrt"), 1)
)
# Options that make a wrapper split text into a command, or start a shell.
_TEXT_OPTIONS = {"env": r"-\w*S|--sp", "sudo": r"-[is]$|--shell|--login", "flock": r"-c$|--comm", "npx": r"-c$|--call"}
_PACKAGE_MANAGERS = {"uv", "poetry", "pipenv", "pdm", "pipx", "bundle", "npm", "pnpm", "yarn"}
# Their options that take no value. Any other might take the program's name, and leave an argument to be the program.
_PACKAGE_MANAGER_FLAGS = {"--frozen", "--locked", "--no-sync", "--no-dev", "--no-project", "--isolated", "--all-extras"}
_COMMAND_OPTION = r"-[abd-zA-Z]*c[a-zA-Z]*"  # A shell's `-c`, alone or among other letters.
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_CODE_BUILTINS = {"alias", "hash", "enable", "let", "compgen", "fc"}
_OTHER_SHELLS = {"cmd", "powershell", "pwsh", "wsl"}  # They read a command by other rules than bash.
_RUNS_ANYTHING = RESERVED_WORDS | _CODE_BUILTINS | _OTHER_SHELLS | {"parallel"}
_WINDOWS_SUFFIX = re.compile(r"\.(exe|com|cmd|bat)$")


def candidates(words: Words) -> Iterator[Words]:
    """Yields the command itself, and then every command that it may run."""
    found = _unwrap(words, count(1))
    yield from islice(found, MAX_CANDIDATES)
    if next(found, None):
        yield (UNKNOWN,)


def nested_scripts(script: Script, cwd: Path) -> list[Script]:
    """Returns the command lines that the script's commands are given as text, as by `sh -c` or `eval`."""
    scripts = [script]
    for outer in scripts:  # The list grows as it is read.
        for command in outer.commands:
            for program, *arguments in candidates(command.words):
                inner = islice(_run_by(program.text, tuple(arguments)), MAX_CANDIDATES)
                lines = [line for line in inner if isinstance(line, str)][: MAX_SCRIPTS + 1 - len(scripts)]
                scripts += [parse(line, cwd, is_whole_line=False) for line in lines]
    return scripts[1:]


def _unwrap(words: Words, script_count: Iterator[int]) -> Iterator[Words]:
    program, arguments = _expand_home(words[0]), words[1:]
    yield (program, *arguments)
    if program != words[0]:  # A rule may be written with the `~`.
        yield (Word(words[0].text), *arguments)
    file_name = re.split(r"[/\\]", program.text)[-1].lower()
    name = _WINDOWS_SUFFIX.sub("", file_name)
    # Without its folder and leading options, `/bin/git.exe -C x push` matches `git.exe push` and `git push`.
    for text in dict.fromkeys((file_name, name)):
        yield from ((replace(program, text=text), *rest) for rest in _skip_options(arguments))
    if program.kind != "literal" or words[0].home_may_differ:  # A rule may name it by a path that is not known here.
        yield (UNKNOWN,)
    for inner in filter(None, _run_by(name, arguments)):
        if isinstance(inner, tuple):
            yield from _unwrap(inner, script_count)
        elif next(script_count) > MAX_SCRIPTS:
            yield (UNKNOWN,)
        else:
            for command in parse(inner, Path(), is_whole_line=False).commands:
                yield from _unwrap(command.words, script_count)


def _run_by(name: str, arguments: Words) -> Iterator[Words | str]:
    """Yields what the program may run: a command as its words, or a command line as text that is yet to be parsed."""
    texts = [word.text for word in arguments]
    if name in _RUNS_ANYTHING or (name in _TEXT_OPTIONS and any(re.match(_TEXT_OPTIONS[name], it) for it in texts)):
        yield (UNKNOWN,)
    if name == "start" and sys.platform == "win32" and texts and not texts[0].startswith("-"):
        yield (UNKNOWN,)  # Git Bash's `start` gives its words to cmd.exe. That of `npm run start -- -p 1` does not.
    if name in ("mapfile", "readarray") and any(it.kind != "literal" or re.match(r"-.*C", it.text) for it in arguments):
        yield (UNKNOWN,)  # `-C` takes a command.
    if name in _SHELLS:
        if any(re.fullmatch(_COMMAND_OPTION, text) for text in texts):
            yield from (_as_script(rest[:1]) for rest in _from_first_operand(arguments))
        if not _is_given_script(name, arguments):
            yield (UNKNOWN,)
    elif name in ("eval", "watch", "trap"):
        yield from (_as_script(rest[:1] if name == "trap" else rest) for rest in _from_first_operand(arguments))
    elif name == "find":
        yield from _run_by_find(arguments)
    elif name == "xargs":  # Its input replaces a placeholder, or is added as more arguments.
        placeholders = _xargs_placeholders(texts[:MAX_CANDIDATES])
        commands = _from_first_operand(_after_xargs_options(arguments))
        yield from ((*_mark_dynamic(rest, placeholders), UNKNOWN) for rest in commands)
    elif name in _WRAPPERS and not (name == "command" and texts[:1] in (["-v"], ["-V"])):
        for rest in _from_first_operand(arguments):
            yield from _from_first_operand(rest[1:]) if _WRAPPERS[name] and rest[0].kind == "literal" else [rest]
    elif name in _PACKAGE_MANAGERS:
        for rest in _from_first_operand(arguments):
            if rest[0].text in ("run", "exec"):
                yield from _from_first_operand(tuple(dropwhile(lambda it: it.text in _PACKAGE_MANAGER_FLAGS, rest[1:])))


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
    if not arguments or _expand_home(arguments[0]).kind != "literal":
        return False
    if arguments[0].text.startswith(("-", "+")):
        return any(re.fullmatch(f"{_COMMAND_OPTION}|--version", word.text) for word in arguments[:3])
    # The operand of `su` is a user, and that of `script` a log file. A path such as /dev/stdin is the input.
    return shell not in ("su", "script") and not re.search(r"\b(dev|proc)/", arguments[0].text)


def _expand_home(word: Word) -> Word:
    """Expands a plain path in the home folder. With another HOME, `~/stdin` and the like could be the input."""
    is_plain = word.kind == "glob" and re.fullmatch(r"~(/(?!\.\.?/)[\w.-]+)+", word.text)
    may_be_input = re.search(r"/(std(in|out|err)|environ|[0-9]+)$", word.text)
    return Word(os.path.expanduser(word.text)) if is_plain and not may_be_input else word


def _as_script(words: Words) -> Words | str:
    return " ".join(word.text for word in words) if all(word.kind == "literal" for word in words) else (UNKNOWN,)


def _run_by_find(arguments: Words) -> Iterator[Words]:
    command: list[Word] | None = None
    for word in arguments:
        if command is None:
            command = [] if word.text in _FIND_ACTIONS else None
        elif word.text == ";" or (word.text == "+" and command[-1:] == [Word("{}")]):
            yield _mark_dynamic(tuple(command), {"{}"})
            command = None
        else:
            command.append(word)
    yield tuple(command or ())
    unknown = [word for word in arguments if word.kind in ("dynamic", "number")]
    if unknown and (len(arguments) > MAX_CANDIDATES or not all(word.is_quoted for word in unknown)):
        yield (UNKNOWN,)  # One word could expand to a whole `-exec`.
    elif unknown:  # Each of them could start a command, or end one.
        starts = [at + 1 for at, word in enumerate(arguments) if word.is_quoted or word.text in _FIND_ACTIONS]
        ends = [at for at, word in enumerate(arguments) if word.is_quoted or word.text in (";", "+")]
        yield from (_mark_dynamic(arguments[start:end], {"{}"}) for start in starts for end in ends)


def _after_xargs_options(arguments: Words) -> Words:
    """Drops the usual options at the start, so that the `{}` of `xargs -I {} cat {}` is not taken for the program."""
    start = 0
    while start < len(arguments) and (option := re.fullmatch(r"-[0rt]+|-[0rt]*[InP](.*)", arguments[start].text)):
        end = start + (2 if option[1] == "" else 1)
        if any(word.kind != "literal" for word in arguments[start:end]):
            break
        start = end
    return arguments[start:]


def _xargs_placeholders(texts: list[str]) -> set[str]:
    options = (re.fullmatch(r"(?:-[0a-z]*?[IJi]|--replace=?)(.*)", text) for text in texts)
    return {"{}"} | {option[1] or after for option, after in zip(options, texts[1:], strict=False) if option}


def _mark_dynamic(words: Words, placeholders: set[str]) -> Words:
    return tuple(Word(word.text, "dynamic") if any(it in word.text for it in placeholders) else word for word in words)
