"""Finds what a command line would do: which commands it runs, which folders it enters, and which files it opens."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ....tools.spelling import join_for_bash, real_path
from . import syntax
from .syntax import ASSIGNMENT, REDIRECTS, RESERVED_WORDS, SEQUENCES, SUBSTITUTIONS
from .variables import Variables
from .words import SUBSTITUTION, UNKNOWN, Context, Part, Word, read_word, split_word, words_of_test

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LENGTH = 100_000
MAX_OPERATORS = 1000  # The grammar takes quadratic time to recover from a syntax error among operators.
MAX_DEPTH = 100  # Levels of the syntax tree. Each `&&` in a chain adds one.
MAX_PATHS = 500  # Each `cd` that may fail doubles the paths that a later file name can mean.

_UNDERSTOOD_NODES = {"program", "list", "pipeline", "subshell", "redirected_statement", "negated_command"}
# Every command inside these nodes is found, but their effect on the shell is not followed.
_SEARCHED_NODES = {
    *("compound_statement", "function_definition", "variable_assignments"),
    *("if_statement", "elif_clause", "else_clause", "case_statement", "case_item"),
    *("for_statement", "while_statement", "do_group"),
}
_WORDS = {
    *("word", "number", "string", "raw_string", "ansi_c_string", "concatenation", "variable_name", "extglob_pattern"),
    *("simple_expansion", "expansion", "arithmetic_expansion", "brace_expression"),
}
_OPERATORS = {"&&", "||", "|", "|&", ";", "&", "!", "(", ")", "$(", "<(", ">(", ";;", ";&", ";;&"}
# These open a socket, or lead to a different file in the shell's process than in Galley's.
_SPECIAL_FILE = re.compile(r"/+(dev/(fd|std\w+|tcp|udp)|proc)(/|$)")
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
    assignments: tuple[Word, ...] = ()  # as in `X=1 pytest`


@dataclass(frozen=True)
class Script:
    commands: tuple[SimpleCommand, ...]  # If the parser may have missed one, the last has the single word UNKNOWN.
    folders: tuple[Path, ...] = ()  # where `cd` may lead
    reads: tuple[Path, ...] = ()  # the files that redirections may read
    writes: tuple[Path, ...] = ()
    understood: bool = False  # True if bash will do no more than these fields say. No allow pattern applies otherwise.
    words: tuple[Word, ...] = ()  # all of them, wherever they stand
    real_paths: tuple[tuple[Path, Path], ...] = ()  # each path that the parser resolved, with where it led

    def is_current(self) -> bool:
        """Whether parsing the line again would give the same result. Only links on the disk can change that."""
        return all(real_path(path) == real for path, real in self.real_paths)


def parse(line: str, cwd: Path, *, is_whole_line: bool = True) -> Script:
    """A line that is not whole, such as the argument of `eval`, shares its variables with code that is not in it."""
    if (
        len(line) > MAX_LENGTH
        or sum(map(line.count, "|&;()<>")) > MAX_OPERATORS
        or re.search(r"[\0\x01\x7f\ud800-\udfff]", line)  # Bash uses \x01 and \x7f as markers of its own.
    ):
        return Script((SimpleCommand((UNKNOWN,)),))
    return _Parser(line.encode(), cwd, Variables(is_whole_line=is_whole_line)).parse()


class _Parser:
    """Visits the nodes in the order of their text, because the grammar groups lists and redirections unlike bash."""

    def __init__(self, source: bytes, cwd: Path, variables: Variables) -> None:
        self.source = source
        self.variables = variables
        self.words: list[Word] = []
        self.late_arguments: set[Node] = set()  # those of the latest command that has some after a redirection
        self.commands: list[SimpleCommand] = []
        self.folders: set[Path] = set()
        self.reads: set[Path] = set()
        self.writes: set[Path] = set()
        self.real_paths: dict[Path, Path] = {}
        self.understood = True
        self.found_all_commands = True
        self.path_count = 0
        self.source_count = 0
        self.last_operator = ""
        self.cwds: set[Path] = {cwd, self.resolve(cwd)}  # each folder that the shell could be in now
        self.past_cwds: set[Path] = set(self.cwds)  # each folder that it could have been in so far

    def parse(self) -> Script:
        self.visit_source(self.source, 0)
        self.expect(not self.variables.may_run_code)
        if self.variables.may_set_to_text("HOME"):
            self.commands = [replace(it, words=tuple(map(_with_other_home, it.words))) for it in self.commands]
        commands = self.commands if self.found_all_commands else [*self.commands, SimpleCommand((UNKNOWN,))]
        folders, reads, writes = (tuple(sorted(paths)) for paths in (self.folders, self.reads, self.writes))
        understood = self.understood and self.found_all_commands
        real_paths = tuple(self.real_paths.items())
        return Script(tuple(commands), folders, reads, writes, understood, tuple(self.words), real_paths)

    def resolve(self, path: Path) -> Path:
        """This is the parser's only look at the disk, which `Script.is_current` relies on."""
        return self.real_paths.setdefault(path, real_path(path))

    def expect(self, condition: object) -> None:
        """Unless the condition holds, note that bash may read the line differently and run a command that we missed."""
        self.found_all_commands &= bool(condition)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def visit_source(self, source: bytes, depth: int) -> None:
        self.source_count += 1
        if self.source_count > MAX_OPERATORS:
            self.expect(False)
            return
        outer, self.source = self.source, source
        root = syntax.parse_tree(source)
        self.expect(not root.has_error)
        self.visit(root, depth)
        self.source = outer

    def visit(self, node: Node, depth: int) -> None:
        self.expect(depth < MAX_DEPTH)
        if depth >= MAX_DEPTH:
            return
        if node.type == "test_command" or (node.type == "compound_statement" and node.children[0].type == "(("):
            self.visit_condition(node, depth + 1)
            return
        self.expect(node.type in _WORDS | {"c_style_for_statement"} or syntax.has_plain_spacing(node, self.source))
        if not node.is_named:
            self.visit_operator(node)
        elif node.type == "comment":
            self.expect(syntax.follows_space(node, self.source) and "\n" not in self.text(node))
        elif node.type in ("command", "declaration_command", "unset_command"):
            self.visit_command(node, depth + 1)
        elif node.type in REDIRECTS:
            self.visit_redirect(node, depth + 1)
        elif node.type == "variable_assignment":
            self.understood = False
            self.visit_assignment(node, depth + 1)
        elif node.type == "c_style_for_statement":
            self.visit_counting_loop(node, depth + 1)
        elif node.type in _UNDERSTOOD_NODES or node.type in _SEARCHED_NODES:
            self.visit_block(node, depth + 1)
        elif node.type in _WORDS or node.type in SUBSTITUTIONS:
            self.understood = False
            self.visit_word(node, depth + 1)
        else:  # Deny rules still look inside what is not known.
            self.expect(False)
            for child in node.children:
                self.visit(child, depth + 1)

    def visit_block(self, node: Node, depth: int) -> None:
        self.understood &= node.type in _UNDERSTOOD_NODES or self.is_printed_document(node.parent)
        self.expect(node.type != "subshell" or not self.text(node).startswith("(("))  # To bash, this is arithmetic.
        if node.children and node.children[0].type in REDIRECTS:
            # A redirection with no command, as in `cd x; >file`, opens its file even if the `cd` has failed.
            self.cwds = set(self.past_cwds)
        numbers = self.variables.numbers
        for child in node.children:
            if child == node.children[-1] and (name := node.child_by_field_name("variable")):
                self.variables.loop_over(self.text(name), [*map(self.text, node.children_by_field_name("value"))])
            self.visit(child, depth)
        self.variables.numbers = numbers

    def visit_counting_loop(self, node: Node, depth: int) -> None:
        self.understood = False
        body = node.children[-1]
        header = re.fullmatch(rb"for *\(\((.*)\)\)[ ;\n]*", self.source[node.start_byte : body.start_byte])
        self.expect(header)
        numbers = self.variables.numbers
        self.variables.count(header[1].decode() if header else "")
        self.visit_substitutions(node.children[:-1], node.start_byte, body.start_byte, depth)
        self.visit(body, depth)
        self.variables.numbers = numbers

    def visit_condition(self, node: Node, depth: int) -> None:
        """Visit `((...))` or `[[ ... ]]`, whose inside the grammar does not read as bash does."""
        self.understood = False
        source = self.visit_substitutions(node.children, node.start_byte, node.end_byte, depth)
        if source.startswith("((") and source.endswith("))"):
            self.variables.calculate(source[2:-2])
            return
        self.expect(syntax.is_whole_word(node, self.source))
        try:
            self.variables.test(words_of_test(self.visit_parts(source, "test", depth)))
        except ValueError:
            self.expect(False)

    def visit_assignment(self, node: Node, depth: int) -> Word:
        source, after = self.text(node), node.next_sibling
        stands_alone = node.parent is not None and node.parent.type in SEQUENCES and not (after and after.type == "&")
        if (array := node.child_by_field_name("value")) and array.type == "array":
            name = self.source[node.start_byte : array.start_byte].decode()
            self.expect(ASSIGNMENT.fullmatch(name) and syntax.has_plain_spacing(array, self.source))
            self.expect(syntax.is_whole_word(node, self.source))
            for element in array.children[1:-1]:
                self.expect(not self.text(element).startswith("["))  # `[x]=1` has a subscript.
                self.visit(element, depth)
            self.understood = False
            word = Word(name)
        else:
            word = self.visit_word(node, depth)
        self.variables.assign(source, surely=stands_alone)
        return word

    def visit_operator(self, node: Node) -> None:
        self.expect(self.text(node).lstrip(" ") == node.type and node.type in _OPERATORS | RESERVED_WORDS)
        self.expect(node.type not in RESERVED_WORDS or syntax.is_whole_word(node, self.source))
        if node.type == ")":  # A subshell's `cd` ends with it.
            self.cwds = set(self.past_cwds)
        if node.type != "(":
            self.last_operator = node.type

    def visit_word(self, node: Node, depth: int) -> Word:
        """Visit the commands that are substituted into the word, and read the rest of it by bash's rules."""
        source = self.visit_substitutions([node], node.start_byte, node.end_byte, depth)
        self.expect(source and not source.startswith("#"))
        self.expect(syntax.is_whole_word(node, self.source) or syntax.is_function_name(node, self.source))
        try:
            word = read_word(self.visit_parts(source, "word", depth))
        except ValueError:
            self.expect(False)
            return UNKNOWN
        if word.kind == "dynamic":
            document = syntax.printed_document(self.text(node))
            word = replace(word, is_quoted=bool(re.fullmatch(r'"[^"@]*"[\w/.-]*', source)), document=document)
            self.understood &= document is not None
        self.words.append(word)
        return word

    def visit_substitutions(self, nodes: list[Node], start: int, end: int, depth: int) -> str:
        """Visit each `$(...)` and `<(...)` in the nodes. Returns the source from start to end, with these replaced."""
        source, position, pending = b"", start, nodes[::-1]
        while pending:
            part = pending.pop()
            text = self.source[part.start_byte : part.end_byte].lstrip() if part.type in SUBSTITUTIONS else b""
            if text.startswith(b"`"):  # These stay in the text, for `visit_parts` to end them where bash does.
                self.visit_source(text[1:].removesuffix(b"`"), depth + 1)
                continue
            if not text or text.startswith(b"$(("):
                pending += reversed(part.children)
                continue
            self.expect(syntax.has_plain_spacing(part, self.source))
            self.visit_block(part, depth + 1)
            source += self.source[position : part.end_byte - len(text)] + SUBSTITUTION.encode()
            position = part.end_byte
        return (source + self.source[position:end]).decode()

    def visit_parts(self, source: str, context: Context, depth: int) -> list[Part]:
        parts = split_word(source, context)
        for kind, text in parts:
            if kind == "variable":
                self.variables.expand(text)
            elif kind in ("backticks", "command"):  # Bash reads what is in them as a line of its own.
                self.visit_source(text.encode(), depth + 1)
        return parts

    def is_printed_document(self, node: Node | None) -> bool:
        return node is not None and syntax.printed_document(self.text(node)) is not None

    def visit_command(self, node: Node, depth: int) -> None:
        operator, self.last_operator = self.last_operator, ""
        if operator not in ("&&", "|", "|&"):  # The command runs even if an earlier `cd` failed.
            self.cwds = set(self.past_cwds)
        words: list[Word] = []
        assignments: list[Word] = []
        late_arguments = syntax.arguments_after_redirections(node)
        for child in (*node.children, *late_arguments):
            if child.type in REDIRECTS:
                self.visit(child, depth)
            elif not words and ASSIGNMENT.match(self.text(child)):
                assignments.append(self.visit_assignment(child, depth))
            elif ASSIGNMENT.match(self.text(child)):  # It sets a variable after `export`, `local`, `time` and others.
                words.append(self.visit_assignment(child, depth))
            else:
                words.append(self.visit_word(child, depth))
        self.late_arguments = set(late_arguments) or self.late_arguments
        self.expect(words and words[0].text not in RESERVED_WORDS)
        self.variables.run(words)
        match words:
            case [Word("cd", "literal"), Word(folder, "literal")] if (
                folder[:1] not in "-" and not assignments and not late_arguments
            ):
                # The old folder is ruled out only if `&&` follows, and the `cd` is not skipped, negated or in a pipe.
                and_follows = self.source[node.end_byte :].lstrip(b" \t").startswith(b"&&")
                self.change_folder(folder, certain=and_follows and operator in ("", "&&", ";"))
            case [program, *_]:
                self.commands.append(SimpleCommand(tuple(words), tuple(assignments)))
                # A glob could expand to an option such as `-v`, which makes these builtins evaluate an argument.
                is_literal = all(word.kind == "literal" for word in words)
                may_evaluate = program.text in ("printf", "test", "[", "wait") and not is_literal
                changes_shell = _CHANGES_SHELL.match("".join(f"{word.text} " for word in words))
                self.understood &= program.kind == "literal" and not may_evaluate and not changes_shell
            case _:
                pass

    def visit_redirect(self, node: Node, depth: int) -> None:
        parts = node.children
        if parts and parts[0].type == "file_descriptor":
            descriptor, *parts = parts
            self.expect(syntax.is_file_descriptor(descriptor, self.source))
        parts = [part for part in parts if part not in self.late_arguments]
        match [part.type for part in parts]:
            case ["<<" | "<<-", "heredoc_start", *_]:
                self.visit_document(node, depth)
                for part in parts[2:]:
                    if part.type not in ("heredoc_body", "heredoc_end"):
                        # The grammar puts the rest of the line here. An argument in it would be lost to its command.
                        is_chained = part.type in ("&&", "||") or self.last_operator in ("&&", "||")
                        self.expect(part.type in REDIRECTS or part.type == "pipeline" or is_chained)
                        self.visit(part, depth)
            case ["<<<", _]:
                self.visit_word(parts[1], depth)
            case [">&-" | "<&-"]:
                self.understood = False
                self.expect(self.source[node.end_byte : node.end_byte + 1] in b" \t\n;&|)")
            case [">&" | "<&", _]:
                # Bash takes anything but a number as a file name, and expands that name twice.
                self.expect(re.fullmatch(r"[0-9]", self.visit_word(parts[1], depth).text))
            case ["<" | ">" | ">>" | ">|" | "&>" | "&>>" as operator, _]:
                self.add_file(self.visit_word(parts[1], depth), self.reads if operator == "<" else self.writes)
            case _:
                self.expect(False)
                for part in parts:
                    self.visit_word(part, depth)

    def visit_document(self, node: Node, depth: int) -> None:
        bodies = [child for child in node.children if child.type == "heredoc_body"]
        try:
            start, end = syntax.expanded_text(node, self.source)
            text = self.visit_substitutions(bodies if start < end else [], start, end, depth)
            self.understood &= not re.search(r"[`\0]|\$[({[]", text)
            self.visit_parts(text, "document", depth)
        except ValueError:
            self.expect(False)
            self.visit_substitutions(bodies, node.start_byte, node.end_byte, depth)

    def change_folder(self, folder: str, *, certain: bool) -> None:
        paths = self.possible_paths(folder)
        # Bash first tries `link/..` as the folder that holds the link, and then as the parent of the link's target.
        targets = {Path(os.path.normpath(path)) for path in paths} | set(map(self.resolve, paths))
        self.folders |= set(map(self.resolve, targets))
        self.past_cwds |= targets
        self.cwds = targets if certain and targets else self.cwds | targets

    def add_file(self, name: Word, files: set[Path]) -> None:
        self.understood &= name.kind == "literal"
        if name.kind == "glob" and name.text.startswith("~/"):
            files.add(self.resolve(Path(name.text).expanduser()))
        elif name.kind == "literal" and name.text != "/dev/null":
            files.update(map(self.resolve, self.possible_paths(name.text)))

    def possible_paths(self, name: str) -> list[Path]:
        self.path_count += len(self.cwds)
        if self.path_count > MAX_PATHS or len(name) > 4096:
            self.understood = False
            return []
        with suppress(ValueError):
            paths = [join_for_bash(folder, name) for folder in self.cwds]
            if not any(_SPECIAL_FILE.match(os.path.normpath(path)) for path in paths):
                return paths
        self.understood = False
        return []


def _with_other_home(word: Word) -> Word:
    return replace(word, home_may_differ=True) if word.kind == "glob" and word.text.startswith("~") else word
