"""Where tree-sitter's reading of a line can be trusted to be that of bash.

The grammar was made for editors. It skips characters that bash keeps, and splits and joins words in its own way.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

RESERVED = frozenset(
    {"!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function"}
    | {"if", "in", "select", "then", "until", "while"}
)
REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})

_ONE_LINE = REDIRECTS | {"command", "declaration_command", "unset_command", "redirected_statement", "negated_command"}
_SEQUENCES = {"program", "subshell", "compound_statement", "do_group", "command_substitution", "process_substitution"}
_BLANKS = re.compile(rb"(?:[ \t]++(?:\\\n)*+)*+")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]++(?:\\\n)*+)*+")
_BREAKS = b" \t\n|&;()<>"
_DELIMITER = re.compile(rb"""(['"]?)([\w-]+)\1""")


def parse_tree(source: bytes) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    # To bash these are plain words. The grammar drops the `-` of `python - <<END`, and has its own syntax for `[`.
    masked = re.sub(rb"(?<![^ \t\n;&|(])[-[](?=[ \t])", b"_", source)
    return Parser(Language(tree_sitter_bash.language())).parse(masked).root_node


def stands_alone(node: Node, source: bytes) -> bool:
    """Whether bash too begins and ends a word where the node does."""
    before, after = source[max(node.start_byte - 1, 0) : node.start_byte], source[node.end_byte : node.end_byte + 1]
    opens_redirect = after in (b"<", b">") and re.fullmatch(rb"\d+|\{.*\}", source[node.start_byte : node.end_byte])
    return before in _BREAKS and after in _BREAKS and after != b"(" and not opens_redirect


def follows_space(node: Node, source: bytes) -> bool:
    return node.start_byte == 0 or source[node.start_byte - 1] in b" \t\n"


def is_descriptor(node: Node, source: bytes) -> bool:
    return follows_space(node, source) and bool(re.fullmatch(rb"\d[<>]", source[node.start_byte : node.end_byte + 1]))


def is_spaced_plainly(node: Node, source: bytes) -> bool:
    """Whether all that lies around the node's children is space that means to bash what it meant to the grammar."""
    children = [child for child in node.children if child.type not in ("heredoc_body", "heredoc_end")]
    if not children:
        return node.type != "program" or not source.strip(b" \t\n")
    if node.type == "program":
        edges = source[: children[0].start_byte], source[children[-1].end_byte :]
        if not all(map(_BLANK_LINES.fullmatch, edges)):
            return False
    for left, right in pairwise(children):
        gap = source[left.end_byte : right.start_byte]
        if not (_BLANKS if node.type in _ONE_LINE else _BLANK_LINES).fullmatch(gap):
            return False
        needs_newline = node.type in _SEQUENCES and left.is_named and right.is_named and right.type != "comment"
        if (needs_newline or left.type == "comment") and b"\n" not in gap.replace(b"\\\n", b""):
            return False
    return True


def is_inert_document(node: Node, source: bytes) -> bool:
    """Whether a here-document runs nothing, and ends where bash ends it."""
    parts = {child.type: child for child in node.children}
    if not (start := parts.get("heredoc_start")) or not (end := parts.get("heredoc_end")):
        return False
    delimiter = _DELIMITER.fullmatch(source[start.start_byte : start.end_byte])
    newline = source.find(b"\n", start.end_byte)
    header_end = max(child.end_byte for child in node.children if child.type not in ("heredoc_body", "heredoc_end"))
    if not delimiter or not stands_alone(start, source) or newline < header_end:
        return False
    indent = rb"\t*" if "<<-" in parts else b""
    last_line = re.compile(b"\n" + indent + delimiter[2]).search(source, newline)
    return bool(
        last_line
        and last_line.end() == end.end_byte
        and source[end.end_byte : end.end_byte + 1] in b"\n"
        and not source[header_end:newline].strip(b" \t")
        and (delimiter[1] or not re.search(rb"`|\$[({[]|\\\n", source[newline : end.end_byte]))
    )
