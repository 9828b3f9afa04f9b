"""Decides which of the differences between two snapshots are the work of the command that ran between them."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .snapshots import Difference, TreeSnapshot, identity, with_parents

NO_COPY = "it was ignored, huge or unreadable"


@dataclass
class Effects:
    """What a call did under one root, by the names of the files. The moves come after the differences."""

    differences: list[Difference] = field(default_factory=list[Difference])
    moves: dict[str, str] = field(default_factory=dict[str, str])  # The old name of what has moved, by its new name.
    missed: dict[str, str] = field(default_factory=dict[str, str])  # What undo leaves alone, each with the reason.


@dataclass(frozen=True)
class Attribution:
    root: Path
    before: TreeSnapshot
    after: TreeSnapshot
    claimed: set[str]  # The paths that other sessions have changed meanwhile.
    ended: float | None  # When the command ended, if the second snapshot was taken well after that.

    def effects(self, differences: list[Difference]) -> Effects:
        gone = {name: was for name, was in self.before.left_out.items() if was != self._identity_now(name)}
        found = Effects(moves=self._moves(gone, differences))
        for difference in differences:
            name = difference.name
            if was_moved_here := any(it in found.moves for it in with_parents(name)):
                difference = replace(difference, after=None)  # The move replaced this file, if there was one.
            if reason := self._not_its_work(name) or (not was_moved_here and self._lacks_a_copy(difference)):
                found.missed[name] = reason
            elif difference.before or difference.after:
                found.differences.append(difference)
        for name in gone.keys() - found.moves.values():
            if not os.path.lexists(self.root / name):
                found.missed[name] = f"it was removed, and Galley has no copy because {NO_COPY}"
        return found

    def _identity_now(self, name: str) -> str:
        return self.after.left_out.get(name) or identity(self.root / name)

    def _moves(self, gone: dict[str, str], differences: list[Difference]) -> dict[str, str]:
        """Find where the things that the first snapshot left out have gone, by their identity."""
        old_names = {was: name for name, was in gone.items() if was}
        if not old_names:
            return {}
        new = [name for name, now in self.after.left_out.items() if now != self.before.left_out.get(name)]
        new += [difference.name for difference in differences if difference.after]
        moves: dict[str, str] = {}
        for name in sorted({it for each in new for it in with_parents(each)}):
            if not self._not_its_work(name) and (old_name := old_names.pop(self._identity_now(name), None)):
                moves[name] = old_name
        return moves

    def _lacks_a_copy(self, difference: Difference) -> str | None:
        """A file that a snapshot has left out looks as if it had been created or removed."""
        name = difference.name
        was_left_out = not difference.before and self.before.leaves_out(name)
        is_left_out = not difference.after and self.after.leaves_out(name) and not _is_absent(self.root / name)
        return NO_COPY if was_left_out or is_left_out else None

    def _not_its_work(self, name: str) -> str | None:
        if any((it in self.before.mounts) != (it in self.after.mounts) for it in with_parents(name)):
            return "it is in a folder that was mounted or unmounted"
        if self.claimed and str(self.root / name) in self.claimed:
            return "another session changed it while the command ran"
        if self.ended and self._changed_since(name, self.ended):
            return "it changed after the command had ended, or its folder did"
        return None

    def _changed_since(self, name: str, time: float) -> bool:
        """Moving a folder changes its ctime, but not that of its files. A removed file is safe to bring back."""
        with suppress(OSError):
            return any((self.root / it).lstat().st_ctime > time for it in with_parents(name))
        return False


def _is_absent(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False
