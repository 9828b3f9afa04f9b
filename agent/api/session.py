"""A session for a program."""

import asyncio
import os
import tempfile
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...providers.base import Provider
from ...providers.messages import UserMessage
from ...providers.pool import ProviderPool
from ...tools.base import Tool
from ..base import events
from ..base.errors import UsageError
from ..config.credentials import Keys
from ..config.load import validate_layer
from ..config.settings import Settings
from ..core.goal import Goal, usable_schema
from ..core.options import SessionOptions
from ..core.turn import Mention
from ..core.user import Nobody
from ..log.entries import Instructions
from ..sessions import session as inner
from ..wiring import Wiring
from .values import Approver, Delegate, Event, Result, public_event, result_of


class Session:
    """Made by `open_session`."""

    def __init__(self, session: inner.Session, approve: Approver | None) -> None:
        self.id = session.id
        self._session = session
        self._floor = asyncio.Lock()  # so that a caller's events are those of its own turn
        self._user = Delegate(approve) if approve else Nobody()

    async def run(
        self,
        prompt: str,
        *,
        files: Sequence[str | Path] = (),
        schema: Mapping[str, Any] | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Result:
        """Carry out a prompt. A failed turn is a Result too; what `on_event` raises ends the turn and is raised."""
        if not prompt.strip():
            raise UsageError("The prompt is empty. Give some text.")
        goal = replace(Goal.of(self._session.settings.check), schema=None if schema is None else usable_schema(schema))
        raised: list[Exception] = []

        def listen(event: events.Event) -> None:
            try:
                if on_event and not raised and (shown := public_event(event)):
                    on_event(shown)
            except Exception as error:
                raised.append(error)
                turn.cancel()

        async with self._floor:
            detach = self._session.attach(self._user, listen)
            turn = self._session.submit(UserMessage.of(prompt), [_mention(file) for file in files], goal)
            try:
                await asyncio.shield(turn.ended)
            finally:
                turn.cancel()
                await asyncio.shield(turn.ended)
                detach()
        if raised:
            raise raised[0]
        return result_of(self.id, Path(self._session.roots[0]), turn.ended.result())

    def cancel(self) -> None:
        """End the running turn, whose `run` then returns."""
        self._session.cancel()


def _mention(file: str | Path) -> Mention:
    return Mention(Path(file).resolve().as_uri())


@asynccontextmanager
async def open_session(
    cwd: str | Path = ".",
    *,
    settings: Mapping[str, Any] | None = None,
    tools: Sequence[Tool] = (),
    approve: Approver | None = None,
    instructions: str | None = None,
    resume: str | None = None,
    provider: Provider | None = None,
) -> AsyncGenerator[Session]:
    """`settings` are shaped like the config file, and beat it.

    With a `provider`, such as a scripted one, no config file is read and nothing is stored.
    """
    flags = validate_layer("settings", settings or {})
    opening = SessionOptions(os.path.realpath(cwd), instructions=Instructions(instructions) if instructions else None)
    async with AsyncExitStack() as stack:
        wiring = Wiring(flags, more_parts=tools)
        if provider:
            data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="galley-")))
            alone = Settings.model_validate({"model": "demo/scripted"} | flags)
            wiring = replace(wiring, settings=alone, data=data, keys=Keys(data), pool=ProviderPool(lambda _: provider))
        manager = wiring.manager()
        stack.push_async_callback(manager.close)
        session = await manager.load(resume, opening) if resume else manager.create(opening)
        for option in ("mode", "model", "thought_level"):
            if resume and option in flags:
                session.choose(option, flags[option])
        yield Session(session, approve)
