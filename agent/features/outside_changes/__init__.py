"""Tells the model when somebody else has put back, changed or removed a file that it has changed."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

from ....prompts.builder import render
from ....tools.base import Action, FileChange, JsonObject, ToolResult
from ....tools.paths import display_path
from ....tools.secrets import Secrets
from ...base.outcome import Outcome
from ...base.text import bullets
from ...core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from ...log.entries import Memo, Note
from ...log.log import Log, branch, memos
from ...permissions.policy import Policy
from .files import ABSENT, Found, Known, look_at, stamp_of, version_for

TOPIC = "outside_changes"
MAX_FILES = 200  # Only the files that were changed last are watched, since each step looks at all of them.
MAX_EARLIER = 8  # Versions of one file, besides the first.
MAX_INLINE_BYTES = 200_000  # Less than this is hashed at once, since a thread would cost more than it saves.


def setup(context: SessionContext) -> list[Part]:
    return [OutsideChanges(context.log, context.access.policy, context.secrets, context.parts.hooks)]


@dataclass(frozen=True)
class _RunningCall:
    action: Action
    changed_before: frozenset[str]  # Somebody else had changed these files already, and the model is yet to be told.


class OutsideChanges(Hook):
    """Whatever happens to a file while one of the model's calls may be changing files counts as the model's work."""

    phase = Phase.CONTEXT

    def __init__(self, log: Log, policy: Policy, secrets: Secrets, hooks: Iterable[Hook]) -> None:
        self._log, self._policy, self._secrets, self._hooks = log, policy, secrets, hooks
        self._files: dict[str, Known] = {}
        self._working = False  # Whether a call or a job may have changed files since they were last looked at.
        self._turn_id = ""  # A call in any other turn is a client's, of which the model knows nothing.
        self._running: list[_RunningCall] = []

    async def before_turn(self, turn: Turn) -> None:
        """The state is read from the log at each turn, so that it follows an undo, a redo and a load."""
        self._turn_id, self._files, self._working = turn.id, {}, False
        for memo in memos(branch(self._log.records), TOPIC):
            self._apply(_files_in(memo), memo.get("working") is True)

    async def before_step(self, turn: Turn) -> None:
        changed, working = await self._changed(), self._has_jobs()
        # A background job may be the cause, or a call that a kill cut short. They seldom restore an earlier version.
        in_doubt = self._working or working
        news = [path for path, now in changed.items() if not in_doubt or now.version in self._files[path].earlier]
        if news:
            lines = bullets([self._describe(path, changed[path]) for path in news])
            self._log.append(Note.of(self._secrets.hide(render("changed", __file__, files=lines)), TOPIC))
        self._store(self._accepted(changed), working)

    async def before_tool(self, turn: Turn, action: Action) -> None:
        if turn.id == self._turn_id and (action.changes or any(it.kind in ("shell", "mcp") for it in action.accesses)):
            self._running.append(_RunningCall(action, frozenset(await self._changed())))
            self._store({}, working=True)

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        if call := next((call for call in self._running if call.action is action), None):
            await self._finish(call, succeeded=not result.is_error)
        return result

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        for call in list(self._running):  # It was cancelled.
            await self._finish(call, succeeded=False)

    @asynccontextmanager
    async def around_own_command(self, turn: Turn, call: Action | None) -> AsyncGenerator[None]:
        """Whoever runs the command tells the model what it has changed."""
        changed_before = await self._changed()
        yield
        if call is None:  # Otherwise `after_tool` is yet to come, and counts the changes as that call's.
            by_command = {path: now for path, now in (await self._changed()).items() if path not in changed_before}
            self._store(self._accepted(by_command), self._working)

    async def _finish(self, call: _RunningCall, succeeded: bool) -> None:
        changes = call.action.changes
        if sum(len(data) for it in changes for data in (it.before, it.after) if data) <= MAX_INLINE_BYTES:
            edited = self._edited(changes, succeeded)
        else:
            edited = await asyncio.to_thread(self._edited, changes, succeeded)
        self._apply(edited, self._working)
        by_call = {path: now for path, now in (await self._changed()).items() if path not in call.changed_before}
        self._running.remove(call)
        self._store(edited | self._accepted(by_call), bool(self._running) or self._has_jobs())

    def _edited(self, changes: Sequence[FileChange], succeeded: bool) -> dict[str, Known]:
        files: dict[str, Known] = {}
        for change in changes:
            path, written = str(change.path), version_for(change.after)
            if (now := look_at(path, self._policy)).version == written or succeeded:
                first, *later = *(self._files[path].earlier if path in self._files else ()), version_for(change.before)
                # The two versions differ if the editor has formatted the file, or has not saved it yet.
                files[path] = Known(now.stamp, tuple({now.version, written}), (first, *later[-MAX_EARLIER:]))
        return files

    async def _changed(self) -> dict[str, Found]:
        """The files that are not as the model believes."""
        if not (touched := [path for path, known in self._files.items() if stamp_of(path) != known.stamp]):
            return {}
        found = await asyncio.to_thread(lambda: {path: look_at(path, self._policy) for path in touched})
        changed = {path: now for path, now in found.items() if now.version not in self._files[path].own}
        self._store(self._accepted({path: now for path, now in found.items() if path not in changed}), self._working)
        return changed

    def _has_jobs(self) -> bool:
        return any(hook.is_working() for hook in self._hooks)

    def _accepted(self, found: dict[str, Found]) -> dict[str, Known]:
        return {path: replace(self._files[path], stamp=now.stamp, own=(now.version,)) for path, now in found.items()}

    def _describe(self, path: str, now: Found) -> str:
        name = display_path(self._policy.rules.roots[0], Path(path))
        if now.version == ABSENT:
            return f"{name}: removed"
        return f"{name}: {'put back to an earlier version' if now.version in self._files[path].earlier else 'changed'}"

    def _store(self, files: dict[str, Known], working: bool) -> None:
        if files or (self._files and working != self._working):
            stored = {path: asdict(known) for path, known in files.items()}
            self._log.append(Memo(TOPIC, {"files": stored, "working": working}))
            self._apply(files, working)

    def _apply(self, files: dict[str, Known], working: bool) -> None:
        self._working = working
        for path, known in files.items():
            self._files.pop(path, None)  # It goes to the end.
            self._files[path] = known
        while len(self._files) > MAX_FILES:
            del self._files[next(iter(self._files))]


def _files_in(memo: JsonObject) -> dict[str, Known]:
    """The log may be an imported one, so whatever has another shape is left out."""
    stored = memo.get("files")
    files: dict[str, Known] = {}
    for path, fields in cast(JsonObject, stored).items() if isinstance(stored, dict) else ():
        match fields:
            case {"stamp": str(stamp), "own": [*own], "earlier": [*earlier]} if Path(path).is_absolute():
                files[path] = Known(stamp, tuple(map(str, own)), tuple(map(str, earlier)))
            case _:
                pass
    return files


FEATURE = Feature(setup)
