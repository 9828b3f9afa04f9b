"""/undo, /redo and /diff, which take back, restore and show whole turns.

There are three groups of modules:

- Recording. `recorder` has `checkpoints` store what each call changed. An edit's content goes to `versions`. A command
  gets two `snapshots` in a `repository`, and `attribution` decides which of the differences are its work.
- Going back. `commands` finds the changes with `turns`. `respelling` fits their names to the disk, `plan` merges them
  with the files as they are now, `restore` makes them, and `report` writes the answer.
- Upkeep. `recovery` uses the `journal` of an undo that was killed, and `retention` removes old checkpoints.
"""

from ....tools.approved import ApprovedWrites
from ....tools.trash import Trash
from ...core.feature import Command, Feature, Part, SessionContext
from .checkpoints import CheckpointStore
from .claims import Claims
from .commands import KEEP_FILES, UndoCommands
from .recorder import ChangeRecorder
from .recovery import Recovery
from .report import ChangeReport
from .retention import Retention
from .turns import earlier_spellings


def setup(context: SessionContext) -> list[Part]:
    folder, trash, policy = context.data / "checkpoints", Trash(context.data), context.access.policy
    log, emit, secrets, workspace = context.log, context.emit, context.secrets, context.workspace
    claims, journals = Claims(folder / "claims", log.header.id), folder / "journals"
    roots = policy.rules.roots
    names = [*roots, *earlier_spellings(log.records, roots)]
    stores = {root: CheckpointStore(folder, root, secrets, claims, policy.galley_paths) for root in names}
    report = ChangeReport(context.cwd, policy, secrets)

    recorder = ChangeRecorder({root: stores[root] for root in roots}, workspace, context.access, log, emit)
    recovery = Recovery(context.local_workspace, trash, report, log, emit)
    recovery.start(journals, roots)
    retention = Retention(folder, trash, secrets, emit)
    for close in (recorder.close, recovery.wait, retention.close):
        context.resources.push_async_callback(close)

    approved = ApprovedWrites(context.data)
    commands = UndoCommands(stores, workspace, trash, approved, journals, claims, recorder, recovery, report, log, emit)
    return [
        recorder,
        recovery,
        retention,
        Command("undo", "Take back the last turn and its changes to files", commands.undo, f"[{KEEP_FILES}]"),
        Command("redo", "Bring back the turn that was last undone", commands.redo, f"[{KEEP_FILES}]"),
        Command("diff", "Show what the last turn changed in files", commands.diff),
    ]


FEATURE = Feature(setup)
