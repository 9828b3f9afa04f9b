"""One relayed call of git: works out what it would do, has the gate judge that, and runs it."""

import asyncio
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from ....tools.base import Access, Location
from ....tools.paths import display_path
from ....tools.repository import Repository
from ....tools.spelling import fold, real_path
from ....tools.workspace import process
from ....tools.workspace.base import Process
from ....tools.workspace.local import NON_INTERACTIVE_ENV
from ....tools.workspace.sandbox import SandboxedCommand
from ....tools.workspace.sandbox.layout import ConfinedProgram, PathAccess, access_at, unmovable_folders
from ....tools.workspace.sandbox.protected import PROTECTED_NAMES
from ...base.cards import CallSummary
from ...base.events import Notice
from ...base.text import escape_controls
from ...permissions.verdict import ALLOW
from .forms import THROWS_AWAY, Form, form_of, split_global_options
from .profile import Profile
from .programs import Programs, safe_path
from .queries import Queries
from .server import Exit, Request
from .services import Services

FROM_GALLEY = re.compile(r"HOME|USER|EMAIL|TZ|LANG\w*|LC_\w+|TMPDIR|XDG_CONFIG_HOME|GIT_(CONFIG|AUTHOR|COMMITTER)_\w+")
FROM_CALLER = re.compile(r"GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|GIT_INDEX_FILE")
WITHOUT_EFFECT = re.compile(r"GIT_(PREFIX|EDITOR|PAGER|REFLOG_ACTION|TERMINAL_PROMPT|MERGE_AUTOEDIT)")
INDEX_NAMES = re.compile(r"index(\.lock)?|next-index-\d+\.lock")  # Those that git gives to a hook.
GO_OUTSIDE = "Set outside_sandbox to run it, which asks the user."
MAX_NAMED = 5


class RefusedError(Exception):
    """The message is for the model."""


@dataclass(frozen=True)
class GitCall:
    services: Services
    caller: SandboxedCommand
    programs: Programs
    known: Sequence[Repository]  # Those of the session's roots.
    request: Request

    async def run(self) -> Exit | None:
        """None if the call is not one to relay."""
        folders, words = split_global_options(self.request.arguments)
        cwd = real_path(self.request.cwd.joinpath(*folders))
        repository = await asyncio.to_thread(self._repository_at, cwd)
        if not repository or (given := self._callers_variables(repository, cwd)) is None:
            return None
        queries = Queries(self.programs.git, repository, cwd, self._own_variables() | given)
        if not (form := await asyncio.to_thread(form_of, words, lambda name: bool(queries.commit(name)))):
            return None
        profile = Profile(repository, queries, self.programs, self.caller.layout)
        try:
            await asyncio.to_thread(self._require_safe, form, profile)
            closed = [path for path in await self._changed_files(form, profile) if self._is_closed(path)]
            await self._admit(words, form, profile, closed)
        except RefusedError as error:
            self.caller.command.supervision.note(f"git {words[0]}: {error}")  # Its stderr may be thrown away.
            return Exit(1, f"git {words[0]} was not run.")
        return await (self._push(words, profile) if form.pushes else self._run_confined(words, form, profile, closed))

    # Whether to relay it

    def _repository_at(self, cwd: Path) -> Repository | None:
        """A command can make a `.git` file that leads anywhere, so a nested repository must lie in the project."""
        confinement, layout = self.caller.confinement, self.caller.layout
        if not (any(map(cwd.is_relative_to, confinement.roots)) and cwd.is_dir() and (found := Repository.around(cwd))):
            return None
        if access_at(found.common, layout) is not PathAccess.READ or access_at(cwd, layout) is PathAccess.HIDDEN:
            return None
        writable = {it for it in found.common.parents if access_at(it, layout) is PathAccess.WRITE}
        if not writable <= {*layout, *unmovable_folders(layout)}:
            return None  # The command could swap in another repository once Galley has read this one's configuration.
        homes = [*confinement.roots, *(known.common / "modules" for known in self.known)]
        known_folders = {known.common for known in self.known}
        is_linked = found.is_linked_worktree and found.common in known_folders
        is_nested = any(map(found.common.is_relative_to, homes)) and found.common not in known_folders
        return found if found in self.known or is_linked or is_nested else None

    def _callers_variables(self, repository: Repository, cwd: Path) -> dict[str, str] | None:
        """None if the caller has set one that Galley would not pass on, since git would then do something else."""
        own, variables = self.caller.environment, self.request.variables
        changed = {
            name: it for name, it in variables.items() if own.get(name) != it and not WITHOUT_EFFECT.fullmatch(name)
        }
        if not all(map(FROM_CALLER.fullmatch, changed)) or variables.keys() & {"GIT_DIR", "GIT_WORK_TREE"}:
            return None
        if index := variables.get("GIT_INDEX_FILE"):
            path = real_path(cwd / index)
            if path.parent != repository.git_dir or not INDEX_NAMES.fullmatch(path.name):
                return None
            changed["GIT_INDEX_FILE"] = str(path)
        return changed

    def _own_variables(self) -> dict[str, str]:
        own = self.caller.environment
        fixed = {"PATH": os.defpath, "GIT_ALLOW_PROTOCOL": "none", "GIT_EDITOR": ":"}  # Git keeps a prepared message.
        return {name: it for name, it in own.items() if FROM_GALLEY.fullmatch(name)} | NON_INTERACTIVE_ENV | fixed

    # What it would do

    def _require_safe(self, form: Form, profile: Profile) -> None:
        if file := profile.changeable_config():
            raise RefusedError(
                f"Git's configuration includes {self._names([file])}, which commands can change. {GO_OUTSIDE}"
            )
        if form.pushes and profile.repository not in self.known:
            raise RefusedError(f"This is a nested repository. {GO_OUTSIDE}")
        differing = {path for path, is_same in profile.hidden_tracked.items() if not is_same}
        if differing and form.stages and (reached := differing & profile.queries.tracked(form.pathspec).keys()):
            problem = f"It would record {self._names(sorted(reached))} as empty, because the sandbox hides that."
            raise RefusedError(f"{problem} Name the other files one by one.")

    async def _changed_files(self, form: Form, profile: Profile) -> list[Path]:
        """The files of the work tree that it may write or remove, and the new protected ones that it would record."""
        files = await asyncio.to_thread(_files_of_commits, form, profile.queries)
        if form.resets:
            files += [it for it in await self._locally_changed(form, profile) if profile.hidden_tracked.get(it, True)]
        if form.adds:
            files += await asyncio.to_thread(self._new_protected_files, form, profile.queries)
        repository = profile.repository
        if any(path.is_relative_to(repository.common) for path in files):
            raise RefusedError("It would change a file inside the repository's own folder.")
        return sorted(set(files))

    def _new_protected_files(self, form: Form, queries: Queries) -> list[Path]:
        """These go to the trash when the command ends, but a commit would bring them back."""
        untracked = queries.untracked(form.pathspec, with_ignored=form.adds == "all")
        named = (it for it in untracked if any(fold(part) in PROTECTED_NAMES for part in it.parts))
        return [it for it in named if access_at(it, self.caller.layout) is PathAccess.WRITE and self._is_closed(it)]

    async def _locally_changed(self, form: Form, profile: Profile) -> list[Path]:
        """This starts the project's filters, so it runs in a sandbox that has no more rights than the caller."""
        layout, excludes = await asyncio.to_thread(lambda: (profile.reading_layout(), profile.excludes))
        git = [self.programs.git, *profile.repository.options, "-c", f"core.excludesFile={excludes}"]
        untracked = f"--untracked-files={'all' if form.resets == 'untracked' else 'no'}"
        status = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", untracked, "--", *form.pathspec]
        program = ["/bin/sh", "-c", 'exec "$@" 2>/dev/null', "sh", *git, "--no-optional-locks", *status]
        environment = {**profile.queries.environment, "PATH": self.caller.environment["PATH"]}
        confined = ConfinedProgram(program, profile.queries.cwd, layout)
        _, output = await _result(self.caller.sandbox.start(confined, environment))
        return [profile.repository.top / row[3:] for row in os.fsdecode(output).split("\0")[:-1]]

    def _is_closed(self, path: Path) -> bool:
        if access_at(path, self.caller.layout) is not PathAccess.WRITE:
            return True
        read_only = self.caller.confinement.read_only
        return self.services.policy.is_protected(path) or any(it.covers(path) for it in read_only)

    def _undo_covers(self, form: Form, queries: Queries) -> bool:
        """Only files that are named one by one count, and only in the foreground, where a snapshot has come first."""
        named, undo = {Path(os.path.normpath(queries.cwd / name)) for name in form.pathspec}, self.services.undo()
        reached = queries.tracked(form.pathspec).keys()
        is_covered = undo and self.caller.command.call_id and all(map(undo.has_snapshot_of, named))
        return bool(is_covered) and reached <= named and not any(path.is_dir() for path in named)

    # Asking

    async def _admit(self, words: list[str], form: Form, profile: Profile, closed: list[Path]) -> None:
        gate, policy, line = self.services.gate, self.services.policy, shlex.join(["git", *words])
        warning = form.warning
        if form.restores and not await asyncio.to_thread(self._undo_covers, form, profile.queries):
            warning = THROWS_AWAY
        accesses = [Access("shell", line, "outside" if form.pushes else "inside", warning=warning)]
        verdict, whole_line = gate.verdict(accesses), Access("shell", self.caller.command.script, "inside")
        if verdict.effect == "ask" and not (warning or form.pushes) and verdict == gate.verdict([whole_line]):
            accesses = []  # The user was asked because of this rule before the line began.
        if policy.restriction("edit", head := profile.repository.git_dir / "HEAD") != ALLOW:
            accesses.append(Access("edit", str(head)))
        for path in closed:
            accesses.append(Access("edit", str(path)))
            if access_at(path, self.caller.layout) is PathAccess.HIDDEN and not profile.hidden_tracked.get(path):
                accesses.append(Access("read", str(path)))
        title = f"{line}  # changes {self._names(closed)}" if closed else line
        locations = tuple(Location(str(path)) for path in closed[:MAX_NAMED])
        summary = CallSummary(escape_controls(self.services.secrets.hide(title)), "execute", locations)
        with self.caller.command.supervision.waiting_for_user():
            if refusal := await gate.refusal(summary, accesses):
                raise RefusedError(f"It would change {self._names(closed)}. {refusal}" if closed else refusal)

    def _names(self, paths: Sequence[Path]) -> str:
        names = ", ".join(display_path(self.caller.command.cwd, path) for path in paths[:MAX_NAMED])
        return f"{names} and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else names

    # Running

    async def _run_confined(self, words: list[str], form: Form, profile: Profile, opened: list[Path]) -> Exit:
        layout = await asyncio.to_thread(profile.layout, opened, form.writes_config)
        variables = await asyncio.to_thread(profile.variables, profile.queries.environment, is_confined=True)
        program, variables, descriptors = self._launch(words, profile, variables)
        self.services.approved.announce(opened)
        warnings: list[str] = []
        guard = ExitStack()
        await asyncio.to_thread(guard.enter_context, profile.guarding(self.services.trash, form, warnings))
        try:
            confined = ConfinedProgram(program, profile.queries.cwd, layout, descriptors=descriptors)
            code, errors = await _result(self.caller.sandbox.start(confined, variables))
        finally:
            await process.uninterrupted(asyncio.to_thread(guard.close))
            for warning in warnings:
                self.services.emit(Notice(escape_controls(warning)))
                self.caller.command.supervision.note(warning)
        if code and (profile.setting(f"{words[0]}.gpgsign") or "").lower() in ("true", "yes", "on", "1"):
            self.caller.command.supervision.note(f"Git cannot sign in the sandbox, which hides the keys. {GO_OUTSIDE}")
        return Exit(code, errors.decode(errors="replace").strip())

    async def _push(self, words: list[str], profile: Profile) -> Exit:
        """Only git leaves the sandbox, for the user's network and credentials. Its hooks still run inside."""
        base = self.services.secrets.environment() | NON_INTERACTIVE_ENV
        base["PATH"] = safe_path(
            self.caller.environment["PATH"], self.caller.layout | {self.programs.folder: PathAccess.HIDDEN}
        )
        program, variables, descriptors = self._launch(words, profile, profile.variables(base, is_confined=False))
        code, errors = await _result(process.spawn(program, profile.queries.cwd, variables, descriptors=descriptors))
        return Exit(code, errors.decode(errors="replace").strip())

    def _launch(
        self, words: list[str], profile: Profile, variables: dict[str, str]
    ) -> tuple[list[str], dict[str, str], list[int]]:
        """The program, its environment and its descriptors."""
        streams, back = self.request.streams, self.request.back
        git = [self.programs.git, *profile.repository.options, *words]
        program = [*self.programs.relay, "start", *map(str, streams), *git]
        return program, variables | {"GALLEY_GIT_BACK": str(back)}, [*streams, back]


def _files_of_commits(form: Form, queries: Queries) -> list[Path]:
    """The files that the form changes because of what the index or a commit has."""
    files = [*queries.tracked(form.pathspec)] if form.removes else []
    if form.creates:
        destination = real_path(queries.cwd / form.creates)
        for source in (Path(os.path.normpath(queries.cwd / name)) for name in form.pathspec):
            target = destination / source.name if destination.is_dir() else destination
            files += [target / path.relative_to(source) for path in files if path.is_relative_to(source)]
    if form.brings and (commit := queries.commit(form.brings[1])):
        match form.brings[0]:
            case "commit":
                files += queries.differing(queries.commit("HEAD"), commit, form.pathspec)
            case "merge":
                files += queries.differing(queries.merge_base(commit), commit)
            case "stash":
                files += queries.differing(queries.commit(f"{commit}^"), commit)
                if untracked := queries.commit(f"{commit}^3"):
                    files += queries.differing(None, untracked)
    return files


async def _result(running: AbstractAsyncContextManager[Process]) -> tuple[int, bytes]:
    async with running as child:
        output = bytearray()
        while piece := await child.read():
            output += piece
        return await child.wait(), bytes(output)
