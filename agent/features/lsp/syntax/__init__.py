"""The syntax check, for a file that no server has checked. Where it is in doubt, it reports nothing."""

import re
from collections.abc import Callable
from pathlib import Path

from .....tools.lsp.problems import Problem, changed_lines, line_of, new_problems, split_lines
from ..edits import Edit
from . import code, data

Check = Callable[[str], Problem | None]
"""Returns the first error in a text."""

DATA_CHECKS: dict[str, Check] = {
    **dict.fromkeys([".json", ".jsonc"], data.json_with_comments),
    **dict.fromkeys(["package.json", "package-lock.json", "composer.json"], data.strict_json),
    **dict.fromkeys([".yaml", ".yml"], data.yaml),
    ".toml": data.toml,
}
CODE_CHECKS: dict[str, Check] = {
    **dict.fromkeys([".py", ".pyi"], code.python),
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], code.javascript),
    **dict.fromkeys([".ts", ".mts", ".cts"], code.typescript),
    ".tsx": code.tsx,
}
BASH_SHEBANG = re.compile(r"#!.*[/ ](ba|da)?sh\s")
# The marks of Jinja, Go templates, ERB and their like. `${{` belongs to GitHub's workflows, which are plain YAML.
TEMPLATE_IN_DATA = re.compile(r"(?<!\$)\{\{|\{%|<%|%\{ ")
TEMPLATE_STATEMENT = re.compile(r"(?m)^[ \t]*(\{%|<%|\{\{[-#/]|\{\{ *(if|range|end)\b)")
# Only the first opening mark of each kind is tried, since a minified line may have thousands.
PLACEHOLDER = re.compile(r"^(?>.*?\{\{).*\}\}|^(?>.*?\{%).*%\}|^(?>.*?<%).*%>|@\w+@")
VARIABLE = re.compile(r"\$[{(]?\w")


def new_syntax_errors(edit: Edit) -> list[Problem]:
    if not edit.after or not (check := _check_for(edit.path, edit.after)):
        return []
    try:
        if not (new := check(edit.after)) or _is_template(edit.path, edit.after, new, check):
            return []
        if not edit.before or not (old := check(edit.before)):
            return [new]
    except (RecursionError, MemoryError):  # The text is nested too deeply for the parser.
        return []
    # A parser stops at the first error. So one outside the changed lines may only have been hidden by the old one.
    is_changed = new.line in changed_lines(edit.before, edit.after)
    return new_problems(edit.before, [old], edit.after, [new]) if is_changed else []


def _check_for(path: Path, text: str) -> Check | None:
    suffix = path.suffix.lower()
    if suffix in ("", ".sh", ".bash"):
        is_bash = BASH_SHEBANG.match(text) if text.startswith("#!") else suffix
        return code.bash if is_bash else None
    return DATA_CHECKS.get(path.name) or DATA_CHECKS.get(suffix) or CODE_CHECKS.get(suffix)


def _is_template(path: Path, text: str, problem: Problem, check: Check) -> bool:
    line = line_of(split_lines(text), problem)
    if "{{" in str(path) or PLACEHOLDER.search(line) or TEMPLATE_STATEMENT.search(text):
        return True
    if check not in DATA_CHECKS.values():
        return False
    # A variable outside quotes is a placeholder in JSON and TOML. In YAML, it is an ordinary value.
    has_variable = check is not data.yaml and VARIABLE.search(re.sub(r'"[^"]*"', "", line))
    return bool(has_variable or TEMPLATE_IN_DATA.search(text))
