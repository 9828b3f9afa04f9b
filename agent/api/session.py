"""Opens a session for a Python program, and runs prompts in it."""

import asyncio
import os
import tempfile
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Protocol

from ...providers.base import Provider
from ...providers.messages import UserMessage
from ...providers.pool import ProviderPool
from ...tools.base import Tool
from ..base import events
from ..base.errors import UsageError
from ..config.credentials import Keys
from ..config.load import validate_layer
from ..config.settings import Settings
from ..core.options import SessionOptions
from ..core.turn import Goal, Mention, usable_schema
from ..core.user import User
from ..log.entries import Instructions
from ..sessions import session as inner
from ..wiring import Feature, Wiring
from .values import Answerer, Approver, CallbackUser, Event, Result, public_event, result_of


class FrontEnd(User, Protocol):
    """One of Galley's own commands, which draws the session's events and asks its questions itself."""

    def begin(self, session: inner.Session) -> None: ...

    def show(self, event: events.Event) -> None: ...


class Session:
    """A conversation with the agent. Get one from `open_session`."""

    def __init__(self, session: inner.Session, user: CallbackUser | FrontEnd) -> None:
        self.id = session.id
        self._session = session
        self._run_lock = asyncio.Lock()  # One `run` at a time, so that each gets only its own turn's events.
        self._user = user

    async def run(
        self,
        prompt: str,
        *,
        files: Sequence[str | Path] = (),
        schema: Mapping[str, Any] | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Result:
        """Run one turn, and return its Result even if it fails. An error in `on_event` ends the turn and is raised."""
        if not prompt.strip():
            raise UsageError("The prompt is empty. Give some text.")
        goal = replace(Goal.of(self._session.settings.check), schema=None if schema is None else usable_schema(schema))
        listener_errors: list[Exception] = []

        def listen(event: events.Event) -> None:
            try:
                if not isinstance(self._user, CallbackUser):
                    self._user.show(event)
                if on_event and not listener_errors and (public := public_event(event)):
                    on_event(public)
            except Exception as error:
                listener_errors.append(error)
                turn.cancel()

        async with self._run_lock:
            detach = self._session.attach(self._user, listen)
            mentions = [Mention(Path(file).resolve().as_uri()) for file in files]
            turn = self._session.submit(UserMessage.of(prompt), mentions, goal)
            try:
                await asyncio.shield(turn.ended)
            finally:  # If the caller is cancelled, the turn must end before `run` does.
                turn.cancel()
                await asyncio.shield(turn.ended)
                detach()
        if listener_errors:
            raise listener_errors[0]
        return result_of(self.id, Path(self._session.roots[0]), turn.ended.result())

    def cancel(self) -> None:
        """End the running turn. Its `run` then returns a Result."""
        self._session.cancel()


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
    answer: Answerer | Literal[False] | None = None,
    fork: bool = False,
    _features: Sequence[Feature] = (),  # For Galley's own commands. They are set up after the usual ones.
    _front_end: FrontEnd | None = None,  # For the same. It takes the place of `approve` and `answer`.
) -> AsyncGenerator[Session]:
    """Open a new session, or the stored one with the id `resume`. `settings` override the config file's.

    With `fork`, a copy of the stored session is opened instead, and the original stays as it is.
    With a `provider`, such as a scripted one, no config file is read and nothing is stored.
    """
    if fork and not resume:
        raise UsageError("fork needs the id of the session to copy. Give it as resume.")
    flags = validate_layer("settings", settings or {})
    added = Instructions(instructions) if instructions else None
    options = SessionOptions(os.path.realpath(cwd), instructions=added, can_answer=answer is not False)
    async with AsyncExitStack() as stack:
        wiring = Wiring(flags, more_parts=tools)
        wiring.features = [*wiring.features, *_features]
        if provider:
            data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="galley-")))
            given = Settings.model_validate({"model": "demo/scripted"} | flags)
            wiring = replace(wiring, settings=given, data=data, keys=Keys(data), pool=ProviderPool(lambda _: provider))
        manager = wiring.manager()
        stack.push_async_callback(manager.close)
        open_stored = manager.fork if fork else manager.load
        session = await open_stored(resume, options) if resume else manager.create(options)
        for option in ("mode", "model", "thought_level"):
            if resume and option in flags:  # A resumed session would otherwise keep its stored choice.
                session.choose(option, flags[option])
        if _front_end:
            _front_end.begin(session)
        yield Session(session, _front_end or CallbackUser(approve, answer or None))
