"""The text of the answers to /undo, /redo and /diff."""

import asyncio
import difflib
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....tools.secrets import Secrets
from ....tools.trash import KEPT_DAYS, Batch
from ...base.text import code, escape_controls, fenced
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW
from .changes import Change, Move, Operation, joined
from .checkpoints import CheckpointStore
from .snapshots import MAX_FILE_MIB
from .turns import TurnChanges
from .user_repository import Head, UserRepository

MAX_SHOWN = 40_000  # Characters in one block of an answer.
MAX_COMPARED = 200_000  # Bytes. /diff gives only the size of a larger file.
NEVER_COVERED = (
    f"Not covered in any turn: what commands did to ignored files, to files over {MAX_FILE_MIB} MiB, to `.git` or "
    "outside the session's folders, and what background jobs did."
)


@dataclass(frozen=True)
class ChangeReport:
    """Writes Markdown, without keys and without the content of files that a read rule guards."""

    cwd: Path
    policy: Policy
    secrets: Secrets

    def summary(self, operations: Sequence[Operation], creating: str = "created") -> str:
        return self._block(sorted({self._describe(operation, creating) for operation in joined(operations)}))

    async def patch(self, operations: Sequence[Operation], stores: Mapping[Path, CheckpointStore]) -> list[str]:
        """One section, or none if there are only moves. No more files are loaded than can be shown."""
        lines: list[str] = []
        size = 0
        for change in operations:
            if isinstance(change, Change) and size <= MAX_SHOWN:
                lines += (more := await self._diff(change, stores[change.root]))
                size += sum(len(line) + 1 for line in more)
        return [self._block(lines, "diff")] if lines else []

    def reasons(self, reasons: Mapping[Path, str]) -> str:
        return self._block(f"{self._name(path)}: {reason}" for path, reason in sorted(reasons.items()))

    def not_covered(self, recorded: TurnChanges) -> Iterator[str]:
        if recorded.uncovered:
            yield f"These are not covered, and are left alone:\n\n{self.reasons(recorded.uncovered)}"
        if recorded.ran_commands:
            yield NEVER_COVERED

    def trashed(self, batch: Batch) -> Iterator[str]:
        for entry in batch.entries:
            if entry.names():
                folder, command = code(escape_controls(str(entry.files))), code(f"/trash restore {entry.id}")
                kept = f"What was removed or overwritten is in the trash for {KEPT_DAYS} days, in {folder}."
                yield f"{kept} {command} brings it back."

    async def moved_head(self, repository: UserRepository, start: Head | None, goal: Head | None) -> list[str]:
        """The files have gone from the time when HEAD was at `start` to the time when it was at `goal`."""
        if not (now := await repository.head()) or goal in (now, start):
            return []
        text = f"Commits and branches are left as they are. HEAD is at {_head(now)}"
        if not goal:
            return [f"{text}."]
        text = f"{text}. When the files were last like this, it was at {_head(goal)}."
        if now != start or (goal.branch != now.branch and not await repository.is_intact(goal)):
            return [text]  # A reset would take later commits off their branch.
        return [f"{text} To go back there and keep the files, run:", self._block([_reset_command(now, goal)], "sh")]

    def interrupted(self, way: str, differing: Mapping[Path, str], batch: Batch) -> str:
        text = f"Galley stopped in the middle of an earlier /{way} here. The files are as they were before it"
        if not differing:
            return f"{text}, so it can be run again."
        return "\n\n".join([f"{text}, except for these:", self.reasons(differing), *self.trashed(batch)])

    def _describe(self, operation: Operation, creating: str) -> str:
        if isinstance(operation, Move):
            return f"moved {self._name(operation.source)} to {self._name(operation.destination)}"
        verb = creating if not operation.before else "changed" if operation.after else "removed"
        return f"{verb} {self._name(operation.path)}"

    async def _diff(self, change: Change, store: CheckpointStore) -> list[str]:
        name = self._name(change.path)
        if self.policy.restriction("read", change.path) != ALLOW:
            return [f"{name}: not shown, because a rule guards its content"]
        try:
            before, after = [await store.content(state) if state else b"" for state in (change.before, change.after)]
        except OSError as error:
            return [f"{name}: {error}"]
        if max(len(before), len(after)) > MAX_COMPARED or b"\0" in before + after:
            return [f"{name}: binary or large, from {len(before):,} to {len(after):,} bytes"]
        if before == after:
            return [f"{name}: {'its mode changed' if change.before and change.after else 'empty'}"]
        old, new = (re.findall(".*\n|.+", data.decode(errors="replace")) for data in (before, after))
        lines = (line.rstrip("\r\n") for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"))
        return await asyncio.to_thread(list, lines)

    def _name(self, path: Path) -> str:
        name = path.relative_to(self.cwd).as_posix() if self.cwd in path.parents else str(path)
        return name if name.isprintable() else repr(name)

    def _block(self, lines: Iterable[str], language: str = "") -> str:
        text = ""
        for line in lines:
            text += escape_controls(self.secrets.hide(line)) + "\n"
            if len(text) > MAX_SHOWN:
                text = f"{text[:MAX_SHOWN]}\n[The rest is left out.]\n"
                break
        return fenced(text, language)


def _head(head: Head) -> str:
    return f"{code(head.commit[:12])} " + (f"on {code(escape_controls(head.branch))}" if head.branch else "(detached)")


def _reset_command(now: Head, goal: Head) -> str:
    """`git switch` would not do, since it refuses to leave changed files as they are."""
    reset = f"git reset --quiet {goal.commit[:12]}"
    if goal.branch == now.branch:
        return reset
    if not goal.branch:
        return f"git checkout --quiet --detach && {reset}"
    return f"git symbolic-ref HEAD {shlex.quote(f'refs/heads/{goal.branch}')} && {reset}"
