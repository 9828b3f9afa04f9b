"""A session's rules, bound to its folders."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...tools.patterns import PathPattern
from .rules import Rule

Effect = Literal["allow", "ask", "deny"]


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
