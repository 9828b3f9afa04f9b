"""/undo, /redo and /diff, which take back, restore and show whole turns.

There are three groups of modules:

- Recording. `recorder` has `checkpoints` store what each call changed. An edit's content goes to `versions`. A command
  gets two `snapshots` in a `repository`, and `attribution` decides which of the differences are its work.
- Going back. `commands` finds the changes with `turns`. `respelling` fits their names to the disk, `plan` merges them
  with the files as they are now, `restore` makes them, and `report` writes the answer.
- Upkeep. `recovery` uses the `journal` of an undo that was killed, and `retention` removes old checkpoints.

The modules for going back and for recovery are imported only when they are needed.
"""

from functools import cache
from typing import TYPE_CHECKING

from ....tools.approved import ApprovedWrites
from ....tools.trash import Trash
from ...core.feature import Command, Feature, Part, SessionContext, Turn
from .checkpoints import CheckpointStore
from .claims import Claims
from .recorder import ChangeRecorder, earlier_spellings
from .retention import Retention

if TYPE_CHECKING:
    from .commands import UndoCommands

KEEP_FILES = "keep-files"


def setup(context: SessionContext) -> list[Part]:
    folder, trash, policy = context.data / "checkpoints", Trash(context.data), context.access.policy
    log, emit, secrets, workspace = context.log, context.emit, context.secrets, context.workspace
    claims, journals = Claims(folder / "claims", log.header.id), folder / "journals"
    roots = policy.rules.roots
    names = [*roots, *earlier_spellings(log.records, roots)]
    stores = {root: CheckpointStore(folder, root, secrets, claims, policy.galley_paths) for root in names}

    recorder = ChangeRecorder({root: stores[root] for root in roots}, workspace, context.access, log, emit)
    retention = Retention(folder, trash, secrets, emit)
    context.resources.push_async_callback(recorder.close)
    context.resources.push_async_callback(retention.close)

    @cache
    def commands() -> "UndoCommands":
        from .commands import UndoCommands
        from .recovery import Recovery
        from .report import ChangeReport

        report, approved = ChangeReport(context.cwd, policy, secrets), ApprovedWrites(context.data)
        recovery = Recovery(context.local_workspace, trash, report, log, emit)
        return UndoCommands(stores, workspace, trash, approved, journals, claims, recorder, recovery, report, log, emit)

    hooks: list[Part] = [recorder, retention]
    if left_behind := sorted(journals.glob("*.jsonl")):
        hooks.append(recovery := commands().recovery)
        recovery.start(left_behind, roots)
        context.resources.push_async_callback(recovery.wait)

    async def undo(turn: Turn, argument: str) -> str:
        return await commands().undo(turn, argument)

    async def redo(turn: Turn, argument: str) -> str:
        return await commands().redo(turn, argument)

    async def diff(turn: Turn, argument: str) -> str:
        return await commands().diff(turn, argument)

    return [
        *hooks,
        Command("undo", "Take back the last turn and its changes to files", undo, f"[{KEEP_FILES}]"),
        Command("redo", "Bring back the turn that was last undone", redo, f"[{KEEP_FILES}]"),
        Command("diff", "Show what the last turn changed in files", diff),
    ]


FEATURE = Feature(setup)
