"""The forms of `$...` that cannot run code. Those left out, such as `${x@P}` and `${!x}`, run what a variable holds.

So does arithmetic: if `x` holds `a[$(cmd)]`, then `$((x))`, `${y[x]}` and `${y:x}` all run `cmd`. These forms are
listed here all the same, and `variables.py` checks that the variables in them hold numbers.
"""

import re

NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_COUNT = rf"\$[?#]|\$\{{[?#]\}}|\$\{{#{NAME}(?:\[[@*]\])?\}}"
_STATUS = r"\$\{PIPESTATUS\[[0-9]\]\}"
# An operand may not touch another, because `a$i` would name a variable that we cannot know.
_OPERAND = rf"(?:[0-9][\w#]*+|\$?{NAME}|\$\{{{NAME}\}}|{_COUNT}|{_STATUS})(?![\w$])"


def _arithmetic(depth: int) -> str:
    group = rf"|\$?\(\({_arithmetic(0)}\)\)(?![\w$])|\({_arithmetic(depth - 1)}\)" if depth else ""
    return rf"(?:{_OPERAND}|[-+*/%<>=!&|^?:, \t]{group})*+"


_INDEX = rf"(?:{_OPERAND}|[-+* ])++"
_PARAMETER = rf"(?:{NAME}(?:\[(?:@|{_INDEX})\])?|[0-9]+|[@*#?$-])"


def _expansion(depth: int) -> str:
    """A NUL stands for a substitution. Single quotes in braces may or may not quote, so they must hold plain text."""
    inner = rf"|{_expansion(depth - 1)}" if depth else ""
    operand = (
        rf"""(?:[^'"`$\\{{}}<>\0]|[<>](?![(\0])|\\[^\n\0]|'[^'"`$\\{{}}\0]*'|"(?:[^'"`$\\{{}}\0]{inner})*+"{inner})*+"""
    )
    operation = rf"(?::?[-+?=]|[#%/^,]){operand}|:{_INDEX}(?::{_INDEX})?|@[QULu]"
    return (
        rf"\0|\$(?:\w+|[@*#?$!-])|\$\(\({_arithmetic(3)}\)\)"
        rf"|\$\{{(?:#{_PARAMETER}|!{NAME}\[[@*]\]|{_PARAMETER}(?:{operation})?)\}}"
    )


ARITHMETIC = _arithmetic(3)
EXPANSION = _expansion(1)
# What expands to a number without the help of any variable that a line could set.
NUMBER = rf"{_COUNT}|{_STATUS}|\$\(\([-+*/%() 0-9]*\)\)"


def variables_in(arithmetic: str) -> set[str]:
    """Returns the variables whose values bash evaluates in this arithmetic."""
    return set(re.findall(rf"(?<![\w#]){NAME}", re.sub(_COUNT, " ", arithmetic)))


def evaluated_by(expansion: str) -> set[str]:
    """Returns the variables that an expansion evaluates, in its arithmetic, subscripts and offsets."""
    places = (
        rf"\$\(\(({ARITHMETIC})\)\)",
        rf"\$\{{#?{NAME}\[({_INDEX})\]",
        rf"\$\{{{_PARAMETER}:(?![-+?=])({_INDEX}(?::{_INDEX})?)",
    )
    return {name for place in places for text in re.findall(f"(?={place})", expansion) for name in variables_in(text)}


def assigned_by(expansion: str) -> set[str]:
    """Returns the variables that an expansion may set, as `${x:=default}` does."""
    return set(re.findall(rf"(?=\$\{{({NAME})(?:\[{_INDEX}\])?:?=)", expansion))
