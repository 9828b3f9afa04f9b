"""/undo, /redo and /diff, which take back, restore and show whole turns."""

import asyncio
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from ...tools.restore import Change, RestoreError, restore
from ...tools.shadow import MAX_FILE_MIB
from ...tools.workspace.process import wait_despite_cancel
from ..cards import spell_out
from ..checklist import Checklist
from ..hooks.checkpoints import Checkpoints, Recorded
from ..log.entries import Aside, Prompt, Record, Rewind
from ..log.log import branch
from ..log.replay import replay
from ..markdown import fenced
from ..permissions.verdict import ALLOW
from ..turn import Command, Kit, Turn

KEEP_FILES = "keep-files"
MAX_SHOWN = 40_000  # characters in a block
MAX_COMPARED = 200_000  # bytes of a file
UNSEEN = (
    f"Not covered: what commands did to ignored files, to files over {MAX_FILE_MIB} MiB, to `.git` or outside the "
    "session's folders, and what background jobs did."
)


def undo_commands(checkpoints: Checkpoints) -> list[Command]:
    return [
        Command(
            "undo", "Take back the last turn and its changes to files", partial(_undo, checkpoints), f"[{KEEP_FILES}]"
        ),
        Command("redo", "Bring back the turn that was last undone", partial(_redo, checkpoints), f"[{KEEP_FILES}]"),
        Command("diff", "Show what the last turn changed in files", partial(_diff, checkpoints)),
    ]


async def _undo(checkpoints: Checkpoints, turn: Turn, argument: str) -> str:
    earlier, last = _split_last_turn(turn.kit.log.records)
    if not last:
        return "There is no turn to undo."
    return await _move(checkpoints, turn.kit, "undo", last, _head(earlier), argument)


async def _redo(checkpoints: Checkpoints, turn: Turn, argument: str) -> str:
    records = turn.kit.log.records
    for record in reversed(branch(records)):
        match record.entry:
            case Rewind("undo"):
                before = [it for it in records if it.id < record.id]
                return await _move(checkpoints, turn.kit, "redo", _split_last_turn(before)[1], _head(before), argument)
            case Prompt() | Rewind("truncate"):
                break
            case _:
                pass
    return "There is nothing to redo. /redo follows /undo, until the next prompt."


async def _diff(checkpoints: Checkpoints, turn: Turn, argument: str) -> str:
    kit = turn.kit
    recorded = await checkpoints.recorded(kit, _split_last_turn(kit.log.records)[1])
    parts = ["No changes to files are recorded for the last turn."]
    if changes := recorded.changes:
        patch = await asyncio.to_thread(_block, kit, (line for it in changes for line in _patch(kit, it)), "diff")
        parts = ["The last turn changed:", _summary(kit, changes), patch]
    return "\n\n".join([*parts, *_gaps(kit, recorded)])


def _split_last_turn(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    present = branch(records)
    starts = (at for at, it in enumerate(present) if isinstance(it.entry, Prompt) and it.entry.origin != "steering")
    start = max(starts, default=len(present))
    return present[:start], present[start:]


def _head(records: list[Record]) -> int:
    """A command at the end began what comes after it, and goes with that."""
    match records[-1:]:
        case [Record(parent=parent, entry=Aside(kind="command"))]:
            return parent
        case _:
            return records[-1].id if records else 0


async def _move(
    checkpoints: Checkpoints, kit: Kit, way: Literal["undo", "redo"], turn: list[Record], head: int, argument: str
) -> str:
    if argument.lower() not in ("", KEEP_FILES):
        return f"Nothing was changed. Use `/{way}`, or `/{way} {KEEP_FILES}` to move only the conversation."
    kit.log.save()
    recorded = Recorded() if argument else await checkpoints.recorded(kit, turn)
    changes = [change.reversed() for change in reversed(recorded.changes)] if way == "undo" else recorded.changes

    async def move() -> list[Change]:
        made = await restore(kit.workspace, changes, checkpoints.steps(kit, kit.cwd).shadow.merge)
        shown = _plan(kit)
        kit.log.append(Rewind(way), parent=head)
        if (plan := _plan(kit)) != shown:
            kit.emit(plan)
        return made

    try:
        await wait_despite_cancel(task := asyncio.create_task(move()))
        made = task.result()
    except RestoreError as error:
        state = "Some files could not be put back" if error.half_done else "Nothing was changed"
        advice = f"Mend that and try again, or use `/{way} {KEEP_FILES}` to move only the conversation."
        return f"Cannot {way} the turn. {state}.\n\n{_reasons(kit, error.problems)}\n\n{advice}"
    done = "Took back the last turn." if way == "undo" else "Brought back the turn."
    parts = [done, _summary(kit, made)] if made else [f"{done} No file was changed."]
    return "\n\n".join([*parts, *_gaps(kit, recorded)])


def _plan(kit: Kit) -> Checklist:
    plans = [event for event in replay(kit.log.records) if isinstance(event, Checklist)]
    return plans[-1] if plans else Checklist(steps=[])


def _gaps(kit: Kit, recorded: Recorded) -> Iterator[str]:
    if recorded.missed:
        yield f"Changes here are not covered:\n\n{_reasons(kit, recorded.missed)}"
    if recorded.ran_commands:
        yield UNSEEN


def _reasons(kit: Kit, reasons: dict[Path, str]) -> str:
    return _block(kit, (f"{_name(kit, path)}: {reason}" for path, reason in reasons.items()))


def _summary(kit: Kit, changes: list[Change]) -> str:
    verbs = ("created" if not it.before else "changed" if it.after else "removed" for it in changes)
    return _block(kit, sorted({f"{verb} {_name(kit, it.path)}" for verb, it in zip(verbs, changes, strict=True)}))


def _patch(kit: Kit, change: Change) -> Iterator[str]:
    name = _name(kit, change.path)
    before, after = (state.data if state else b"" for state in (change.before, change.after))
    if kit.policy.objection("read", change.path) != ALLOW:
        yield f"{name}: not shown, because a rule guards its content"
    elif max(len(before), len(after)) > MAX_COMPARED or b"\0" in before + after:
        yield f"{name}: binary or large, from {len(before):,} to {len(after):,} bytes"
    elif before == after:
        yield f"{name}: {'its mode changed' if change.before and change.after else 'empty'}"
    else:
        old, new = (re.findall(".*\n|.+", data.decode(errors="replace")) for data in (before, after))
        yield from (line.rstrip("\r\n") for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"))


def _name(kit: Kit, path: Path) -> str:
    name = str(path.relative_to(kit.cwd) if kit.cwd in path.parents else path)
    return name if name.isprintable() else repr(name)


def _block(kit: Kit, lines: Iterable[str], language: str = "") -> str:
    text = ""
    for line in lines:
        text += spell_out(kit.secrets.hide(line)) + "\n"
        if len(text) > MAX_SHOWN:
            text = f"{text[:MAX_SHOWN]}\n[The rest is left out.]\n"
            break
    return fenced(text, language)
