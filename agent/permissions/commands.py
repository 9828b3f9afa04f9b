"""Decides whether a command line may run, from the commands in it and the files that it opens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...tools.base import Access
from .rules import Rulebook
from .shell.arguments import TooManyNamesError, named_files
from .shell.patterns import exact_pattern
from .shell.script import Script, parse
from .verdict import ALLOW, ASK_IF_PROTECTED, DENY_IN_PLAN_MODE, RESTRICTIVE, Mode, Verdict, strictest, verdict_of


@dataclass(frozen=True)
class CommandPolicy:
    rules: Rulebook
    is_bash: bool
    restriction: Callable[[str, Path], Verdict]  # what the deny and ask rules say of reading or editing a file
    decide_path: Callable[[str, Path, Mode], Verdict]  # what all the rules and the mode say of it

    def decide(self, access: Access, mode: Mode) -> Verdict:
        return strictest(self._verdicts(access, mode))

    def _verdicts(self, access: Access, mode: Mode) -> Iterator[Verdict]:
        """Deny and ask rules apply to every line. Allow rules matter only where there is no sandbox."""
        if mode == "plan" and access.sandbox != "inside":
            yield DENY_IN_PLAN_MODE
        script = parse(access.target, self.rules.roots[0])
        yield from self._check_restrictive_rules(script)
        if access.sandbox != "inside" and any(self.rules.of(effect, "read") for effect in RESTRICTIVE):
            yield from self._check_named_files(script)
        if access.warning and mode != "unrestricted":
            yield Verdict("ask", access.warning)
        if access.sandbox == "outside" and mode != "unrestricted":
            yield Verdict("ask", "it would run outside the sandbox")
        elif access.sandbox is None and mode != "unrestricted":
            yield from self._check_allow_rules(script, mode)

    def _check_restrictive_rules(self, script: Script) -> Iterator[Verdict]:
        for effect in RESTRICTIVE:
            for rule in self.rules.of(effect, "shell"):
                answers = {rule.command_pattern.may_match(command) for command in script.commands}
                if rule.pattern is None or "yes" in answers:
                    yield verdict_of(effect, rule)
                elif "maybe" in answers or not self.is_bash:
                    yield Verdict("ask", f"it might run a command that the {effect} rule {rule} covers")
        yield from (self.restriction(kind, path) for kind, path in _redirections(script))

    def _check_named_files(self, script: Script) -> Iterator[Verdict]:
        """With no sandbox to hide a file, a line that names it asks. It is not denied, as it may not read the file."""
        try:
            for path in sorted(named_files(script, self.rules.roots[0])):
                if (verdict := self.restriction("read", path)) != ALLOW:
                    yield Verdict("ask", f"it names a file for which {verdict.reason}")
                    return
        except TooManyNamesError:
            yield Verdict("ask", "it names too many files to check them against the read rules")

    def _check_allow_rules(self, script: Script, mode: Mode) -> Iterator[Verdict]:
        """A line runs without asking only if it is understood, and each command and redirection in it is allowed."""
        allowed = self.rules.of("allow", "shell")
        file_verdicts = [self.decide_path(kind, path, mode) for kind, path in _redirections(script)]
        if any(rule.pattern is None for rule in allowed):  # A bare `shell` allows all but writes to protected files.
            yield from (verdict for verdict in file_verdicts if verdict == ASK_IF_PROTECTED)
            return
        if not (self.is_bash and script.understood and all(map(self.rules.within_roots, script.folders))):
            yield Verdict("ask")
        for command in script.commands:
            if not any(rule.command_pattern.surely_matches(command) for rule in allowed):
                pattern = exact_pattern(command)
                yield Verdict("ask", scope=(f"shell({pattern})",) if pattern else ())
        yield from file_verdicts


def _redirections(script: Script) -> list[tuple[str, Path]]:
    return [("read", path) for path in script.reads] + [("edit", path) for path in script.writes]
