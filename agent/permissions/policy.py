"""Decides each access, first by the rules and then by the mode. The user is asked about whatever is not understood."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...tools.base import Access
from ...tools.patterns import PathPattern
from ...tools.spelling import fold, real_path
from ...tools.work_tree import repository_top
from ...tools.workspace.base import Confinement
from ...tools.workspace.sandbox.protected import PROTECTED_NAMES, is_git_folder
from .commands import CommandPolicy
from .network import Destination
from .rules import Rulebook
from .similar import EDITING
from .verdict import ALLOW, ASK_IF_PROTECTED, DENY_IN_PLAN_MODE, RESTRICTIVE, Grant, Mode, Verdict, verdict_of

SANDBOXED_MODES = ("plan", "auto")
# The rest of .claude holds only prompts. These are protected at the top of a root, where Galley reads them.
PROTECTED_AT_ROOT = (".claude/settings.json", ".claude/settings.local.json", ".claude/hooks")
# As for the PROTECTED_NAMES in a project, an edit needs approval, whatever the allow rules say.
PROTECTED_IN_HOME = (
    *(".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshrc", ".zshenv", ".zprofile"),
    *(".config", ".gitconfig", ".jetbrains", ".ssh"),
)


@dataclass(frozen=True)
class Policy:
    rules: Rulebook
    galley_paths: tuple[Path, ...]  # Galley's config and data, which are protected, and hidden in the sandbox
    scratch: Path  # the folder of tool output that was too long to send, which the model may read without asking
    is_bash: bool  # The command lines of other shells cannot be parsed reliably.
    sandbox_writable: tuple[Path, ...] = ()  # besides the roots
    sandbox_network: bool = False

    def decide(self, access: Access, mode: Mode) -> Verdict:
        match access.kind:
            case "read" | "edit":
                return self._decide_path(access.kind, Path(access.target), mode, access.sandbox == "inside")
            case "shell":
                return self.commands.decide(access, mode)
            case "fetch" | "mcp":
                return self._decide_name(access, mode)
            case "search":
                return self._decide_search(mode)
            case "network":
                return self._decide_connection(Destination.parse(access.target), mode)

    @cached_property
    def commands(self) -> CommandPolicy:
        return CommandPolicy(self.rules, self.is_bash, self.restriction, self._decide_path)

    def restriction(self, kind: str, path: Path) -> Verdict:
        """Returns the verdict of a deny or ask rule that covers the path, or else ALLOW. It holds in every mode."""
        for effect in RESTRICTIVE:
            if rule := self.rules.covering(effect, kind, path):
                return verdict_of(effect, rule)
        return ALLOW

    def confinement(self, mode: Mode) -> Confinement | None:
        """Returns what the sandbox must enforce, or None if the mode has no sandbox."""
        if mode not in SANDBOXED_MODES:
            return None
        roots, may_write = self.rules.roots, mode == "auto"
        return Confinement(
            roots,
            writable=(*roots, *self.sandbox_writable) if may_write else (),
            read_only=(*self._protected, *self.rules.restricted_paths("edit")),
            hidden=(*map(PathPattern, self.galley_paths), *self.rules.restricted_paths("read")),
            network=self.sandbox_network and may_write,
        )

    def is_protected(self, path: Path) -> bool:
        """Whether the file could run code later, or change the rules."""
        for root in filter(path.is_relative_to, self.rules.roots):
            for it in (it for it in (path, *path.parents) if root in it.parents):
                if fold(it.name) in PROTECTED_NAMES or _is_part_of_bare_repository(it):
                    return True
        return any(pattern.covers(path) for pattern in self._protected)

    @cached_property
    def _protected(self) -> tuple[PathPattern, ...]:
        roots = self.rules.roots
        # A pattern with no glob is resolved, so these cover the target of a link too.
        names = (*PROTECTED_NAMES, *PROTECTED_AT_ROOT)
        in_projects = [PathPattern.parse(f"./{it}", root, ignore_case=True) for root in roots for it in names]
        in_home = [PathPattern.parse(f"./{name}", Path.home(), ignore_case=True) for name in PROTECTED_IN_HOME]
        # Leave out a folder that contains a root: someone who opens ~/.config/nvim as the project means to change it.
        in_home = [it for it in in_home if not any(root != it.base and it.covers(root) for root in roots)]
        relocated = [real_path(path) for root in roots for path in _relocated_hooks_and_settings(root)]
        others = [PathPattern(path, ignore_case=True) for path in (*relocated, *self.galley_paths)]
        return (*in_projects, *in_home, *others)

    def _decide_path(self, kind: str, path: Path, mode: Mode, is_open_in_sandbox: bool = False) -> Verdict:
        if kind == "edit" and mode == "plan":
            return DENY_IN_PLAN_MODE
        if (restriction := self.restriction(kind, path)) != ALLOW or mode == "unrestricted":
            return restriction
        if kind == "edit" and self.is_protected(path):
            return ASK_IF_PROTECTED
        if is_open_in_sandbox or (kind == "read" and path.is_relative_to(self.scratch)):
            return ALLOW
        mode_allows = self.rules.within_roots(path) and (kind == "read" or mode != "ask")
        if mode_allows or self.rules.covering("allow", kind, path):
            return ALLOW
        in_project = kind == "edit" and path.is_relative_to(self.rules.roots[0])
        similar = (EDITING,) if in_project else ()
        reason = "" if self.rules.within_roots(path) else "it is outside the session's folders"
        return Verdict("ask", reason, self._scope_of_path(kind, path), similar)

    def _scope_of_path(self, kind: str, path: Path) -> tuple[str, ...]:
        """Returns a rule for just this path. There is none if it looks like a glob, or contains the cwd or home."""
        cwd = self.rules.roots[0]
        text = f"./{path.relative_to(cwd).as_posix()}" if path.is_relative_to(cwd) else path.as_posix()
        too_wide = any(folder.is_relative_to(path) for folder in (cwd, Path.home()))
        is_literal = text.isprintable() and text == text.strip() and not re.search(r"[*?\[{\\]", text)
        return (f"{kind}({text})",) if is_literal and not too_wide else ()

    def _decide_connection(self, to: Destination, mode: Mode) -> Verdict:
        """An address outside the public internet needs a rule that names it. No wildcard, mode or question will do."""
        if mode == "plan":
            return DENY_IN_PLAN_MODE
        if not to.is_one_host:
            return Verdict("deny", "it is not the address of one host")
        rules = {effect: self.rules.of(effect, "network") for effect in (*RESTRICTIVE, "allow")}
        is_named = any(rule.host_pattern.names(to) for rule in (*rules["ask"], *rules["allow"]))
        for effect in ("deny",) if to.is_local and not is_named else (*RESTRICTIVE, "allow"):
            if rule := next((rule for rule in rules[effect] if rule.host_pattern.covers(to)), None):
                return verdict_of(effect, rule)
        if to.is_local:
            return Verdict("deny", "an address outside the public internet needs a rule that names it", (to.rule,))
        return ALLOW if mode == "unrestricted" else Verdict("ask", scope=(to.rule,))

    def _decide_search(self, mode: Mode) -> Verdict:
        for effect in (*RESTRICTIVE, "allow"):
            if rules := self.rules.of(effect, "search"):
                return verdict_of(effect, rules[0])
        # Someone who has restricted every fetch does not expect the mode to open another way to the web.
        for effect in RESTRICTIVE:
            if rule := next((it for it in self.rules.of(effect, "fetch") if it.pattern in (None, "*")), None):
                return Verdict("ask", verdict_of(effect, rule).reason, ("search",))
        return ALLOW if mode == "unrestricted" else Verdict("ask", scope=("search",))

    def _decide_name(self, access: Access, mode: Mode) -> Verdict:
        if access.kind == "mcp" and mode == "plan" and not access.read_only:
            return DENY_IN_PLAN_MODE
        for effect in (*RESTRICTIVE, "allow"):
            for rule in self.rules.of(effect, access.kind):
                meanings = [rule] if effect == "allow" else [rule, *rule.other_meanings]
                if any(it.matches_name(access.target) for it in meanings):
                    return verdict_of(effect, rule)
        is_literal = re.fullmatch(r"[\w.:-]+", access.target)
        scope = (f"{access.kind}({access.target})",) if is_literal else ()
        server, *tool = access.target.split("__")  # With a second `__`, it is not clear where the server's name ends.
        has_server = access.kind == "mcp" and is_literal and server and len(tool) == 1
        similar = (Grant(f"all tools of the server {server}", f"mcp({server})"),) if has_server else ()
        return ALLOW if mode == "unrestricted" else Verdict("ask", scope=scope, similar=similar)


def _is_part_of_bare_repository(path: Path) -> bool:
    """Whether creating the path would make git take its folder for a repository, or git would obey it in one."""
    if (name := fold(path.name)) not in ("head", "objects", "refs", "commondir", "config", "hooks"):
        return False
    return is_git_folder(lambda it: it == name or os.path.lexists(path.parent / it.replace("head", "HEAD")))


def _relocated_hooks_and_settings(root: Path) -> Iterator[Path]:
    """Yields git hooks and settings that are kept outside the protected folders, through a link or core.hooksPath."""
    top = repository_top(root) or root
    with suppress(OSError):
        candidates = [top / ".git/hooks", *top.glob(".git/hooks/*"), *root.glob(".galley/*"), *root.glob(".vscode/*")]
        yield from (path for path in candidates if path.is_symlink() and path.exists())
        config = (top / ".git/config").read_text(encoding="utf-8", errors="replace")
        for folder in re.findall(r'(?im)^[^\S\n]*hooksPath\s*=\s*"?([^"#;\n]*[^"#;\s])', config):
            yield top / folder
