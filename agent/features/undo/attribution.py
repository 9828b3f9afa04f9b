"""Decides which of the differences between two snapshots are the work of the command that ran between them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ....tools.disk_names import DiskNames
from .changes import Identity, changed_at
from .snapshots import HUGE, REPOSITORY, Difference, TreeSnapshot, with_parents


@dataclass(frozen=True)
class Renaming:
    old: str
    new: str
    identity: Identity


@dataclass
class Effects:
    """What a call did under one root, in the form that is stored: with names, where `changes.py` has paths."""

    differences: list[Difference] = field(default_factory=list[Difference])
    renamings: list[Renaming] = field(default_factory=list[Renaming])  # These come after the differences.
    uncovered: dict[str, str] = field(default_factory=dict[str, str])  # What undo leaves alone, each with the reason.


@dataclass(frozen=True)
class Attribution:
    root: Path
    before: TreeSnapshot
    after: TreeSnapshot
    claimed: set[str]  # The paths that other sessions have changed meanwhile.
    began: float
    ended: float | None  # When the command ended, if the second snapshot was taken well after that.

    def effects(self, differences: list[Difference]) -> Effects:
        found = Effects(renamings=list(self._renamings(differences)))
        old_names, new_names = {it.old for it in found.renamings}, {it.new for it in found.renamings}
        for difference in differences:
            name = difference.name
            if moved_here := not new_names.isdisjoint(with_parents(name)):
                difference = replace(difference, after=None)  # The move replaced this file, if there was one.
            elif not difference.after and not old_names.isdisjoint(with_parents(name)):
                continue  # It went with its folder.
            reason = self._not_its_work(name, is_new=not difference.before)
            if reason := reason or (None if moved_here else self._lacks_a_copy(difference)):
                found.uncovered[name] = reason
            elif difference.before or difference.after:
                found.differences.append(difference)
        found.uncovered |= self._gone_or_new(old_names, new_names)
        return found

    @cached_property
    def _disk(self) -> DiskNames:
        return DiskNames(self.root)

    def _renamings(self, differences: list[Difference]) -> Iterator[Renaming]:
        """Find where the things that the first snapshot left out have gone."""
        gone: dict[int, tuple[str, Identity]] = {}  # By inode.
        for name, left_out in self.before.left_out.items():
            if (was := left_out.identity) and not self._recognise(name, was):
                gone[was.inode] = name, was
        if not gone:
            return
        new = [name for name, now in self.after.left_out.items() if now != self.before.left_out.get(name)]
        new += [difference.name for difference in differences if difference.after]
        for name in sorted({it for each in new for it in with_parents(each)}):
            if (now := Identity.of(self.root / name)) and now.inode in gone:
                old_name, was = gone[now.inode]
                if self._recognise(name, was) and not self._not_its_work(name, is_new=True):
                    del gone[now.inode]
                    yield Renaming(old_name, name, now)

    def _recognise(self, name: str, was: Identity) -> bool:
        """A folder changes when an entry is added. It is the old one if it has an entry from before the command."""
        if name in self.after.left_out:
            now = self.after.left_out[name].identity
        else:
            now = Identity.of(self.root / name) if self._disk.has(name) else None
        if now == was or not now or now.inode != was.inode:
            return now == was
        with suppress(OSError), os.scandir(self.root / name) as entries:
            return any(entry.stat(follow_symlinks=False).st_ctime < self.began for entry in entries)
        return False

    def _gone_or_new(self, old_names: set[str], new_names: set[str]) -> Iterator[tuple[str, str]]:
        """What the user should hear of, among the things of which there is no copy."""
        for name, left_out in self.before.left_out.items():
            if name not in old_names and name not in self.after.left_out and _is_absent(self.root / name):
                advice = "If it was packed or moved, the result may now be the only copy"
                yield name, f"it was removed, and Galley has no copy because it was {left_out.reason}. {advice}"
        for name, left_out in self.after.left_out.items():
            is_new = not self.before.why_left_out(name) and new_names.isdisjoint(with_parents(name))
            if is_new and left_out.reason in (HUGE, REPOSITORY):
                yield name, f"it is {left_out.reason}"

    def _lacks_a_copy(self, difference: Difference) -> str | None:
        """A file that a snapshot has left out looks as if it had been created or removed."""
        if not difference.before:
            reason = self.before.why_left_out(difference.name)
            return reason and f"Galley has no earlier copy, because it was {reason}"
        if not difference.after and not _is_absent(self.root / difference.name):
            reason = self.after.why_left_out(self._disk.of(difference.name))
            return reason and f"it is {reason}"
        return None

    def _not_its_work(self, name: str, is_new: bool) -> str | None:
        if any((it in self.before.mounts) != (it in self.after.mounts) for it in with_parents(name)):
            return "it is in a folder that was mounted or unmounted"
        if self.claimed and str(self.root / name) in self.claimed:
            return "another session changed it, or ran a command, while this command ran"
        if self.ended and self._last_changed(name, is_new) > self.ended:
            return "it changed after the command had ended, or its folder did"
        return None

    def _last_changed(self, name: str, is_new: bool) -> float:
        """Moving a folder changes its ctime, but not that of its files. A removed file is safe to bring back."""
        with suppress(OSError):
            own, *folders = (changed_at((self.root / it).lstat()) for it in with_parents(name))
            may_have_come_with_its_folder = is_new or own < self.began
            return max([own, *folders]) if may_have_come_with_its_folder else own
        return 0


def _is_absent(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False
