"""Rules as users write them: KIND, or KIND(PATTERN)."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from ...tools.patterns import PathPattern, Wildcard
from ..errors import suggest
from .commands import CommandPattern

KINDS = ("read", "edit", "shell", "fetch", "mcp")
MAX_LENGTH = 2000

_TOOL_KINDS = {"write": "edit", "apply_patch": "edit", "grep": "read", "glob": "read", "bash": "shell"}


@dataclass(frozen=True)
class Rule:
    kind: str
    pattern: str | None  # None covers the whole kind

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Raises a ValueError for a rule that could never match, since a deny rule must not fail silently."""
        if len(text) > MAX_LENGTH or not (parts := re.fullmatch(r"(\w+)\s*(?:\(([^\0]*)\))?", text.strip())):
            raise ValueError(f'"{text[:100]}" is not a rule. Write KIND or KIND(PATTERN), such as shell(pytest *).')
        rule = cls(parts[1].lower(), None if parts[2] is None else parts[2].strip())
        if rule.kind not in KINDS:
            raise ValueError(
                f'"{parts[1]}" is no kind of rule. {suggest(_TOOL_KINDS.get(rule.kind, rule.kind), KINDS)}'
            )
        try:
            rule._check_pattern()
        except ValueError as error:
            raise ValueError(f"{rule}: {error}") from None
        return rule

    def __str__(self) -> str:
        return self.kind if self.pattern is None else f"{self.kind}({self.pattern})"

    @cached_property
    def command(self) -> CommandPattern:
        return CommandPattern(self.pattern or "*")

    @property
    def leaves_the_roots(self) -> bool:
        return self.pattern is not None and (self.pattern.startswith(("~", "/", "../")) or os.path.isabs(self.pattern))

    def place(self, folder: Path, ignore_case: bool) -> PathPattern:
        return PathPattern.parse(self.pattern or ".", folder, ignore_case)

    def names(self, name: str) -> bool:
        """Whether it covers this host, or this MCP tool. A server's name covers all of its tools."""
        pattern = (self.pattern or "*").lower()
        if self.kind == "fetch":
            pattern = pattern.rstrip(".").encode("idna").decode()
        return fnmatchcase(name.lower(), pattern) or (self.kind == "mcp" and name.lower().startswith(f"{pattern}__"))

    def _check_pattern(self) -> None:
        if self.pattern is None:
            return
        if not self.pattern:
            raise ValueError(f"The pattern is empty. To cover everything, write {self.kind} alone.")
        if self.kind == "shell":
            CommandPattern(self.pattern)
        elif self.kind == "fetch":
            if re.search(r"[/@\s]|^[^:]*:[^:]*$", self.pattern):
                raise ValueError("Give only the host, with no scheme, port or path, such as fetch(*.python.org).")
            self.names("")
        elif self.kind != "mcp":
            if self.pattern.startswith("!") or "\\" in self.pattern:
                raise ValueError("Write paths with /, and without !. To make an exception, add an ask or deny rule.")
            if os.path.expanduser(self.pattern).startswith(("$", "%", "~")):
                raise ValueError("Variables are not expanded here. For your home folder, write ~/.")
            Wildcard(self.place(Path("/"), ignore_case=False).glob)
