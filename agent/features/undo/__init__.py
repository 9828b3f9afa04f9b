"""/undo, /redo and /diff, which take back, restore and show whole turns.

`recorder` makes a checkpoint of each call, `checkpoints` and `snapshots` store them, `restore` writes the files back,
and `commands` has what the user types and reads.
"""

from ...core.feature import Command, Feature, Part, SessionContext
from .commands import KEEP_FILES, ChangeReport, UndoCommands
from .recorder import ChangeRecorder


def setup(context: SessionContext) -> list[Part]:
    folder, secrets = context.data / "checkpoints", context.secrets
    recorder = ChangeRecorder(folder, context.workspace, context.access, context.log, context.emit, secrets)
    context.resources.push_async_callback(recorder.close)
    report = ChangeReport(context.cwd, context.access.policy, secrets)
    commands = UndoCommands(recorder, report, context.log, context.emit)
    return [
        recorder,
        Command("undo", "Take back the last turn and its changes to files", commands.undo, f"[{KEEP_FILES}]"),
        Command("redo", "Bring back the turn that was last undone", commands.redo, f"[{KEEP_FILES}]"),
        Command("diff", "Show what the last turn changed in files", commands.diff),
    ]


FEATURE = Feature(setup)
