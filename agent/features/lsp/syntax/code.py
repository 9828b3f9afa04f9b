"""Finds the first syntax error in Python, bash, JavaScript or TypeScript. None of it runs the code."""

from __future__ import annotations

import ast
import os
import re
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from .....system.search_path import programs_named
from .....tools.lsp.problems import Problem, line_of, split_lines

if TYPE_CHECKING:
    from tree_sitter import Node

TIMEOUT = 1  # Seconds for bash.
SOURCE_NAME = "<edited file>"
NEWER_PYTHON = re.compile(
    r"""(^|[:;])\s*type\s+\w+\s*[\[=]     # type Alias = int
    | \b(def|class)\s+\w+\s*\[            # def first[T](items)
    | \b(?i:[ft]r?|r[ft])["']             # quotes within an f-string, and t-strings
    | \bexcept\b[^(]*,                    # except A, B:
    | \blazy\s+(import|from)\b
    | (^|[\[({])\s*\*.*\bfor\b            # [*row for row in rows]
    """,
    re.VERBOSE,
)
OPENING = {"(": ")", "[": "]", "{": "}", "${": "}", "{|": "|}"}
# Otherwise an odd escape in the model's code would be printed as a warning of Galley's.
warnings.filterwarnings("ignore", module=SOURCE_NAME)


def python(text: str) -> Problem | None:
    try:
        ast.parse(text, SOURCE_NAME)
    except SyntaxError as error:
        problem = Problem(error.lineno or 1, f"{type(error).__name__}: {error.msg}")
        is_in_doubt = re.search("f-string|unpacking", error.msg) or NEWER_PYTHON.search(
            line_of(split_lines(text), problem)
        )
        if isinstance(error, IndentationError) or not is_in_doubt:
            return problem
        import tree_sitter_python

        return _unpaired_bracket(tree_sitter_python.language(), text)
    return None


def javascript(text: str) -> Problem | None:
    import tree_sitter_javascript

    # The second grammar reads most of Flow's type annotations.
    problem = _unpaired_bracket(tree_sitter_javascript.language(), text)
    return problem if problem and tsx(text) else None


def typescript(text: str) -> Problem | None:
    import tree_sitter_typescript

    return _unpaired_bracket(tree_sitter_typescript.language_typescript(), text)


def tsx(text: str) -> Problem | None:
    import tree_sitter_typescript

    # The grammar refuses a bare `&` in JSX. Everywhere else, `|` can stand where `&` can.
    return _unpaired_bracket(tree_sitter_typescript.language_tsx(), text.replace("&", "|"))


def bash(text: str) -> Problem | None:
    """The grammar refuses some valid scripts, and an old bash refuses newer syntax. So both must find an error."""
    import tree_sitter_bash

    text = text.replace("\r\n", "\n")
    program = next(programs_named("bash", os.defpath.split(os.pathsep)), None) if os.name != "nt" else None
    if not program or not _parse(tree_sitter_bash.language(), text).has_error:
        return None
    with suppress(OSError, subprocess.TimeoutExpired):
        command = [program, "--norc", "-n", "-O", "extglob"]
        done = subprocess.run(command, input=text.encode(), capture_output=True, env={}, cwd="/", timeout=TIMEOUT)
        if done.returncode and (
            found := re.search(r"line (\d+): (?!warning)(.*)", done.stderr.decode(errors="replace"))
        ):
            return Problem(int(found[1]), found[2])
    return None


def _parse(language: object, text: str) -> Node:
    from tree_sitter import Language, Parser

    return Parser(Language(language)).parse(text.encode()).root_node


def _unpaired_bracket(language: object, text: str) -> Problem | None:
    """A grammar lags behind its language, so not every error that it finds is one. A bracket with no partner is."""
    if not (root := _parse(language, text)).has_error:
        return None
    opened: list[Node] = []
    for token in _tokens(root):
        if token.type in OPENING:
            opened.append(token)
        elif token.type in OPENING.values():
            if not opened:
                return Problem(token.start_point.row + 1, f"Syntax error: '{token.type}' closes nothing")
            if OPENING[opened[-1].type] != token.type:
                start = f"'{opened[-1].type}' on line {opened[-1].start_point.row + 1}"
                return Problem(token.start_point.row + 1, f"Syntax error: '{token.type}' does not match {start}")
            opened.pop()
    if not opened:
        return None
    return Problem(opened[-1].start_point.row + 1, f"Syntax error: '{opened[-1].type}' was never closed")


def _tokens(root: Node) -> Iterator[Node]:
    """The tokens in and around the errors. A node without an error has only brackets that are paired."""
    pending = [root]
    while pending:
        node = pending.pop()
        if not node.child_count:
            if not node.is_missing:
                yield node
        elif node.has_error:
            pending += reversed(node.children)
