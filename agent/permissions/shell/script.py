"""Finds what a command line would do: which commands it runs, which folders it enters, and which files it opens."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import syntax
from .syntax import ASSIGNMENT, REDIRECTS, RESERVED_WORDS, SUBSTITUTION, UNKNOWN, Word

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LENGTH = 100_000
MAX_OPERATORS = 1000  # The grammar takes quadratic time to recover from a syntax error among operators.
MAX_DEPTH = 100  # Levels of the syntax tree. Each `&&` in a chain adds one.
MAX_PATHS = 500  # Each `cd` that may fail doubles the paths that a later file name can mean.

_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_UNDERSTOOD_NODES = {"program", "list", "pipeline", "subshell", "redirected_statement", "negated_command"}
# Every command inside these nodes is found, but their effect on the shell is not followed.
_SEARCHED_NODES = (
    {"compound_statement", "function_definition", "if_statement", "elif_clause", "else_clause", "variable_assignments"}
    | {"for_statement", "while_statement", "do_group"}
    | _SUBSTITUTIONS
)
_OPERATORS = {"&&", "||", "|", "|&", ";", "&", "!", "(", ")", "$(", "<(", ">("}
# Builtins that run text as code, or change what later commands and paths mean. Some do so only with an option.
_CHANGES_SHELL = re.compile(
    r"(?:\.|alias|bind|builtin|cd|command(?! -[vV] )|compgen|complete|declare|enable|eval|exec|export|fc|getopts|hash"
    r"|history|jobs|let|local|mapfile|popd|pushd|read|readarray|readonly|set|shopt|source|time|trap|typeset|unset"
    r"|wait(?= -)|printf(?= -|.*%[^a-zA-Z%]*[hjlLtz]*n)|(?:test|\[)(?=.* -v )) ",
    re.DOTALL,
)


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[Word, ...]
    has_assignments: bool = False  # as in `X=1 pytest`


@dataclass(frozen=True)
class Script:
    commands: tuple[SimpleCommand, ...]  # If the parser may have missed one, the last has the single word UNKNOWN.
    folders: tuple[Path, ...] = ()  # where `cd` may lead
    reads: tuple[Path, ...] = ()  # the files that redirections may read
    writes: tuple[Path, ...] = ()
    understood: bool = False  # True if bash will do no more than these fields say. No allow pattern applies otherwise.


def parse(line: str, cwd: Path) -> Script:
    if (
        len(line) > MAX_LENGTH
        or sum(map(line.count, "|&;()<>")) > MAX_OPERATORS
        or re.search(r"[\0\x01\x7f\ud800-\udfff]", line)  # Bash uses \x01 and \x7f as markers of its own.
    ):
        return Script((SimpleCommand((UNKNOWN,)),))
    return _Parser(line.encode(), cwd).parse()


class _Parser:
    """Visits the nodes in the order of their text, because the grammar groups lists and redirections unlike bash."""

    def __init__(self, source: bytes, cwd: Path) -> None:
        self.source = source
        self.commands: list[SimpleCommand] = []
        self.folders: set[Path] = set()
        self.reads: set[Path] = set()
        self.writes: set[Path] = set()
        self.understood = True
        self.found_all_commands = True
        self.path_count = 0
        self.last_operator = ""
        self.cwds: set[Path] = {cwd, _resolve(cwd)}  # each folder that the shell could be in now
        self.past_cwds: set[Path] = set(self.cwds)  # each folder that it could have been in so far

    def parse(self) -> Script:
        root = syntax.parse_tree(self.source)
        self.expect(not root.has_error)
        self.visit(root, 0)
        commands = self.commands if self.found_all_commands else [*self.commands, SimpleCommand((UNKNOWN,))]
        folders, reads, writes = (tuple(sorted(paths)) for paths in (self.folders, self.reads, self.writes))
        return Script(tuple(commands), folders, reads, writes, self.understood and self.found_all_commands)

    def expect(self, condition: object) -> None:
        """Unless the condition holds, note that bash may read the line differently and run a command that we missed."""
        self.found_all_commands &= bool(condition)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def visit(self, node: Node, depth: int) -> None:
        self.expect(depth < MAX_DEPTH and syntax.has_plain_spacing(node, self.source))
        if depth >= MAX_DEPTH:
            return
        if not node.is_named:
            self.visit_operator(node)
        elif node.type == "comment":
            self.expect(syntax.follows_space(node, self.source) and "\n" not in self.text(node))
        elif node.type in ("command", "declaration_command", "unset_command"):
            self.visit_command(node, depth + 1)
        elif node.type in REDIRECTS:
            self.visit_redirect(node, depth + 1)
        elif node.type in _UNDERSTOOD_NODES or node.type in _SEARCHED_NODES:
            self.understood &= node.type in _UNDERSTOOD_NODES
            self.expect(not self.source.startswith((b"((", b"$(("), node.start_byte))  # Arithmetic can run code.
            if node.children and node.children[0].type in REDIRECTS:
                # A redirection with no command, as in `cd x; >file`, opens its file even if the `cd` has failed.
                self.cwds = set(self.past_cwds)
            for child in node.children:
                self.visit(child, depth + 1)
        elif node.type.endswith(("_statement", "_item", "ERROR")):  # Such as `case`. Deny rules still look inside.
            self.expect(False)
            for child in node.children:
                self.visit(child, depth + 1)
        else:
            self.understood = False
            self.visit_word(node, depth + 1)

    def visit_operator(self, node: Node) -> None:
        self.expect(self.text(node) == node.type and node.type in _OPERATORS | RESERVED_WORDS)
        self.expect(node.type not in RESERVED_WORDS or syntax.is_whole_word(node, self.source))
        if node.type == ")":  # A subshell's `cd` ends with it.
            self.cwds = set(self.past_cwds)
        if node.type != "(":
            self.last_operator = node.type

    def visit_word(self, node: Node, depth: int) -> Word:
        """Visit the commands that are substituted into the word, and read the rest of it by bash's rules."""
        source, position, pending = b"", node.start_byte, [node]
        while pending:
            part = pending.pop()
            if part.type in _SUBSTITUTIONS:
                self.visit(part, depth + 1)
                source += self.source[position : part.start_byte] + SUBSTITUTION.encode()
                position = part.end_byte
            else:
                pending += reversed(part.children)
        source += self.source[position : node.end_byte]
        self.expect(source and not source.startswith(b"#") and syntax.is_whole_word(node, self.source))
        try:
            word = syntax.read_word(source.decode())
        except ValueError:
            self.expect(False)
            return UNKNOWN
        self.understood &= word.kind != "dynamic"
        return word

    def visit_command(self, node: Node, depth: int) -> None:
        operator, self.last_operator = self.last_operator, ""
        if operator not in ("&&", "|", "|&"):  # The command runs even if an earlier `cd` failed.
            self.cwds = set(self.past_cwds)
        words: list[Word] = []
        has_assignments = False
        for child in node.children:
            if child.type in REDIRECTS:
                self.visit(child, depth)
                continue
            word = self.visit_word(child, depth)
            if not words and ASSIGNMENT.match(self.text(child)):
                has_assignments = True
            else:
                words.append(word)
        self.expect(words and words[0].text not in RESERVED_WORDS)
        match words:
            case [Word("cd", "literal"), Word(folder, "literal")] if folder[:1] not in "-" and not has_assignments:
                # The old folder is ruled out only if `&&` follows, and the `cd` is not skipped, negated or in a pipe.
                and_follows = self.source[node.end_byte :].lstrip(b" \t").startswith(b"&&")
                self.change_folder(folder, certain=and_follows and operator in ("", "&&", ";"))
            case [program, *_]:
                self.commands.append(SimpleCommand(tuple(words), has_assignments))
                # A glob could expand to `-v`, which makes these builtins evaluate an argument.
                may_evaluate = program.text in ("printf", "test", "[") and any(it.kind != "literal" for it in words)
                changes_shell = _CHANGES_SHELL.match("".join(f"{word.text} " for word in words))
                self.understood &= program.kind == "literal" and not may_evaluate and not changes_shell
            case _:
                pass

    def visit_redirect(self, node: Node, depth: int) -> None:
        parts = node.children
        if parts and parts[0].type == "file_descriptor":
            descriptor, *parts = parts
            self.expect(syntax.is_file_descriptor(descriptor, self.source))
        match [part.type for part in parts]:
            case ["<<" | "<<-", "heredoc_start", *_]:
                self.expect(syntax.is_plain_heredoc(node, self.source))
                for part in parts[2:]:
                    if part.type == "heredoc_body":
                        for inner in part.children:
                            if inner.type in _SUBSTITUTIONS:
                                self.visit(inner, depth)
                    elif part.type != "heredoc_end":
                        # The grammar puts the rest of the line here. An argument in it would be lost to its command.
                        is_chained = part.type in ("&&", "||") or self.last_operator in ("&&", "||")
                        self.expect(part.type in REDIRECTS or part.type == "pipeline" or is_chained)
                        self.visit(part, depth)
            case ["<<<", _]:
                self.visit_word(parts[1], depth)
            case [">&" | "<&", _]:
                # Bash takes anything but a number as a file name, and expands that name twice.
                self.expect(re.fullmatch(r"[0-9]", self.visit_word(parts[1], depth).text))
            case ["<" | ">" | ">>" | ">|" | "&>" | "&>>" as operator, _]:
                self.add_file(self.visit_word(parts[1], depth), self.reads if operator == "<" else self.writes)
            case _:
                self.expect(False)
                for part in parts:
                    self.visit_word(part, depth)

    def change_folder(self, folder: str, *, certain: bool) -> None:
        paths = self.possible_paths(folder)
        # Bash first tries `link/..` as the folder that holds the link, and then as the parent of the link's target.
        targets = {Path(os.path.normpath(path)) for path in paths} | set(map(_resolve, paths))
        self.folders |= set(map(_resolve, targets))
        self.past_cwds |= targets
        self.cwds = targets if certain and targets else self.cwds | targets

    def add_file(self, name: Word, files: set[Path]) -> None:
        self.understood &= name.kind == "literal"
        if name.kind == "glob" and name.text.startswith("~/"):
            files.add(_resolve(Path(name.text).expanduser()))
        elif name.kind == "literal" and name.text != "/dev/null":
            files.update(map(_resolve, self.possible_paths(name.text)))

    def possible_paths(self, name: str) -> list[Path]:
        self.path_count += len(self.cwds)
        if self.path_count > MAX_PATHS or len(name) > 4096:
            self.understood = False
            return []
        paths = [folder / name for folder in self.cwds]
        # These open a socket, or lead to a different file in the shell's process than in Galley's.
        if any(re.match(r"/+(dev/(fd|std\w+|tcp|udp)|proc)(/|$)", os.path.normpath(path)) for path in paths):
            self.understood = False
            return []
        return paths


def _resolve(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links.
