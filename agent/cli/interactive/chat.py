"""Takes what the user sends to the session, and opens and changes sessions."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from ....providers.errors import ModelError
from ....providers.messages import UserMessage
from ....tools.paths import display_path
from ....tools.text import pluralize
from ....tools.workspace.process import in_background, uninterrupted
from ...base import events
from ...base.errors import GalleyError, SessionInUseError, UsageError, for_user
from ...core.options import SessionOptions
from ...core.turn import Mention
from ...features.subagents.roster import Roster
from ...features.usage import UsageReporter
from ...features.user_shell import UserShell
from ...log.entries import Aside, Prompt
from ...permissions.verdict import MODES
from ...sessions.session import Session
from ..flags import absolute_folder, new_backend
from ..terminal.rows import Row, rows_of
from ..terminal.transcript import prompt_rows
from . import Start
from .commands import ALIASES, COMMANDS, REPLACING, LocalCommand
from .completion import PromptCompleter, attached_files
from .dialogs import Choice
from .first_run import FirstRun
from .pickers import pick, session_choices
from .questions import TerminalUser
from .screen import Screen
from .view import SessionView

HISTORY_SESSIONS, HISTORY_PROMPTS = 20, 1000  # How many of the folder's latest sessions, and prompts, are recalled.
_SHELL_COMMAND = re.compile(r"(?s)!(?!\[)\s*(.+)")  # With a bracket, it is an image in Markdown.


class Chat:
    session: Session

    def __init__(self, screen: Screen, start: Start) -> None:
        self.screen, self._start = screen, start
        self._cwd, self._files = start.cwd or absolute_folder(None), list(start.files)
        self._backend = new_backend(start.settings)
        self.manager = self._backend.manager
        self.view = SessionView(screen, self._cwd)
        self.first_run = FirstRun(self._backend, self.view, screen.dialogs)
        self._detach: Callable[[], None] | None = None
        self._context_is_stale = asyncio.Event()

    async def run(self) -> None:
        """Runs until it is cancelled."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(lambda: uninterrupted(self.manager.close()))
            self.screen.view = self.view
            await self._open_first()
            for work in (self.view.animate(), self._measure_context(), self._recall_prompts()):
                await stack.enter_async_context(in_background(work))
            if self._start.prompt:
                await self._take(self._start.prompt, is_typed=False)
            while True:
                await self._take(await self.screen.sent.get(), is_typed=True)

    # What the user sends

    async def _take(self, text: str, is_typed: bool) -> None:
        """A prompt from the command line may be the content of a file, so it never runs a shell command."""
        shown = self.session.secrets.hide(text)
        word, argument = [*shown.split(maxsplit=1), "", ""][:2]
        try:
            self.view.settle_mode()
            if local := word.startswith("/") and self._local_command(word[1:].lower()):
                self.view.add(prompt_rows(shown))
                await local.run(self, argument.strip())
            elif script := is_typed and _SHELL_COMMAND.fullmatch(text):
                self._submit(text, script=script[1])
            elif self.session.is_command(text):
                self._submit(text, await asyncio.to_thread(attached_files, text, self._cwd))
            else:
                await self._prompt(text)
        except Exception as error:  # The conversation goes on, whatever one command does.
            self.view.fail(for_user(error))
        self.screen.redraw()

    async def _prompt(self, text: str) -> None:
        files, self._files = [*self._files, *await asyncio.to_thread(attached_files, text, self._cwd)], []
        if sent := self.session.steer(UserMessage.of(text), [Mention(str(path)) for path in files]):
            self.view.waiting.append(sent)
        sent = sent or self._submit(text, files)
        self.view.attached[id(sent)] = [display_path(self._cwd, path) for path in files]

    def _submit(self, text: str, files: Sequence[Path] = (), script: str | None = None) -> UserMessage:
        """It runs after any turn that is running."""
        was_busy, mentions = self.session.is_busy, [Mention(str(path)) for path in files]
        command = self.session.find(UserShell).command(script) if script else None
        sent = self.session.submit(UserMessage.of(text), mentions, command=command).prompt
        if was_busy:
            self.view.waiting.append(sent)
        return sent

    def _local_command(self, name: str) -> LocalCommand | None:
        is_taken = name not in REPLACING and any(command.name == name for command in self.session.commands)
        return None if is_taken else COMMANDS.get(ALIASES.get(name, name))

    def described_commands(self) -> dict[str, str]:
        of_session = {it.name: it.description for it in self.session.commands}
        local = {name: it.description for name, it in COMMANDS.items() if self._local_command(name)}
        return dict(sorted((of_session | local).items()))

    def choose_model(self, model: str) -> None:
        self.session.choose("model", model)
        self._context_is_stale.set()
        self.view.say(f"The model is {model}.")

    # Sessions

    async def _open_first(self) -> None:
        start = self._start
        if session_id := start.resume or (start.picks_session and await self.pick_session()):
            if await self.resume(session_id, start.fork):
                return
            raise UsageError("The session was not opened.")
        model = None if self._has_model() else await self._set_up()
        session = self.manager.create(SessionOptions(self._cwd))
        if model:
            session.choose("model", model)
        await self._go_to(session)

    def _has_model(self) -> bool:
        models = self._backend.models(self._cwd)
        provider = (models.default() or "").partition("/")[0]
        return bool(provider) and (provider in models.ready() or provider not in models.endpoints)

    async def _set_up(self) -> str | None:
        """Returns the model that the user has chosen, unless the import has brought one."""
        self.view.add(rows_of("Welcome to Galley. It needs a model to work with.", "bold"))
        try:
            await self.first_run.offer_import()
        except GalleyError as error:
            self.view.fail(error)
        if self._has_model():
            return None
        if model := await self.first_run.log_in():
            await self.first_run.keep(model)
        else:
            self.view.say("No model is set up. To choose one later, send /login.")
        return model

    async def pick_session(self) -> str | None:
        current = self.view.session and self.view.session.id
        if not (choices := await session_choices(self.manager.stored, self._cwd, but=current)):
            self.view.say("This folder has no earlier session.")
            return None
        return await pick(self.screen.dialogs, "Go on with a session", choices)

    async def resume(self, session_id: str, as_copy: bool = False) -> bool:
        """Returns whether it was opened. For the first session, the command line overrides the stored choices."""
        options = SessionOptions(self._cwd)
        try:
            session = await (self.manager.fork if as_copy else self.manager.load)(session_id, options)
        except SessionInUseError:
            choices = [Choice("retry", "Try again", "once you have closed it there"), Choice("fork", "Go on in a copy")]
            picked = await pick(self.screen.dialogs, "The session is open in an editor or another terminal.", choices)
            return picked is not None and await self.resume(session_id, picked == "fork")
        for option in ("mode", "model"):
            if option in self._start.settings and not self.view.session:
                session.choose(option, self._start.settings[option])
        await self._go_to(session)
        return True

    async def may_leave_session(self) -> bool:
        self.session.require_idle()
        if not (count := self.view.job_count):
            return True
        choices = [Choice("stay", "Stay in this session"), Choice("leave", "Leave it")]
        title = f"Leaving this session stops its {pluralize(count, 'background job')}."
        return await pick(self.screen.dialogs, title, choices) == "leave"

    async def begin_anew(self) -> None:
        """The new session keeps the model and the mode."""
        session, now = self.manager.create(SessionOptions(self._cwd)), self.session.choices
        for option, value in (("mode", now.mode), ("model", now.model), ("thought_level", now.thought_level)):
            if value:
                session.choose(option, value)
        await self._go_to(session)

    async def fork(self, title: str) -> None:
        original = self.session
        copy = await self.manager.fork(original.id, original.options)
        if title:
            await self.manager.set_title(copy.id, title)
        await self._go_to(copy, is_shown=True)
        self.view.say(f"You are now in a copy, which works on the same files. /resume {original.id[:8]} goes back.")

    async def _go_to(self, session: Session, is_shown: bool = False) -> None:
        """The session before it is closed, which ends its background jobs."""
        old, self.session = self.view.session, session
        if self._detach:
            self._detach()
        if not is_shown:
            self.view.add(self._heading())
        self.view.open(session, [] if is_shown else session.replay_events())
        user = TerminalUser(session, self.view, self.screen.dialogs, self.screen.sent.put_nowait)
        self._detach = session.attach(user, self._on_event)
        self.screen.completer = PromptCompleter(self._cwd, self.described_commands, self._agents)
        self._context_is_stale.set()
        if old and old is not session:
            await self.manager.close_session(old.id)

    def _heading(self) -> list[Row]:
        now, home = self.session.choices, Path.home()
        folder = Path("~", self._cwd.relative_to(home)) if self._cwd.is_relative_to(home) else self._cwd
        about_mode = next((f"  {text}" for mode, text in MODES.items() if mode == now.mode), "")
        return [
            Row((("Galley ", "bold cyan"), (version("galley-acp"), "dim"))),
            Row(((now.model or "none", ""),), ("model   ", "dim")),
            Row(((now.mode, ""), (about_mode, "dim")), ("mode    ", "dim")),
            Row(((str(folder), ""),), ("folder  ", "dim")),
            Row((("/help lists the commands and the keys.", "dim"),)),
        ]

    # Work in the background

    def _on_event(self, event: events.Event) -> None:
        self.view.show(event)
        if isinstance(event, events.TurnEnded):  # An undo or a summary changes the context too.
            self._context_is_stale.set()

    async def _measure_context(self) -> None:
        while await self._context_is_stale.wait():
            self._context_is_stale.clear()
            with suppress(GalleyError, ModelError):  # The next prompt reports what is wrong with the model.
                self.view.context = await self.session.find(UsageReporter).context_now()
            self.screen.redraw()

    async def _agents(self) -> dict[str, str]:
        return {it.name: it.description for it in (await self.session.find(Roster).found()).agents.values()}

    async def _recall_prompts(self) -> None:
        self.screen.history.add_stored(
            await asyncio.to_thread(lambda: [*islice(self._stored_prompts(), HISTORY_PROMPTS)])
        )

    def _stored_prompts(self) -> Iterator[str]:
        """The latest first."""
        stored = self.manager.stored
        for listing in islice(stored.listings(self._cwd), HISTORY_SESSIONS):
            with suppress(GalleyError):
                for record in reversed(stored.store.read(listing.id).records):
                    match record.entry:
                        case Prompt(message, "typed" | "steering") if message.text:
                            yield message.text
                        case Aside(text, "command"):
                            yield text
                        case _:
                            pass
