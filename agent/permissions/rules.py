"""Rules as users write them, KIND or KIND(PATTERN), and the rulebook that binds them to a session's folders."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from ...tools.patterns import PathPattern, Wildcard
from ...tools.spelling import fold, is_on_known_share, real_path
from ..base.errors import suggest
from .network import HostPattern
from .shell.patterns import CommandPattern
from .verdict import RESTRICTIVE, Effect

KINDS = ("read", "edit", "shell", "unconfined", "look", "fetch", "search", "network", "mcp")
MAX_LENGTH = 2000
_KIND_OF_TOOL = {
    **dict.fromkeys(("write", "apply_patch"), "edit"),
    **dict.fromkeys(("grep", "glob"), "read"),
    **dict.fromkeys(("web_search", "websearch"), "search"),
    "bash": "shell",
}


@dataclass(frozen=True)
class Rule:
    kind: str
    pattern: str | None  # None covers every access of the kind.

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Raises a ValueError for a rule that could never match, since a deny rule must not fail silently."""
        if len(text) > MAX_LENGTH or not (parts := re.fullmatch(r"(\w+)\s*(?:\(([^\0]*)\))?", text.strip())):
            raise ValueError(f'"{text[:100]}" is not a rule. Write KIND or KIND(PATTERN), such as shell(pytest *).')
        rule = cls(parts[1].lower(), None if parts[2] is None else parts[2].strip())
        if rule.kind not in KINDS:
            advice = suggest(_KIND_OF_TOOL.get(rule.kind, rule.kind), KINDS)
            raise ValueError(f'"{parts[1]}" is not a kind of rule. {advice}')
        try:
            rule._check_pattern()
        except ValueError as error:
            raise ValueError(f"{rule}: {error}") from None
        return rule

    def __str__(self) -> str:
        return self.kind if self.pattern is None else f"{self.kind}({self.pattern})"

    @cached_property
    def command_pattern(self) -> CommandPattern:
        return CommandPattern(self.pattern or "*")

    @cached_property
    def host_pattern(self) -> HostPattern:
        return HostPattern.parse(self.pattern or "*")

    @property
    def reaches_outside_roots(self) -> bool:
        return self.pattern is not None and (self.pattern.startswith(("~", "/", "../")) or os.path.isabs(self.pattern))

    def path_pattern(self, folder: Path, ignore_case: bool) -> PathPattern:
        return PathPattern.parse(self.pattern or ".", folder, ignore_case)

    def matches_name(self, name: str) -> bool:
        """Whether the rule covers this host or MCP tool. A server's name covers all of its tools."""
        pattern = (self.pattern or "*").lower()
        if self.kind == "fetch":
            pattern = pattern.rstrip(".").encode("idna").decode()
        return fnmatchcase(name.lower(), pattern) or (self.kind == "mcp" and name.lower().startswith(f"{pattern}__"))

    @cached_property
    def other_meanings(self) -> list["Rule"]:
        """The rule that this one is in another agent's spelling, if that is clear. Deny and ask rules cover it too."""
        pattern = self.pattern or ""
        if self.kind in ("shell", "unconfined") and re.fullmatch(r"[\w./+-]+:\*", pattern):
            return [Rule(self.kind, f"{pattern.removesuffix(':*')} *")]
        if self.kind == "mcp":  # As in `mcp__git__log`, `git:log` and `git/log`.
            usual = "__".join(it.strip() for it in re.split("[:/]", pattern.removeprefix("mcp__"), maxsplit=1))
            return [Rule("mcp", usual)] if usual not in ("", pattern) else []
        return []

    def _check_pattern(self) -> None:
        if (self.kind, self.pattern) == ("unconfined", None):
            raise ValueError("Name the command, as in unconfined(docker ps *).")
        if self.pattern is None:
            return
        if self.kind in ("look", "search"):
            raise ValueError(f"This rule takes no pattern. Write {self.kind} alone.")
        if not self.pattern:
            raise ValueError(f"The pattern is empty. To cover everything, write {self.kind} alone.")
        if self.kind in ("shell", "unconfined"):
            CommandPattern(self.pattern)
        elif self.kind == "network":
            HostPattern.parse(self.pattern)
        elif self.kind == "fetch":
            if re.search(r"[/@\s]|^[^:]*:[^:]*$", self.pattern):
                raise ValueError("Give only the host, with no scheme, port or path, such as fetch(*.python.org).")
            self.matches_name("")  # Raises a ValueError if the pattern cannot be encoded as a host name.
        elif self.kind != "mcp":
            if self.pattern.startswith("!") or "\\" in self.pattern:
                raise ValueError("Write paths with /, and without !. To make an exception, add an ask or deny rule.")
            if os.path.expanduser(self.pattern).startswith(("$", "%", "~")):
                raise ValueError("Variables are not expanded here. For your home folder, write ~/.")
            # This raises a ValueError for a bad glob. Deny and ask rules match the folded form, which may have a `..`.
            Wildcard(fold(self.path_pattern(Path("/"), ignore_case=False).glob))


@dataclass(frozen=True)
class _BoundRule:
    effect: Effect
    rule: Rule
    inside: tuple[PathPattern, ...] = ()  # tried on paths inside the roots
    outside: tuple[PathPattern, ...] = ()  # tried on all other paths


class Rulebook:
    def __init__(self, roots: tuple[Path, ...]) -> None:
        self.roots = roots
        self._rules: list[_BoundRule] = []
        self._remembered: dict[tuple[Effect, str], _BoundRule] = {}

    def add(self, effect: Effect, texts: Iterable[str], folder: Path | None = None) -> None:
        """Relative paths in the rules start at `folder` or, without one, at each root."""
        self._rules += [self._bind(effect, Rule.parse(text), (folder,) if folder else self.roots) for text in texts]

    def remember(self, effect: Effect, texts: Iterable[str]) -> None:
        """Add the rules of the user's "always" answers. Their relative paths start at the cwd."""
        for text in texts:
            if (effect, text) not in self._remembered:
                self.add(effect, [text], self.roots[0])
                self._remembered[effect, text] = self._rules[-1]

    def forget(self, effect: Effect, text: str) -> None:
        """Remove a rule that `remember` added. If the config has the same rule, that one stays."""
        if bound := self._remembered.pop((effect, text), None):
            self._rules = [other for other in self._rules if other is not bound]

    def of(self, effect: Effect, kind: str) -> list[Rule]:
        return [bound.rule for bound in self._select(effect, kind)]

    def covering(self, effect: Effect, kind: str, path: Path) -> Rule | None:
        for bound in self._select(effect, kind):
            if any(pattern.covers(path) for pattern in (bound.inside if self.within_roots(path) else bound.outside)):
                return bound.rule
        return None

    def restricted_paths(self, kind: str) -> tuple[PathPattern, ...]:
        """Returns what the sandbox must block. Ask rules count too, because a running command cannot stop to ask."""
        return tuple(it for effect in RESTRICTIVE for bound in self._select(effect, kind) for it in bound.inside)

    def within_roots(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    def _select(self, effect: str, kind: str) -> Iterator[_BoundRule]:
        return (bound for bound in self._rules if bound.effect == effect and bound.rule.kind == kind)

    def _bind(self, effect: Effect, rule: Rule, folders: tuple[Path, ...]) -> _BoundRule:
        """An allow rule covers as little as its pattern can mean, and a deny or ask rule as much."""
        if rule.kind not in ("read", "edit"):
            return _BoundRule(effect, rule)
        inside = tuple(rule.path_pattern(folder, ignore_case=effect != "allow") for folder in folders)
        if effect == "allow":
            return _BoundRule(effect, rule, inside, inside if rule.reaches_outside_roots else ())
        # If the rule names a link, such as a .env that projects share, it covers the link's target too.
        named = [pattern.base / pattern.glob.removeprefix("**/") for pattern in inside if pattern.glob]
        named = [path for path in named if is_on_known_share(path, self.roots)]
        links = [path for path in named if os.path.islink(path) and os.path.exists(path)]  # noqa: PTH110, PTH114
        inside += tuple(PathPattern(real_path(link), ignore_case=True) for link in links)
        # A pattern that matches at any depth, such as `.env`, applies to every disk.
        top = Path(self.roots[0].anchor)
        anywhere = rule.path_pattern(top, ignore_case=True)
        if anywhere.base == top and not rule.reaches_outside_roots:
            anywhere = replace(anywhere, base=Path())
        at_any_depth = rule.pattern is None or anywhere.glob.startswith("**")
        return _BoundRule(effect, rule, inside, (*inside, anywhere) if at_any_depth else inside)
