"""Tells a prompt that begins with a hyphen, as a Markdown list does, from a flag. It must import nothing slow."""

import re

_FLAG = re.compile(r"--?[a-zA-Z][\w-]*(=|$)")
_OTHER_ARGUMENT = re.compile(r"(?s)[^-].*|--.*|-[\d.]*|")  # This covers a lone hyphen and negative numbers.


class UnknownFlagError(ValueError):
    """Its text is the flag."""


def reject_unknown_flag(_type: object, prompt: str | None) -> None:
    """A validator for the prompt, since a mistyped flag must not become the prompt."""
    if prompt and _FLAG.match(prompt):
        raise UnknownFlagError(prompt.partition("=")[0])


def with_prompt_last(arguments: list[str]) -> list[str]:
    """Moves such a prompt behind `--`. Otherwise the parser would take each c or m in it for a short flag."""
    for position, argument in enumerate(arguments):
        if argument == "--":
            break
        if not (_FLAG.match(argument) or _OTHER_ARGUMENT.fullmatch(argument)):
            before, after = arguments[:position], arguments[position + 1 :]
            # If a word follows, the command is wrong, and the move could make that word the value of a flag.
            return arguments if after and not _FLAG.match(after[0]) else [*before, *after, "--", argument]
    return arguments
