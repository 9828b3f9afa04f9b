"""Rules as users write them, KIND or KIND(PATTERN), and the rulebook that binds them to a session's folders."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from ...tools.patterns import PathPattern, Wildcard
from ..base.errors import suggest
from .shell.commands import CommandPattern
from .verdict import Effect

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


@dataclass(frozen=True)
class _Bound:
    effect: Effect
    rule: Rule
    inside: tuple[PathPattern, ...] = ()  # what it covers in the roots
    outside: tuple[PathPattern, ...] = ()


class Rulebook:
    def __init__(self, roots: tuple[Path, ...]) -> None:
        self.roots = roots
        self._rules: list[_Bound] = []
        self._remembered: dict[tuple[Effect, str], _Bound] = {}

    def add(self, effect: Effect, texts: Iterable[str], folder: Path | None = None) -> None:
        """Relative paths start at `folder`, or else at each root."""
        self._rules += [self._bind(effect, Rule.parse(text), (folder,) if folder else self.roots) for text in texts]

    def remember(self, effect: Effect, texts: Iterable[str]) -> None:
        """Add the user's lasting answers."""
        for text in texts:
            if (effect, text) not in self._remembered:
                self.add(effect, [text], self.roots[0])
                self._remembered[effect, text] = self._rules[-1]

    def forget(self, effect: Effect, text: str) -> None:
        """Only what `remember` added, since the configuration may have the same rule."""
        if bound := self._remembered.pop((effect, text), None):
            self._rules = [other for other in self._rules if other is not bound]

    def of(self, effect: Effect, kind: str) -> list[Rule]:
        return [bound.rule for bound in self._select(effect, kind)]

    def covering(self, effect: Effect, kind: str, path: Path) -> Rule | None:
        for bound in self._select(effect, kind):
            if any(place.covers(path) for place in (bound.inside if self.within_roots(path) else bound.outside)):
                return bound.rule
        return None

    def refused_places(self, kind: str) -> tuple[PathPattern, ...]:
        """What a sandbox must keep from a command, which it cannot stop to ask about."""
        return tuple(
            place for effect in ("deny", "ask") for bound in self._select(effect, kind) for place in bound.inside
        )

    def within_roots(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    def _select(self, effect: str, kind: str) -> Iterator[_Bound]:
        return (bound for bound in self._rules if bound.effect == effect and bound.rule.kind == kind)

    def _bind(self, effect: Effect, rule: Rule, folders: tuple[Path, ...]) -> _Bound:
        """A rule that allows is read narrowly, and one that refuses widely."""
        if rule.kind not in ("read", "edit"):
            return _Bound(effect, rule)
        refuses = effect != "allow"
        inside = tuple(rule.place(folder, ignore_case=refuses) for folder in folders)
        if not refuses:
            return _Bound(effect, rule, inside, inside if rule.leaves_the_roots else ())
        names = [(place.base, place.glob.removeprefix("**/")) for place in inside if place.glob]
        inside += tuple(
            PathPattern((base / name).resolve(), ignore_case=True) for base, name in names if _is_link(base / name)
        )
        anywhere = rule.place(Path(self.roots[0].anchor), ignore_case=True)
        at_any_depth = rule.pattern is None or anywhere.glob.startswith("**")
        return _Bound(effect, rule, inside, (*inside, anywhere) if at_any_depth else inside)


def _is_link(path: Path) -> bool:
    """Such as a .env that is shared between projects."""
    return os.path.islink(path) and os.path.exists(path)  # noqa: PTH110, PTH114
