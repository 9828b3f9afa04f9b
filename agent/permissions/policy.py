"""Decides each access: by the rules first, and then by the mode. What is not understood asks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...tools.base import Access
from ...tools.patterns import PathPattern
from ...tools.workspace.base import Confinement
from .protected import protected_places
from .rules import Rule, Rulebook
from .shell.commands import exact_pattern
from .shell.script import Script, parse
from .verdict import ALLOW, Effect, Mode, Verdict, strictest

REFUSING: tuple[Effect, ...] = ("deny", "ask")
PROTECTED = Verdict("ask", "this file could run code later, or change the rules")
READ_ONLY = Verdict("deny", "plan mode changes nothing, and runs commands only in a read-only sandbox")


@dataclass(frozen=True)
class Policy:
    rules: Rulebook
    galley_paths: tuple[Path, ...]  # Galley's folders
    scratch: Path  # where the rest of a long output is kept for the model to read
    is_bash: bool  # the only shell whose lines can be understood
    also_writable: tuple[Path, ...] = ()  # in the sandbox
    network: bool = False

    def decide(self, access: Access, mode: Mode) -> Verdict:
        match access.kind:
            case "read" | "edit":
                return self._path(access.kind, Path(access.target), mode)
            case "shell":
                return strictest(self._shell(access, mode))
            case "fetch" | "mcp":
                return self._named(access, mode)

    def restriction(self, kind: str, path: Path) -> Verdict:
        """What the ask and deny rules alone say of a path. They hold in every mode."""
        for effect in REFUSING:
            if rule := self.rules.covering(effect, kind, path):
                return _by_rule(effect, rule)
        return ALLOW

    def confinement(self, mode: Mode) -> Confinement | None:
        if mode not in ("plan", "auto"):
            return None
        roots, may_write = self.rules.roots, mode == "auto"
        return Confinement(
            roots,
            writable=(*roots, *self.also_writable) if may_write else (),
            read_only=(*self._protected, *self.rules.refused_places("edit")),
            hidden=(*map(PathPattern, self.galley_paths), *self.rules.refused_places("read")),
            network=self.network and may_write,
        )

    @cached_property
    def _protected(self) -> tuple[PathPattern, ...]:
        return protected_places(self.rules.roots, self.galley_paths)

    def _path(self, kind: str, path: Path, mode: Mode) -> Verdict:
        if kind == "edit" and mode == "plan":
            return READ_ONLY
        if (objection := self.restriction(kind, path)) != ALLOW or mode == "unrestricted":
            return objection
        if kind == "edit" and any(place.covers(path) for place in self._protected):
            return PROTECTED
        if kind == "read" and path.is_relative_to(self.scratch):
            return ALLOW
        by_mode = self.rules.within_roots(path) and (kind == "read" or mode != "ask")
        if by_mode or self.rules.covering("allow", kind, path):
            return ALLOW
        return Verdict("ask", scope=self._scope(kind, path))

    def _scope(self, kind: str, path: Path) -> tuple[str, ...]:
        cwd = self.rules.roots[0]
        text = f"./{path.relative_to(cwd).as_posix()}" if path.is_relative_to(cwd) else path.as_posix()
        too_wide = any(folder.is_relative_to(path) for folder in (cwd, Path.home()))
        is_literal = text.isprintable() and text == text.strip() and not re.search(r"[*?\[{\\]", text)
        return (f"{kind}({text})",) if is_literal and not too_wide else ()

    def _named(self, access: Access, mode: Mode) -> Verdict:
        if access.kind == "mcp" and mode == "plan" and not access.read_only:
            return READ_ONLY
        for effect in (*REFUSING, "allow"):
            for rule in self.rules.of(effect, access.kind):
                if rule.names(access.target):
                    return _by_rule(effect, rule)
        is_literal = re.fullmatch(r"[\w.:-]+", access.target)
        scope = (f"{access.kind}({access.target})",) if is_literal else ()
        return ALLOW if mode == "unrestricted" else Verdict("ask", scope=scope)

    def _shell(self, access: Access, mode: Mode) -> Iterator[Verdict]:
        if mode == "plan" and access.sandbox != "inside":
            yield READ_ONLY
        script = parse(access.target, self.rules.roots[0])
        yield from self._objections_to(script)
        if access.sandbox == "outside" and mode != "unrestricted":
            yield Verdict("ask", "it would run outside the sandbox")
        elif access.sandbox is None and mode != "unrestricted":
            yield from self._doubts_about(script, mode)

    def _objections_to(self, script: Script) -> Iterator[Verdict]:
        for effect in REFUSING:
            for rule in self.rules.of(effect, "shell"):
                answers = {rule.command.may_match(command) for command in script.commands}
                if rule.pattern is None or "yes" in answers:
                    yield _by_rule(effect, rule)
                elif "maybe" in answers or not self.is_bash:
                    yield Verdict("ask", f"it could hide what the {effect} rule {rule} names")
        yield from (self.restriction(kind, path) for kind, path in _redirections(script))

    def _doubts_about(self, script: Script, mode: Mode) -> Iterator[Verdict]:
        """A line runs unasked only if all that it does is allowed."""
        allowed = self.rules.of("allow", "shell")
        files = [self._path(kind, path, mode) for kind, path in _redirections(script)]
        if any(rule.pattern is None for rule in allowed):
            yield from (verdict for verdict in files if verdict == PROTECTED)
            return
        if not (self.is_bash and script.understood and all(map(self.rules.within_roots, script.folders))):
            yield Verdict("ask")
        for command in script.commands:
            if not any(rule.command.vouches_for(command) for rule in allowed):
                pattern = exact_pattern(command)
                yield Verdict("ask", scope=(f"shell({pattern})",) if pattern else ())
        yield from files


def _by_rule(effect: Effect, rule: Rule) -> Verdict:
    return ALLOW if effect == "allow" else Verdict(effect, f"the user has the {effect} rule {rule}")


def _redirections(script: Script) -> list[tuple[str, Path]]:
    return [("read", path) for path in script.reads] + [("edit", path) for path in script.writes]
