"""Decides whether a command line may run, from the commands in it and the files that it opens."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ...tools.base import Access
from ...tools.workspace.sandbox.walk import UNSEARCHED
from ..base.text import code
from .rules import Rulebook
from .shell.arguments import TooManyNamesError, named_files
from .shell.patterns import CommandPattern, exact_pattern
from .shell.script import Script, SimpleCommand, parse
from .similar import LOOKING, only_looks, prefix_of
from .verdict import (
    ALLOW,
    ASK_IF_PROTECTED,
    DENY_IN_PLAN_MODE,
    RESTRICTIVE,
    Grant,
    Mode,
    Verdict,
    strictest,
    verdict_of,
)

OUTSIDE = "it would run outside the sandbox"


@dataclass
class CommandPolicy:
    rules: Rulebook
    is_bash: bool
    restriction: Callable[[str, Path], Verdict]  # what the deny and ask rules say of reading or editing a file
    decide_path: Callable[[str, Path, Mode], Verdict]  # what all the rules and the mode say of it
    _latest: tuple[tuple[str, Path], Script] | None = None  # the line and folder that were parsed last, with the result

    def decide(self, access: Access, mode: Mode) -> Verdict:
        return strictest(self._verdicts(access, mode))

    def only_looks(self, access: Access) -> bool:
        """Whether the line is a candidate for the read-only sandbox."""
        if not self.is_bash or any(self.rules.of(effect, "look") for effect in RESTRICTIVE):
            return False
        is_in_roots = not access.workdir or self.rules.within_roots(access.workdir)
        return is_in_roots and only_looks(self._parse(access), self.rules.within_roots)

    def _parse(self, access: Access) -> Script:
        """The gate decides on a line several times for one call. It is parsed again only if a link has changed."""
        line, cwd = key = access.target, access.workdir or self.rules.roots[0]
        if not (self._latest and self._latest[0] == key and self._latest[1].is_current()):
            # For cmd.exe and PowerShell, a backslash is part of a path, where bash would take it for an escape.
            script = parse(line if self.is_bash else line.replace(os.sep, "/"), cwd)
            # Starting in a folder counts as a `cd` to it.
            self._latest = key, replace(script, folders=(*script.folders, cwd)) if access.workdir else script
        return self._latest[1]

    def _verdicts(self, access: Access, mode: Mode) -> Iterator[Verdict]:
        """Deny and ask rules apply to every line. Allow rules matter only for one that is not in the sandbox."""
        if mode == "plan" and access.sandbox != "inside":
            yield DENY_IN_PLAN_MODE
        script = self._parse(access)
        yield from self._check_restrictive_rules(script, "shell")
        if access.sandbox == "outside":
            yield from self._check_restrictive_rules(script, "unconfined")
        yield from (self.restriction(kind, path) for kind, path in _redirections(script))
        if any(self.rules.of(effect, "read") for effect in RESTRICTIVE):
            yield from self._check_named_files(script, in_sandbox=access.sandbox == "inside")
        if access.warning and mode != "unrestricted":
            yield Verdict("ask", access.warning)
        if access.sandbox == "outside" and mode != "unrestricted":
            verdicts = self._check_allow_rules(script, mode, "unconfined") if script.commands else [Verdict("ask")]
            verdict = strictest(verdicts)
            yield replace(verdict, reason=OUTSIDE) if verdict.effect == "ask" else verdict
        elif access.sandbox is None and mode != "unrestricted":
            verdict = strictest(self._check_allow_rules(script, mode, "shell"))
            yield replace(verdict, similar=(LOOKING,)) if access.read_only and verdict.effect == "ask" else verdict

    def _check_restrictive_rules(self, script: Script, kind: str) -> Iterator[Verdict]:
        for effect in RESTRICTIVE:
            for rule in self.rules.of(effect, kind):
                patterns = [it.command_pattern for it in (rule, *rule.other_meanings)]
                answers = {pattern.may_match(command) for pattern in patterns for command in script.commands}
                if rule.pattern is None or "yes" in answers:
                    yield verdict_of(effect, rule)
                elif "maybe" in answers or not self.is_bash:
                    yield Verdict("ask", f"it might run a command that the {effect} rule {rule} covers")

    def _check_named_files(self, script: Script, *, in_sandbox: bool) -> Iterator[Verdict]:
        """Unless the sandbox hides a file, a line that names it asks. It is not denied, as it may not read the file."""
        try:
            for path in sorted(named_files(script, self.rules.roots[0])):
                verdict = self.restriction("read", path)
                if verdict != ALLOW and not (in_sandbox and self._sandbox_hides(path)):
                    yield Verdict("ask", f"it names a file for which {verdict.reason}")
                    return
        except TooManyNamesError:
            yield Verdict("ask", "it names too many files to check them against the read rules")

    def _sandbox_hides(self, path: Path) -> bool:
        """The sandbox matches globs only in the roots, and in a folder such as node_modules only if they name it."""
        unsearched = UNSEARCHED.intersection(path.parent.parts).difference(self.rules.roots[0].parts)
        for pattern in self.rules.restricted_paths("read"):
            is_searched = self.rules.within_roots(path) and unsearched <= {*(pattern.base / pattern.glob).parts}
            if pattern.covers(path) and (is_searched or not pattern.glob):
                return True
        return False

    def _check_allow_rules(self, script: Script, mode: Mode, kind: str) -> Iterator[Verdict]:
        """A line runs without asking only if it is understood, and each command and redirection in it is allowed."""
        allowed = self.rules.of("allow", kind)
        file_verdicts = [self.decide_path(use, path, mode) for use, path in _redirections(script)]
        if any(rule.pattern is None for rule in allowed):  # A bare `shell` allows all but writes to protected files.
            yield from (verdict for verdict in file_verdicts if verdict == ASK_IF_PROTECTED)
            return
        if not (self.is_bash and script.understood and all(map(self.rules.within_roots, script.folders))):
            yield Verdict("ask")
        for command in script.commands:
            if not any(rule.command_pattern.surely_matches(command) for rule in allowed):
                yield _ask_about(command, kind)
        yield from file_verdicts


def _ask_about(command: SimpleCommand, kind: str) -> Verdict:
    """Where there is no wider rule, the exact one stands in, so that the line's other commands can have theirs."""
    exact, prefix = exact_pattern(command), prefix_of(command)
    if prefix and CommandPattern(f"{prefix} *").surely_matches(command):
        similar = (Grant(code(f"{prefix} …"), f"{kind}({prefix} *)"),)
    else:
        similar = (Grant(code(exact), f"{kind}({exact})"),) if exact else ()
    return Verdict("ask", scope=(f"{kind}({exact})",) if exact else (), similar=similar)


def _redirections(script: Script) -> list[tuple[str, Path]]:
    return [("read", path) for path in script.reads] + [("edit", path) for path in script.writes]
