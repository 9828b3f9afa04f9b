"""Finds a turn in the log, and gathers what its checkpoints say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....tools.workspace.base import Workspace
from ...log.entries import Aside, Prompt, Record, TurnEnd
from ...log.log import branch, memos
from .changes import Change, Move, Operation, joined
from .checkpoints import Checkpoint, CheckpointStore
from .recorder import TOPIC
from .user_repository import HeadMove


@dataclass
class TurnChanges:
    """What a turn did to the files."""

    operations: list[Operation] = field(default_factory=list[Operation])
    uncovered: dict[Path, str] = field(default_factory=dict[Path, str])  # Each with the reason. These are only shown.
    heads: dict[Path, HeadMove] = field(default_factory=dict[Path, HeadMove])  # For each root whose HEAD has moved.
    ran_commands: bool = False

    def add(self, root: Path, checkpoint: Checkpoint) -> None:
        effects = checkpoint.effects
        self.operations += (
            Change(root, root / it.name, it.before, it.after, checkpoint.is_edit) for it in effects.differences
        )
        self.operations += (Move(root, root / it.old, root / it.new, it.identity) for it in effects.renamings)
        self.uncovered |= {root / name: reason for name, reason in effects.uncovered.items()}
        if checkpoint.heads[0] != checkpoint.heads[1]:
            self.heads[root] = self.heads.get(root, checkpoint.heads)[0], checkpoint.heads[1]

    def reversed(self) -> "TurnChanges":
        heads = {root: (after, before) for root, (before, after) in self.heads.items()}
        return replace(self, operations=[it.reversed() for it in reversed(self.operations)], heads=heads)


async def changes_in(
    records: Sequence[Record], stores: Mapping[Path, CheckpointStore], workspace: Workspace
) -> TurnChanges:
    """The log may be an imported one. So its memos only name checkpoints, and all else comes from our own store."""
    found = TurnChanges()
    for memo in memos(records, TOPIC):
        match memo:
            case {"root": str(root), "step": str(checkpoint_id)} if store := stores.get(Path(root)):
                found.ran_commands |= memo.get("command") is True
                try:
                    found.add(store.root, await store.read(checkpoint_id, workspace))
                except OSError as error:
                    found.uncovered[store.root] = str(error)
            case {"root": str(root)}:
                found.uncovered[Path(root)] = "it is not one of the session's folders now"
            case {"missed": str(path), "reason": str(reason)}:
                found.uncovered[Path(path)] = reason
            case _:
                pass
    found.operations = joined(found.operations)
    return found


def split_last_turn(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """The conversation before its last turn, and that turn. Steering is part of the turn that it steers."""
    present = branch(records)
    start, has_ended = len(present), True
    for at, record in enumerate(present):
        match record.entry:
            # A slash command that runs shell commands stores one prompt before them, and one with their output.
            case Prompt(origin=origin) if origin == "typed" or (origin == "command" and has_ended):
                start, has_ended = at, False
            case TurnEnd():
                has_ended = True
            case _:
                pass
    return present[:start], present[start:]


def last_id(records: list[Record]) -> int:
    """The id of the last record, not counting a slash command at the end: that belongs to what followed it."""
    match records[-1:]:
        case [Record(parent=parent, entry=Aside(kind="command"))]:
            return parent
        case _:
            return records[-1].id if records else 0
