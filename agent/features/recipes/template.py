"""Fills in a recipe's templates, with a subset of Jinja that can reach nothing outside and does bounded work."""

import os
import re
import secrets
import shlex
from collections.abc import Callable, Collection, Mapping
from typing import Any

import tree_sitter_bash
from jinja2 import StrictUndefined, TemplateSyntaxError, nodes, pass_context
from jinja2.filters import do_indent
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer
from tree_sitter import Language, Node, Parser

from ...base.errors import UsageError

MAX_CHARACTERS = 16 << 20  # In all, for the templates of one recipe.
STEP_COST = 100  # What each expression counts as, in characters, so that time is bounded too.

_SYNTAX = (
    *(nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Assign, nodes.Block, nodes.Literal, nodes.Name),
    *(nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.UnaryExpr, nodes.Add, nodes.Sub),
    *(nodes.Concat, nodes.Filter, nodes.Test, nodes.Call, nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Keyword),
    nodes.Pair,
)
_FILTERS = (
    *("default", "first", "last", "length", "sort", "float", "int", "list", "string"),
    *("capitalize", "lower", "title", "trim", "upper"),
)
_ATTRIBUTES = ("split", "strip", "lower", "upper", "startswith", "endswith", "index", "index0", "first", "last")
# The first two alternatives pass over what is already escaped: a raw block, and a string such as {{ '{{.Id}}' }}.
_BRACES = re.compile(
    r"""\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw|\Z)|\{\{\s*(?:'[^']*'|"[^"]*")\s*\}\}"""
    r"|(?<!\{)(?P<expression>\{\{++(?:(?!\{\{).)*?\}\})",
    re.DOTALL,
)
_PLAIN = re.compile(r"[\w./-]+")
_REFERENCES = {"word": '"${%s}"', "string_content": "${%s}", "raw_string": "'\"${%s}\"'"}
_EVALUATED = ("arithmetic_expansion", "c_style_for_statement", "subscript", "expansion", "heredoc_body", "array")
_EVALUATES = re.compile(
    rb"(?s)\(\(|(eval|let|declare|typeset|trap|ssh)\s|\[\[.*\s-(eq|ne|lt|le|gt|ge|v)\s|(test|\[|printf)\s+-v\s"
)
_TAKES_CODE = re.compile(rb"(?s)(?>.*?\b(sh|bash|dash|ksh|zsh)\s)(.*\s)?-\w*c\s+$")


class Templates(SandboxedEnvironment):
    def __init__(self, values: Mapping[str, object]) -> None:
        super().__init__(undefined=StrictUndefined, optimized=False)
        self._values = values
        self._room = MAX_CHARACTERS
        built_in: Any = self.filters
        self.globals = {}
        self.tests = {name: test for name, test in self.tests.items() if name not in ("even", "odd", "divisibleby")}
        self.filters = {name: built_in[name] for name in _FILTERS} | {
            "indent": self._indent,
            "join": self._join,
            "replace": self._replace,
            "split": str.split,
            "_metered": self._metered,
        }

    def fill(self, template: str, place: str, show: Callable[[object], str] = str, **more: object) -> str:
        """`show` gives the text that stands for the value of each {{ }}."""

        def finalize(_: object, value: object) -> str:
            return show(value)

        self.finalize = pass_context(finalize)
        try:
            tree = _Meter().visit(self._parse_leniently(template)).set_environment(self)
            pieces = self.from_string(tree).generate(self._values, **more)
            return "".join(self._metered(None, piece) for piece in pieces)
        except Exception as error:  # An expression can raise any exception.
            raise UsageError(f"{place}: {str(error).rstrip('.')}. Correct the template, or its parameters.") from None

    def mentions(self, template: str, names: Collection[str]) -> bool:
        """Whether the template uses any of these variables. It must be one that `fill` has accepted."""
        return bool(names) and any(it.name in names for it in self._parse_leniently(template).find_all(nodes.Name))

    def strings(self, template: str) -> list[tuple[int, str]]:
        """Each string in the template's expressions, with its line. A template that is not valid has none."""
        try:
            constants = self._parse_leniently(template).find_all(nodes.Const)
            return [(it.lineno, it.value) for it in constants if isinstance(it.value, str)]
        except (TemplateSyntaxError, SyntaxError, RecursionError, ValueError):  # Jinja has Python read its numbers.
            return []

    def _parse_leniently(self, template: str) -> nodes.Template:
        """Each {{ }} that is no expression, such as Go's {{.Names}}, stays as it is written."""
        try:
            return self.parse(template)
        except TemplateSyntaxError:
            return self.parse(_BRACES.sub(self._escape_if_invalid, template))

    def _escape_if_invalid(self, found: re.Match[str]) -> str:
        try:
            self.parse(found["expression"] or "")
        except TemplateSyntaxError:
            return f"{{% raw %}}{found[0]}{{% endraw %}}"
        return found[0]

    def is_safe_attribute(self, obj: object, attr: str, value: object) -> bool:
        return attr in _ATTRIBUTES

    def wrap_str_format(self, value: object) -> None:
        """Turn off Jinja's exception for `str.format`, whose field widths could take any amount of memory."""

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise ValueError(f"it is past the limit of {MAX_CHARACTERS:,} characters of work")

    @pass_context  # This keeps Jinja from evaluating the filter once, at compile time.
    def _metered(self, _: object, value: Any) -> Any:
        self._spend(STEP_COST + len(value if isinstance(value, str) else repr(value)))
        return value

    def _indent(self, text: str, width: int = 4, first: bool = False, blank: bool = False) -> str:
        self._spend(max(width, 0) * (len(text.splitlines()) + 1))
        return do_indent(text, width, first, blank)

    def _join(self, items: list[object], separator: str = "") -> str:
        self._spend(len(items) * len(separator))
        return separator.join(map(str, items))

    def _replace(self, text: str, old: str, new: str) -> str:
        self._spend(text.count(old) * len(new))
        return text.replace(old, new)


class _Meter(NodeTransformer):
    """Refuses syntax outside the subset, and wraps every expression so that the size of its value is counted."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if not isinstance(node, _SYNTAX):
            raise ValueError(f"line {node.lineno} uses Jinja's {type(node).__name__}, which a recipe cannot")
        node = super().generic_visit(node)
        is_value = isinstance(node, nodes.Expr) and not isinstance(node, nodes.TemplateData | nodes.Slice)
        if is_value and getattr(node, "ctx", "load") == "load":
            return nodes.Filter(node, "_metered", [], [], None, None, lineno=node.lineno)
        return node


def fill_command(templates: Templates, template: str, place: str) -> str:
    """Fill in a shell command. A value that is not a plain word is put in a variable, so that it cannot become code."""
    variables: dict[str, str] = {}

    def show(value: object) -> str:
        if _PLAIN.fullmatch(text := str(value)):
            return text
        variables[name := f"value_{secrets.token_hex(4)}"] = text
        return name

    try:
        script = templates.fill(template, place, show).encode()
        os.fsencode("".join(variables.values()))
    except UnicodeEncodeError as error:
        raise UsageError(f"{place}: {error.object[error.start]!a} is half of a character. Write it whole.") from None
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
        if is_command and _TAKES_CODE.match(script, parent.start_byte, node.start_byte):
            return True
        node = parent
    return node.has_error or os.name == "nt"  # No quoting is safe in cmd.exe.
