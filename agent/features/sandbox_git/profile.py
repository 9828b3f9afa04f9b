"""The sandbox in which git itself runs: a command's own, with no network, and with the repository writable."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ....tools import durable
from ....tools.repository import Repository, has_blob_id
from ....tools.spelling import real_path
from ....tools.trash import Trash
from ....tools.workspace import disk
from ....tools.workspace.sandbox.caches import existing_caches
from ....tools.workspace.sandbox.layout import Layout, PathAccess, access_at
from .forms import Form
from .programs import Programs
from .queries import Queries

# What later, unconfined git would obey. None of the known forms changes these, except for a branch's settings.
OBEYED = ("config", "config.worktree", "commondir", "gitdir", "hooks", "info", "modules", "rebase-merge", "worktrees")
DANGEROUS_IF_NEW = ("config.worktree", "commondir", "hooks", "rebase-merge")
CHANGED_WHILE_RUNNING = "Git's configuration or hooks changed while it ran."
COMMAND_SETTINGS = re.compile(
    r"filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(textconv|command)|diff\.external"
    r"|trailer\..+\.(cmd|command)|hook\..+\.command",
    re.DOTALL,
)
BRANCH_SETTINGS = {"branch.remote", "branch.merge", "branch.rebase"}
SWITCHED_OFF = {"core.fsmonitor": "", "gc.auto": "0", "maintenance.auto": "false", "submodule.recurse": "0"}
# The keys for signing are hidden from the sandbox, and git would start these programs without a shell.
NO_SIGNING = dict.fromkeys(
    ("gpg.program", "gpg.openpgp.program", "gpg.x509.program", "gpg.ssh.program", "gpg.ssh.defaultKeyCommand"), "false"
)


@dataclass(frozen=True)
class Profile:
    """Its methods block, so call them in a thread."""

    repository: Repository
    queries: Queries
    programs: Programs
    ordinary: Layout  # That of the command which calls git.

    @cached_property
    def settings(self) -> list[tuple[str, str, str]]:
        return list(self.queries.settings())

    def setting(self, key: str) -> str | None:
        return next((value for _, name, value in reversed(self.settings) if name == key), None)

    def changeable_config(self) -> Path | None:
        """A file of git's configuration that a command could write after Galley has read it."""
        for file in self._config_files():
            # One that exists is mounted for git. A missing one could be made in the session's /tmp, or in its caches.
            in_tmp = file.is_relative_to("/tmp") and not file.is_relative_to(Path.home())
            is_covered = in_tmp or any(map(file.is_relative_to, existing_caches()))
            if access_at(file, self.ordinary) is PathAccess.WRITE or (is_covered and not file.exists()):
                return file
        return None

    def _config_files(self) -> list[Path]:
        """Those that git reads, or would read if they existed, each as it is named and as it is resolved."""
        environment, home = self.queries.environment, Path(self.queries.environment.get("HOME", "/"))
        config_home = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
        files = [Path(environment.get("GIT_CONFIG_GLOBAL") or home / ".gitconfig"), config_home / "git/config"]
        for origin, key, value in self.settings:
            file = self.queries.cwd / origin.removeprefix("file:") if origin.startswith("file:") else Path("/")
            files.append(file)
            if re.fullmatch(r"include(if\..+)?\.path", key, re.DOTALL):
                files.append(file.parent / os.path.expanduser(value))
        return [Path(spell(file)) for file in files for spell in (os.path.normpath, real_path)]

    @cached_property
    def hidden_tracked(self) -> dict[Path, bool]:
        """The tracked files that the sandbox hides, each with whether it is exactly as the index has it."""
        if not (hidden := self._hidden_in_work_tree()):
            return {}
        tracked = self.queries.tracked([f":(top,literal){path.relative_to(self.repository.top)}" for path in hidden])
        files = {path: it for path, it in tracked.items() if access_at(path, self.ordinary) is PathAccess.HIDDEN}
        return {path: has_blob_id(path, blob) for path, blob in files.items() if os.path.lexists(path)}

    def reading_layout(self) -> Layout:
        """A hidden file looks empty, and git would commit it so. One that the index has is no secret from git."""
        return self.ordinary | {path: PathAccess.READ for path, is_same in self.hidden_tracked.items() if is_same}

    def layout(self, opened: Iterable[Path], writes_config: bool) -> Layout:
        """`opened` are the files that the user has allowed git to change, although commands cannot."""
        layout, repository = self.reading_layout(), self.repository
        for path in opened:
            layout = {
                it: access for it, access in layout.items() if it != path and not _closes(it, access, path, repository)
            }
            if access_at(path, layout) is not PathAccess.WRITE:
                layout[repository.top] = PathAccess.WRITE
        files = (real_path(it) for it in self._config_files() if it.is_file())
        layout |= {it: PathAccess.READ for it in files if access_at(it, layout) is PathAccess.READ}
        hidden = (path for path in self._obeyed() if access_at(path, layout) is PathAccess.HIDDEN)
        hidden_in_git = dict.fromkeys(hidden, PathAccess.HIDDEN)
        layout[repository.common] = PathAccess.WRITE
        # Linux can protect only what exists. `guarding` sees to the rest.
        obeyed = [path for path in self._obeyed() if os.path.lexists(path) or sys.platform != "linux"]
        layout |= dict.fromkeys(obeyed, PathAccess.READ) | {repository.git_dir: PathAccess.WRITE}
        layout |= hidden_in_git
        if writes_config and repository.common / "config" not in hidden_in_git:
            layout.pop(repository.common / "config", None)  # Git replaces it by a rename, which a mount would stop.
        return layout

    def variables(self, base: Mapping[str, str], is_confined: bool) -> dict[str, str]:
        """The environment that sends every program that git would start back to the caller."""
        hooks = os.path.expanduser(self.setting("core.hookspath") or self.repository.common / "hooks")
        overrides = {
            key: self.programs.relayed_line(it) if it else ""
            for _, key, it in self.settings
            if COMMAND_SETTINGS.fullmatch(key)
        }
        overrides |= SWITCHED_OFF | {"core.hooksPath": str(self.programs.folder / "hooks")}
        variables = {
            **base,
            "GALLEY_GIT_DIR": str(self.repository.git_dir),
            "GALLEY_GIT_HOOKS": str(self.repository.top / hooks),
        }
        if is_confined:
            overrides |= NO_SIGNING | {"core.excludesFile": str(self.excludes)}
            variables["GIT_EXEC_PATH"] = str(self.programs.folder / "exec")
        first = int(base.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(overrides.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(first + len(overrides))}

    @cached_property
    def excludes(self) -> Path:
        """The user's global ignore file, plus the hidden paths, so that git neither adds nor removes those."""
        environment, top = self.queries.environment, self.repository.top
        default = Path(environment.get("XDG_CONFIG_HOME") or f"{environment.get('HOME')}/.config", "git/ignore")
        own = real_path(top / os.path.expanduser(self.setting("core.excludesfile") or default))
        rules = b""
        with suppress(OSError):
            rules = disk.read(own).data if access_at(own, self.ordinary) is not PathAccess.HIDDEN else b""
        for path in self._hidden_in_work_tree():
            rules += os.fsencode("\n/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", str(path.relative_to(top))).replace("\n", "?"))
        file = self.programs.folder / f"excludes-{hashlib.sha256(rules).hexdigest()[:16]}"
        if not file.exists():
            durable.write_whole(file, rules)
        return file

    @contextmanager
    def guarding(self, trash: Trash, form: Form, warnings: list[str]) -> Generator[None]:
        """A command that swaps a folder for a link at the right moment could make git check a file out into `.git`.

        So what the mounts do not protect is looked at afterwards, and any change to it goes to the trash.
        """
        config, checks_out = self.repository.common / "config", form.brings or form.resets or form.creates
        missing = [
            it for it in self._obeyed() if checks_out and it.name in DANGEROUS_IF_NEW and not os.path.lexists(it)
        ]
        before = disk.read(config).data if form.writes_config and checks_out else None
        try:
            yield
        finally:
            batch, common = trash.batch("the sandbox"), self.repository.common
            for path in filter(os.path.lexists, missing):
                batch.take(common, path)
            if before is not None and self._has_other_settings(config, before):
                with suppress(FileNotFoundError):
                    batch.take(common, config)
                durable.write_whole(config, before)
            for entry in batch.entries:
                warnings.append(f"{CHANGED_WHILE_RUNNING} The change is now in {entry.files}.")

    def _has_other_settings(self, config: Path, before: bytes) -> bool:
        def settings_in(data: bytes) -> set[tuple[str, str]]:
            with tempfile.NamedTemporaryFile(dir=self.programs.folder) as file:
                file.write(data)
                file.flush()
                found = self.queries.settings_of(Path(file.name))
                return {(re.sub(r"^branch\..*\.", "branch.", key), value) for key, value in found}

        with suppress(OSError):
            if not config.is_symlink():
                now = disk.read(config).data
                return now != before and any(
                    key not in BRANCH_SETTINGS for key, _ in settings_in(now) - settings_in(before)
                )
        return True

    def _obeyed(self) -> list[Path]:
        return [folder / name for folder in {self.repository.common, self.repository.git_dir} for name in OBEYED]

    def _hidden_in_work_tree(self) -> list[Path]:
        top = self.repository.top
        return sorted(path for path, own in self.ordinary.items() if own is PathAccess.HIDDEN and top in path.parents)


def _closes(folder: Path, access: PathAccess, path: Path, repository: Repository) -> bool:
    """Whether this entry of a layout keeps git from writing the file at `path`."""
    return access is not PathAccess.WRITE and folder in path.parents and repository.top in folder.parents
