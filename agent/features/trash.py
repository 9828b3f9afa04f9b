"""/trash, which lists what undo and the sandbox have set aside, and brings it back.

`galley trash` prints the same texts.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ...tools.paths import overlap
from ...tools.secrets import Secrets
from ...tools.spelling import real_path
from ...tools.text import pluralize
from ...tools.trash import Entry, Recovered, Trash, TrashError
from ...tools.workspace.process import uninterrupted
from ..base.errors import UsageError
from ..base.text import escape_controls, fenced
from ..core.feature import Command, Feature, Part, SessionContext, Turn

NAMES_IN_LIST = 3  # For each entry.
MAX_LINES = 500  # Of an answer to /trash.


def setup(context: SessionContext) -> list[Part]:
    command = TrashCommand(Trash(context.data), context.access.policy.rules.roots, context.secrets)
    return [
        Command(
            "trash", "List what undo and the sandbox have set aside, or bring it back", command.run, "[ID | restore ID]"
        )
    ]


@dataclass(frozen=True)
class TrashCommand:
    trash: Trash
    roots: Sequence[Path]
    secrets: Secrets

    async def run(self, turn: Turn, argument: str) -> str:
        return await uninterrupted(asyncio.to_thread(self._answer, argument))

    def _answer(self, argument: str) -> str:
        match argument.lower().split():
            case [] | ["list"]:
                return self._listing()
            case ["restore", entry_id]:
                return self._block(outcome(self.trash.restore(find(self.trash, entry_id))))
            case [entry_id] | ["list", entry_id] if entry_id != "restore":
                return self._block(details(find(self.trash, entry_id)))
            case _:
                raise UsageError("Use `/trash` for the list, `/trash ID` for an entry's files, or `/trash restore ID`.")

    def _listing(self) -> str:
        warning = self.trash.check_size()
        entries = [it for it in self.trash.entries() if any(overlap(real_path(it.root), root) for root in self.roots)]
        if not entries:
            return "The trash has nothing from this session's folders. `galley trash list` shows all of it."
        advice = "`/trash ID` lists an entry's files, and `/trash restore ID` brings them back."
        return "\n\n".join(filter(None, [self._block([*map(row, entries)]), warning, advice]))

    def _block(self, lines: list[str]) -> str:
        shown = lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], "[The middle is left out.]", lines[-1]]
        return fenced(escape_controls(self.secrets.hide("\n".join(shown))))


def find(trash: Trash, entry_id: str) -> Entry:
    try:
        return trash.find(entry_id)
    except TrashError as error:
        raise UsageError(escape_controls(str(error))) from None


def row(entry: Entry) -> str:
    names = entry.names()
    shown = ", ".join(map(_name, names[:NAMES_IN_LIST]))
    more = f" and {len(names) - NAMES_IN_LIST:,} more" if len(names) > NAMES_IN_LIST else ""
    times = f"{_time(entry.created)} by {entry.cause}, kept until {_time(entry.expires)}"
    return f"{entry.id}  {times}  {_name(entry.root)}: {shown}{more}"


def details(entry: Entry) -> list[str]:
    names = entry.names()
    place = f"{pluralize(len(names), 'file')} from {_name(entry.root)}, kept in {_name(entry.files)}"
    return [f"{place} until {_time(entry.expires)}:", *map(_name, names)]


def outcome(result: Recovered) -> list[str]:
    return [
        *(f"could not restore {_name(path)}, which stays in the trash: {why}" for path, why in result.left.items()),
        *(f"restored {_name(path)}" for path in result.restored),
        *(f"The files that were in the way are now in the trash, as {it.id}." for it in result.displaced.entries),
    ]


def _name(path: Path) -> str:
    name = str(path) if path.is_absolute() else path.as_posix()
    return name if name.isprintable() else repr(name)


def _time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M}"


FEATURE = Feature(setup)
