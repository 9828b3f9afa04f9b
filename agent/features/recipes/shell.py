"""Fills in a check's command so that no value becomes shell syntax. A value that is not a plain word is put in a
shell variable, and the command refers to that variable.
"""

import os
import re
import secrets
import shlex

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ...base.errors import UsageError
from .template import Templates

_PLAIN = re.compile(r"[\w./-]+")
_REFERENCES = {"word": '"${%s}"', "string_content": "${%s}", "raw_string": "'\"${%s}\"'"}
_EVALUATED = ("arithmetic_expansion", "c_style_for_statement", "subscript", "expansion", "heredoc_body", "array")
_EVALUATES = re.compile(
    rb"(?s)\(\(|(eval|let|declare|typeset|trap|ssh)\s|\[\[.*\s-(eq|ne|lt|le|gt|ge|v)\s|(test|\[|printf)\s+-v\s"
)
_TAKES_CODE = re.compile(rb"(?s)\b(sh|bash|dash|ksh|zsh)\s(.*\s)?-\w*c\s+$")


def fill_command(templates: Templates, template: str, place: str) -> str:
    variables: dict[str, str] = {}

    def show(value: object) -> str:
        if _PLAIN.fullmatch(text := str(value)):
            return text
        variables[name := f"value_{secrets.token_hex(4)}"] = text
        return name

    script = templates.fill(template, place, show).encode()
    root = Parser(Language(tree_sitter_bash.language())).parse(script).root_node

    def refer(name: re.Match[bytes]) -> bytes:
        if (value := variables.get(name[0].decode())) is None:
            return name[0]
        node = root.descendant_for_byte_range(*name.span())
        is_escaped = script[name.start() - 1 : name.start()] in (b"\\", b"$")
        if not node or node.type not in _REFERENCES or is_escaped or "\0" in value or _is_code(node, script):
            raise UsageError(
                f"{place}: the shell could take {value[:60]!r} for code there. Give a value of only letters, digits "
                "and ./_- or make the parameter an ordinary argument."
            )
        return (_REFERENCES[node.type] % name[0].decode()).encode()

    body = re.sub(rb"value_[0-9a-f]{8}", refer, script).decode()
    return "".join(f"{name}={shlex.quote(value)}; " for name, value in variables.items()) + body


def _is_code(node: Node, script: bytes) -> bool:
    """Whether the shell would evaluate even a variable's value here."""
    while parent := node.parent:
        is_command = parent.type in ("command", "declaration_command", "test_command", "compound_statement")
        if parent.type in _EVALUATED or (is_command and _EVALUATES.match(script, parent.start_byte, parent.end_byte)):
            return True
        if is_command and _TAKES_CODE.search(script, parent.start_byte, node.start_byte):
            return True
        node = parent
    return node.has_error or os.name == "nt"  # No quoting is safe in cmd.exe.
