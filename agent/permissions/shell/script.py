"""What a command line would do: the commands that it runs, the folders that it enters, the files that it opens."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import syntax
from .words import ASSIGNMENT, SUBSTITUTION, UNKNOWN, SimpleCommand, Word, read_word

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LENGTH = 100_000
MAX_OPERATORS = 1000  # the grammar takes quadratic time to recover from an error among them
MAX_DEPTH = 100  # each link of a chain of `&&` is a level
MAX_PATHS = 500  # each `cd` that may fail doubles the places that a later name can lead to

_UNREAD = SimpleCommand((UNKNOWN,))
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_UNDERSTOOD = {"program", "list", "pipeline", "subshell", "redirected_statement", "negated_command"}
# We see each command in these, but do not follow what they do to the shell.
_TRANSPARENT = (
    {"compound_statement", "function_definition", "if_statement", "elif_clause", "else_clause", "variable_assignments"}
    | {"for_statement", "while_statement", "do_group"}
    | _SUBSTITUTIONS
)
_OPERATORS = {"&&", "||", "|", "|&", ";", "&", "!", "(", ")", "$(", "<(", ">("}
# Builtins that run text, or change what later commands and paths mean.
_CHANGES_SHELL = re.compile(
    r"(?:\.|alias|bind|builtin|cd|command(?! -[vV] )|compgen|complete|declare|enable|eval|exec|export|fc|getopts|hash"
    r"|history|jobs|let|local|mapfile|popd|pushd|read|readarray|readonly|set|shopt|source|time|trap|typeset|unset"
    r"|wait(?= -)|printf(?= -|.*%[^a-zA-Z%]*[hjlLtz]*n)|(?:test|\[)(?=.* -v )) ",
    re.DOTALL,
)


@dataclass(frozen=True)
class Script:
    commands: tuple[SimpleCommand, ...]  # what could not be read is here too, as a command that could be any
    folders: tuple[Path, ...] = ()
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    understood: bool = False  # whether the other fields are all that bash will do


def parse(line: str, cwd: Path) -> Script:
    if (
        len(line) > MAX_LENGTH
        or sum(map(line.count, "|&;()<>")) > MAX_OPERATORS
        or re.search(r"[\0\x01\x7f\ud800-\udfff]", line)
    ):
        return Script((_UNREAD,))
    return _Reader(line.encode(), cwd).read()


class _Reader:
    """Walks a line in the order of its text, since the grammar groups lists and redirections unlike bash."""

    def __init__(self, source: bytes, cwd: Path) -> None:
        self.source = source
        self.commands: list[SimpleCommand] = []
        self.folders: set[Path] = set()
        self.reads: set[Path] = set()
        self.writes: set[Path] = set()
        self.understood = True
        self.saw_all = True
        self.located = 0
        self.operator = ""  # the one before the next command
        self.here: set[Path] = {cwd, _resolve(cwd)}  # where the shell could be now
        self.anywhere: set[Path] = set(self.here)  # where it could have been so far

    def read(self) -> Script:
        root = syntax.parse_tree(self.source)
        self.expect(not root.has_error)
        self.visit(root, 0)
        commands = self.commands if self.saw_all else [*self.commands, _UNREAD]
        folders, reads, writes = (tuple(sorted(paths)) for paths in (self.folders, self.reads, self.writes))
        return Script(tuple(commands), folders, reads, writes, self.understood and self.saw_all)

    def expect(self, condition: object) -> None:
        """Unless this holds, bash may run something that we have not seen."""
        self.saw_all &= bool(condition)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def visit(self, node: Node, depth: int) -> None:
        self.expect(depth < MAX_DEPTH and syntax.is_spaced_plainly(node, self.source))
        if depth >= MAX_DEPTH:
            return
        if not node.is_named:
            self.token(node)
        elif node.type == "comment":
            self.expect(syntax.follows_space(node, self.source) and "\n" not in self.text(node))
        elif node.type in ("command", "declaration_command", "unset_command"):
            self.command(node, depth + 1)
        elif node.type in syntax.REDIRECTS:
            self.redirect(node, depth + 1)
        elif node.type in _UNDERSTOOD or node.type in _TRANSPARENT:
            self.understood &= node.type in _UNDERSTOOD
            self.expect(not self.source.startswith((b"((", b"$(("), node.start_byte))
            if node.children and node.children[0].type in syntax.REDIRECTS:
                self.here = set(self.anywhere)
            for child in node.children:
                self.visit(child, depth + 1)
        elif node.type.endswith(("_statement", "_item", "ERROR")):
            self.expect(False)
            for child in node.children:
                self.visit(child, depth + 1)
        else:
            self.understood = False
            self.word(node, depth + 1)

    def token(self, node: Node) -> None:
        self.expect(self.text(node) == node.type and node.type in _OPERATORS | syntax.RESERVED)
        self.expect(node.type not in syntax.RESERVED or syntax.stands_alone(node, self.source))
        if node.type == ")":
            self.here = set(self.anywhere)
        if node.type != "(":
            self.operator = node.type

    def word(self, node: Node, depth: int) -> Word:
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
        self.expect(source and not source.startswith(b"#") and syntax.stands_alone(node, self.source))
        try:
            word = read_word(source.decode())
        except ValueError:
            self.expect(False)
            return UNKNOWN
        self.understood &= word.kind != "hidden"
        return word

    def command(self, node: Node, depth: int) -> None:
        operator, self.operator = self.operator, ""
        if operator not in ("&&", "|", "|&"):
            self.here = set(self.anywhere)
        words: list[Word] = []
        has_assignments = False
        for child in node.children:
            if child.type in syntax.REDIRECTS:
                self.visit(child, depth)
                continue
            word = self.word(child, depth)
            if not words and ASSIGNMENT.match(self.text(child)):
                has_assignments = True
            else:
                words.append(word)
        self.expect(words and words[0].text not in syntax.RESERVED)
        match words:
            case [Word("cd", "literal"), Word(folder, "literal")] if folder[:1] not in "-" and not has_assignments:
                # Only `&&` right after a `cd` that surely ran, and in this shell, shows that the old folder is left.
                goes_on = self.source[node.end_byte :].lstrip(b" \t").startswith(b"&&")
                self.enter(folder, surely=goes_on and operator in ("", "&&", ";"))
            case [program, *_]:
                self.commands.append(SimpleCommand(tuple(words), has_assignments))
                # A glob could become the option that makes these evaluate their arguments.
                is_open = program.text in ("printf", "test", "[") and any(word.kind != "literal" for word in words)
                changes_shell = _CHANGES_SHELL.match("".join(f"{word.text} " for word in words))
                self.understood &= program.kind == "literal" and not is_open and not changes_shell
            case _:
                pass

    def enter(self, folder: str, *, surely: bool) -> None:
        paths = self.locate(folder)
        # bash takes `link/..` by its spelling first, and by where the link leads if that fails.
        targets = {Path(os.path.normpath(path)) for path in paths} | set(map(_resolve, paths))
        self.folders |= set(map(_resolve, targets))
        self.anywhere |= targets
        self.here = targets if surely and targets else self.here | targets

    def locate(self, name: str) -> list[Path]:
        self.located += len(self.here)
        if self.located > MAX_PATHS or len(name) > 4096:
            self.understood = False
            return []
        paths = [folder / name for folder in self.here]
        # These lead to a socket, or to another place for the shell than for us.
        if any(re.match(r"/+(dev/(fd|std\w+|tcp|udp)|proc)(/|$)", os.path.normpath(path)) for path in paths):
            self.understood = False
            return []
        return paths

    def redirect(self, node: Node, depth: int) -> None:
        parts = node.children
        if parts and parts[0].type == "file_descriptor":
            descriptor, *parts = parts
            self.expect(syntax.is_descriptor(descriptor, self.source))
        match [part.type for part in parts]:
            case ["<<" | "<<-", "heredoc_start", *_]:
                self.expect(syntax.is_inert_document(node, self.source))
                for part in parts[2:]:
                    if part.type == "heredoc_body":
                        for inner in part.children:
                            if inner.type in _SUBSTITUTIONS:
                                self.visit(inner, depth)
                    elif part.type != "heredoc_end":
                        # The grammar hangs the rest of the line here, later arguments included.
                        self.expect(part.type in syntax.REDIRECTS or part.type == "pipeline" or self.joins(part))
                        self.visit(part, depth)
            case ["<<<", _]:
                self.word(parts[1], depth)
            case [">&" | "<&", _]:
                # bash takes anything but a number as a file's name, and expands that twice.
                self.expect(re.fullmatch(r"[0-9]", self.word(parts[1], depth).text))
            case ["<" | ">" | ">>" | ">|" | "&>" | "&>>" as operator, _]:
                self.open(self.word(parts[1], depth), self.reads if operator == "<" else self.writes)
            case _:
                self.expect(False)
                for part in parts:
                    self.word(part, depth)

    def joins(self, node: Node) -> bool:
        return node.type in ("&&", "||") or self.operator in ("&&", "||")

    def open(self, target: Word, files: set[Path]) -> None:
        self.understood &= target.kind == "literal"
        if target.kind == "glob" and target.text.startswith("~/"):
            files.add(_resolve(Path(target.text).expanduser()))
        elif target.kind == "literal" and target.text != "/dev/null":
            files.update(map(_resolve, self.locate(target.text)))


def _resolve(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links
