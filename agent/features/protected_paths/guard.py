"""Tells the protected paths that are new since a command began from those that the sandbox has kept read-only."""

import asyncio
import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....tools.approved import ApprovedWrites
from ....tools.durable import is_folder
from ....tools.records import Record, read_fields, settle_abandoned
from ....tools.repository import Repository
from ....tools.workspace.base import Confinement
from ....tools.workspace.sandbox import SandboxedCommand
from ....tools.workspace.sandbox.layout import Layout, PathAccess, access_at, build_layout
from ....tools.workspace.sandbox.protected import ProtectedSearch
from ....tools.workspace.sandbox.walk import Match, OnFolder
from .checkouts import is_checking_out, own_repository, was_checked_out
from .new_repository import is_listed_worktree, obeyed_parts
from .set_aside import Findings, SetAside

FORMAT_VERSION = 1
HEARTBEAT_INTERVAL = 5  # Seconds. The time of a record says until when its command was running.
RECORD_LIFETIME = 30 * 24 * 3600  # Seconds that a killed command's record waits for a session in its folder.


@dataclass
class Guard:
    """Its plain methods block."""

    confinement: Confinement
    layout: Layout
    search: ProtectedSearch
    approved: ApprovedWrites
    known: set[str]  # The identities of the protected paths that were there at the start, or have been approved.
    record: Path | None = None
    period: tuple[float, float] = (0, math.inf)  # A path that has changed before or after this is not the command's.
    repositories: Sequence[Repository] = ()  # Those of the roots, which the command cannot change.
    started: float = field(default_factory=time.time)
    _open_record: Record | None = None
    _has_ended: bool = False

    @classmethod
    def begin(cls, command: SandboxedCommand, approved: ApprovedWrites) -> "Guard":
        known = {identity for match in command.protected for identity in _identities(match.path)}
        guard = cls(command.confinement, command.layout, command.sandbox.search, approved, known)
        found = filter(None, map(Repository.around, command.confinement.roots))
        guard.repositories = [it for it in found if access_at(it.common, command.layout) is PathAccess.READ]
        with suppress(OSError):  # On a full disk, the command runs without a record.
            record = guard._open_record = Record(approved.records)
            guard.record = record.path
            fields = {"version": FORMAT_VERSION, "roots": command.confinement.roots, "started": guard.started}
            record.write(fields | {"known": sorted(known)})
        return guard

    async def heartbeat(self) -> None:
        with suppress(OSError):
            while self.record:
                await asyncio.sleep(HEARTBEAT_INTERVAL)
                os.utime(self.record)

    def learn_approved(self) -> set[Path]:
        """Returns the approved paths. From now on they are known, and so stay approved if their folder is renamed."""
        approved = self.approved.announced_to(self.record) if self.record else set[Path]()
        # The approval of one file in a new repository does not hold for the rest of it.
        self.known |= {identity for path in approved if not _is_dot_git_folder(path) for identity in _identities(path)}
        return approved

    def look(self, on_folder: OnFolder | None = None) -> Findings:
        findings = Findings()
        try:
            for match in filter(self._may_be_new, self.search.find(self.confinement, on_folder)):
                path = match.path
                if match.kind == "closed":
                    findings.closed += [path] if _is_ours(path) else []
                # While the command runs, its git may be about to write HEAD.
                elif _is_dot_git_folder(path) and (os.path.lexists(path / "HEAD") or not self._has_ended):
                    findings.may_change = True
                    findings.new += obeyed_parts(path)
                elif is_listed_worktree(path, [it.common for it in self.repositories]):
                    findings.may_change = True
                elif (own := own_repository(path, self.repositories)) and was_checked_out(path, own, self.started):
                    self.known.update(_identities(path))
                elif own and is_checking_out(own) and not self._has_ended:
                    findings.may_change = True
                else:
                    findings.new.append(path)
        except OSError as error:
            findings.error = str(error)
        approved = self.learn_approved() if findings.new else set[Path]()
        unapproved = (path for path in dict.fromkeys(findings.new) if path not in approved and not self._is_known(path))
        findings.new = [*filter(self._is_in_time, unapproved)]
        return findings

    def finish(self, set_aside: SetAside) -> str | None:
        """Call this once the command has ended. Returns what the user must be told."""
        self._has_ended = True
        try:
            return set_aside.run(self.look)
        finally:
            if self._open_record:
                self._open_record.close()

    def _may_be_new(self, match: Match) -> bool:
        is_writable = access_at(match.path.parent, self.layout) is PathAccess.WRITE
        return is_writable and not self._is_known(match.path)

    def _is_known(self, path: Path) -> bool:
        return not self.known.isdisjoint(_identities(path))

    def _is_in_time(self, path: Path) -> bool:
        with suppress(OSError):
            return self.period[0] <= path.lstat().st_ctime <= self.period[1]
        return False


def finish_abandoned(confinement: Confinement, approved: ApprovedWrites, set_aside: SetAside) -> list[str]:
    """Look after the commands that were running in these roots when their Galley was killed."""
    reports: list[str] = []

    def settle(record: Path) -> bool:
        try:
            fields, last_alive = read_fields(record), record.stat().st_mtime
            if fields["version"] > FORMAT_VERSION:
                return False
            roots, known, started = {*map(Path, fields["roots"])}, set(fields["known"]), float(fields["started"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return True  # The kill came before the record was complete, and so before the command began.
        if confinement.roots[0] not in roots:
            return time.time() - last_alive > RECORD_LIFETIME
        shared = tuple(root for root in confinement.roots if root in roots)
        searched, period = replace(confinement, roots=shared), (started - 1, last_alive + 2 * HEARTBEAT_INTERVAL)
        guard = Guard(searched, build_layout(searched, ()), ProtectedSearch(shared), approved, known, record, period)
        if report := guard.finish(set_aside):
            reports.append(f"Galley was stopped while a command ran. {report}")
        return True

    settle_abandoned(approved.records, settle)
    return reports


def _is_ours(folder: Path) -> bool:
    """A command cannot have closed a folder of another user."""
    with suppress(OSError):
        return folder.lstat().st_uid == os.getuid()
    return False


def _is_dot_git_folder(path: Path) -> bool:
    return path.name == ".git" and is_folder(path)


def _identities(path: Path) -> list[str]:
    """Two ways to recognise a path later, either of which will do.

    A command can neither remove nor rename a mount, so a name in the same folder is the same path, wherever that folder
    has moved. A link is not a mount, so its target counts too. The second way is for file systems that do not keep
    their inode numbers.
    """
    try:
        target = path.readlink() if path.is_symlink() else ""
        return [f"{path.parent.lstat().st_ino}/{path.name}/{target}", f"{path.lstat().st_ctime_ns}:{path}"]
    except OSError:
        return []
