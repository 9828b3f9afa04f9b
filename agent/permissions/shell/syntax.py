"""Bash's own rules for words and spacing, against which tree-sitter's parse of a line is checked.

The grammar was made for editors. It skips characters that bash keeps, and it splits and joins words in its own way.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node

SUBSTITUTION = "\0"  # Replaces `$(...)` and the like within a word. A line that contains a NUL is never parsed.
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
RESERVED_WORDS = frozenset(
    {"!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function"}
    | {"if", "in", "select", "then", "until", "while"}
)

# The grammar's node types: redirections, nodes that a newline ends, and nodes whose commands need a separator.
REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_ONE_LINE = REDIRECTS | {"command", "declaration_command", "unset_command", "redirected_statement", "negated_command"}
_SEQUENCES = {"program", "subshell", "compound_statement", "do_group", "command_substitution", "process_substitution"}

# A backslash and a newline count as space only after a space. Otherwise bash joins the text around them.
_BLANKS = re.compile(rb"(?:[ \t]++(?:\\\n)*+)*+")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]++(?:\\\n)*+)*+")
_WORD_BREAKS = b" \t\n|&;()<>"
_HEREDOC_DELIMITER = re.compile(rb"""(['"]?)([\w-]+)\1""")

# The parts that a word may have. Other syntax, such as `$((...))` or `${a[b]}`, can run or hide code, and is refused.
_VARIABLE = r"\$(?:\w+|[@*#?$!-]|\{\w+(?::?-[\w./-]*)?\})|\0"
_WORD_PART = re.compile(
    rf"""(?P<variable>{_VARIABLE})|'(?P<quoted>[^'\0]*)'|"(?P<string>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>[^\n\0])"""
    r"""|(?P<bare>[^ \t\n|&;()<>'"\\`$]|\$(?![({\['"\\]))""",
    re.ASCII | re.DOTALL,
)
_DOUBLE_QUOTED_PART = re.compile(
    rf"""(?P<variable>{_VARIABLE})|\\(?P<escaped>[$`"\\])|(?P<quoted>[^`$\\]|\\(?![\n\0])|\$(?![({{\[\\]))""", re.ASCII
)


@dataclass(frozen=True)
class Word:
    """A literal word is passed on as it is. A glob or `~` expands to paths. A dynamic word can expand to anything."""

    text: str  # without its quotes
    kind: Literal["literal", "glob", "dynamic"] = "literal"
    prefix: str = ""  # the text before the first expansion, if there is one


UNKNOWN = Word("", "dynamic")


def read_word(source: str) -> Word:
    """Raises a ValueError unless bash is certain to take the source as one word."""
    parts = split_word(source)
    text = "".join(part for _, part in parts).replace(SUBSTITUTION, "$()")
    # Only bare characters can start an expansion. So quoted ones are masked with `_`, and variables with NUL.
    masked = "".join(
        part if kind == "bare" else ("\0" if kind == "variable" else "_") * len(part) for kind, part in parts
    )
    in_braces = masked.partition("{")[2].rpartition("}")[0]
    expands_braces = "," in in_braces or ".." in in_braces
    expansion = re.search(r"[\0*?[]|(?<![^=:])~" + (r"|\{" if expands_braces else ""), masked)
    if not expansion or source == "[":
        return Word(text)
    return Word(text, "dynamic" if expands_braces or "\0" in masked else "glob", text[: expansion.start()])


def split_word(source: str, pattern: re.Pattern[str] = _WORD_PART) -> list[tuple[str, str]]:
    """Returns each part's kind (its group in `pattern`) and unquoted text. A ValueError holds what did not match."""
    parts: list[tuple[str, str]] = []
    position = 0
    while position < len(source):
        if not (part := pattern.match(source, position)) or not (kind := part.lastgroup):
            raise ValueError(source[position:])
        parts += split_word(part[kind], _DOUBLE_QUOTED_PART) if kind == "string" else [(kind, part[kind])]
        position = part.end()
    return parts


def parse_tree(source: bytes) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    # To bash, a lone `-` or `[` is a plain word. The grammar drops the `-` of `python - <<END`, and has its own syntax
    # for `[`, so it is given `_` in their place. Callers take a node's text from `source`.
    masked = re.sub(rb"(?<![^ \t\n;&|(])[-[](?=[ \t])", b"_", source)
    return Parser(Language(tree_sitter_bash.language())).parse(masked).root_node


def is_whole_word(node: Node, source: bytes) -> bool:
    """Whether bash sees a word where the node is. The `2` of `2>file` and the `{name}` of `{name}>file` are not."""
    before, after = source[max(node.start_byte - 1, 0) : node.start_byte], source[node.end_byte : node.end_byte + 1]
    opens_redirect = after in (b"<", b">") and re.fullmatch(rb"\d+|\{.*\}", source[node.start_byte : node.end_byte])
    return before in _WORD_BREAKS and after in _WORD_BREAKS and after != b"(" and not opens_redirect


def follows_space(node: Node, source: bytes) -> bool:
    return node.start_byte == 0 or source[node.start_byte - 1] in b" \t\n"


def is_file_descriptor(node: Node, source: bytes) -> bool:
    return follows_space(node, source) and bool(re.fullmatch(rb"\d[<>]", source[node.start_byte : node.end_byte + 1]))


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
        needs_newline = node.type in _SEQUENCES and left.is_named and right.is_named and right.type != "comment"
        if (needs_newline or left.type == "comment") and b"\n" not in gap.replace(b"\\\n", b""):
            return False
    return True


def is_plain_heredoc(node: Node, source: bytes) -> bool:
    """Whether a here-document starts and ends where bash would have it, and its text runs no command."""
    parts = {child.type: child for child in node.children}
    if not (start := parts.get("heredoc_start")) or not (end := parts.get("heredoc_end")):
        return False
    delimiter = _HEREDOC_DELIMITER.fullmatch(source[start.start_byte : start.end_byte])
    newline = source.find(b"\n", start.end_byte)
    header_end = max(child.end_byte for child in node.children if child.type not in ("heredoc_body", "heredoc_end"))
    if not delimiter or not is_whole_word(start, source) or newline < header_end:
        return False
    indent = rb"\t*" if "<<-" in parts else b""
    last_line = re.compile(b"\n" + indent + delimiter[2]).search(source, newline)
    return bool(
        last_line
        and last_line.end() == end.end_byte
        and source[end.end_byte : end.end_byte + 1] in b"\n"
        and not source[header_end:newline].strip(b" \t")
        # Bash expands the text unless the delimiter is quoted.
        and (delimiter[1] or not re.search(rb"`|\$[({[]|\\\n", source[newline : end.end_byte]))
    )
