"""Bash's own rules for spacing and here-documents, against which tree-sitter's parse of a line is checked.

The grammar was made for editors. It skips characters that bash keeps, and it splits and joins words in its own way.
"""

from __future__ import annotations

import re
import sys
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
RESERVED_WORDS = frozenset(
    {"!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function"}
    | {"if", "in", "select", "then", "until", "while"}
)

# The grammar's node types: redirections, nodes that a newline ends, and nodes whose commands need a separator.
REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_ONE_LINE = REDIRECTS | {"command", "declaration_command", "unset_command", "redirected_statement", "negated_command"}
SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
SEQUENCES = SUBSTITUTIONS | {"program", "subshell", "compound_statement", "do_group", "case_item"}

# A backslash and a newline count as space only after a space. Otherwise bash joins the text around them.
_BLANKS = re.compile(rb"(?:[ \t]++(?:\\\n)*+)*+")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]++(?:\\\n)*+)*+")
_WORD_BREAKS = b" \t\n|&;()<>"
_HEREDOC_DELIMITER = re.compile(rb"""(\\(?=\w))?(['"]?)([\w-]+)\2""")
_PRINTED_DOCUMENT = re.compile(r"""\"\$\(cat <<[ ]?(['"])(\w+)\1\n((?:(?!\2).*\n)*+)\2\n[ \t]*\)\"""")


def parse_tree(source: bytes) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    # To bash, a lone `-` or `[` is a plain word. The grammar drops the `-` of `python - <<END`, and has its own syntax
    # for `[`, so it is given `_` in their place. Callers take a node's text from `source`.
    masked = re.sub(rb"(?<![^ \t\n;&|(])(?:\[(?=[ \t])|-(?=[ \t]+[0-9]?[<>]))", b"_", source)
    return Parser(Language(tree_sitter_bash.language())).parse(masked).root_node


def is_whole_word(node: Node, source: bytes) -> bool:
    """Whether bash sees a word where the node is. The `2` of `2>file` and the `{name}` of `{name}>file` are not."""
    before, after = source[max(node.start_byte - 1, 0) : node.start_byte], source[node.end_byte : node.end_byte + 1]
    opens_redirect = after in (b"<", b">") and re.fullmatch(rb"\d+|\{.*\}", source[node.start_byte : node.end_byte])
    return before in _WORD_BREAKS and after in _WORD_BREAKS and after != b"(" and not opens_redirect


def is_function_name(node: Node, source: bytes) -> bool:
    """Whether the node is the `f` of `f() { ...; }`."""
    has_parentheses = re.fullmatch(rb"[\w-]+\(\)", source[node.start_byte : node.end_byte + 2])
    return bool(has_parentheses and node.parent and node.parent.type == "function_definition")


def follows_space(node: Node, source: bytes) -> bool:
    return node.start_byte == 0 or source[node.start_byte - 1] in b" \t\n"


def is_file_descriptor(node: Node, source: bytes) -> bool:
    return follows_space(node, source) and bool(re.fullmatch(rb"\d[<>]", source[node.start_byte : node.end_byte + 1]))


def arguments_after_redirections(command: Node) -> list[Node]:
    """Returns the `a` of `echo >&2 a`. The grammar gives it to the redirection, which it puts after a whole chain."""
    node = command
    while node.parent and node.parent.type in ("list", "pipeline", "negated_command") and not node.next_sibling:
        node = node.parent
    if not node.parent or node.parent.type != "redirected_statement":
        return []
    redirections = (child for child in node.parent.children if child.type == "file_redirect")
    return [word for it in redirections for word in it.children_by_field_name("destination")[1:]]


def has_plain_spacing(node: Node, source: bytes) -> bool:
    """Whether the grammar skipped only what bash skips between the node's children, and both end commands alike."""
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
        needs_newline = node.type in SEQUENCES and left.is_named and right.is_named and right.type != "comment"
        if (needs_newline or left.type == "comment") and b"\n" not in gap.replace(b"\\\n", b""):
            return False
    return True


def expanded_text(node: Node, source: bytes) -> tuple[int, int]:
    """Returns the start and end of the text that bash expands in a here-document, which is none if it is quoted.

    Raises a ValueError unless the here-document starts and ends where bash would have it.
    """
    parts = {child.type: child for child in node.children}
    if not (start := parts.get("heredoc_start")) or not (end := parts.get("heredoc_end")):
        raise ValueError("The here-document has no end.")
    delimiter = _HEREDOC_DELIMITER.fullmatch(source[start.start_byte : start.end_byte])
    newline = source.find(b"\n", start.end_byte)
    header_end = max(child.end_byte for child in node.children if child.type not in ("heredoc_body", "heredoc_end"))
    if not delimiter or not is_whole_word(start, source) or newline < header_end:
        raise ValueError("The here-document may start elsewhere.")
    is_quoted = delimiter[1] or delimiter[2]
    indent = rb"\t*" if "<<-" in parts else b""
    last_line = re.compile(b"\n" + indent + delimiter[3]).search(source, newline)
    if not (
        last_line
        and last_line.end() == end.end_byte
        and source[end.end_byte : end.end_byte + 1] in b"\n"
        and not source[header_end:newline].strip(b" \t")
        and (is_quoted or b"\\\n" not in source[newline : end.end_byte])  # Joined lines could spell the delimiter.
    ):
        raise ValueError("The here-document may end elsewhere.")
    return newline, newline if is_quoted else last_line.start()


def printed_document(word: str) -> str | None:
    """Returns the text that a word of the form `"$(cat <<'END' ... END)"` stands for, and None for any other word."""
    if not (document := _PRINTED_DOCUMENT.fullmatch(word)):
        return None
    # The bash 3.2 of macOS looks for the closing parenthesis without regard to here-documents.
    if sys.platform == "darwin" and not re.fullmatch(r"""(?:[^'"`\\#()]|\([^'"`\\#()]*\))*+""", document[3]):
        return None
    return document[3].rstrip("\n")
