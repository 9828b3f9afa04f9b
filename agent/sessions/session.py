"""An open session. Front ends use this class, and nothing behind it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ...providers.messages import Text, ToolCall, UserMessage
from ...tools.base import ToolResult, ToolSpec
from ...tools.workspace.base import Version, Workspace
from ..base.cards import NOT_STARTED
from ..base.errors import GalleyError, StoreError, UsageError
from ..base.events import CurrentChoices, Event, Listener, Notice, Prompted, Titled, TurnEnded
from ..base.outcome import Reason, Spend
from ..base.text import code
from ..core.context import SessionContext
from ..core.executor import only_reads, run_call
from ..core.gate import LastingAnswer
from ..core.parts import Command
from ..core.runner import run_to_end
from ..core.turn import Goal, Mention, Turn
from ..core.user import User
from ..log.entries import Choice, Instructions, Prompt, Withdrawal
from ..permissions.verdict import Effect
from .front_ends import FrontEnds
from .pages import ReplayPages
from .prompts import ending_of, is_in_conversation, message_with_key, record_key, truncate_at, user_messages
from .recorder import EventRecorder, record_waiting

T = TypeVar("T")


@dataclass
class ClientCall:
    """A tool call that a client has made. `result` is final once `turn` has ended."""

    turn: Turn
    result: ToolResult


class Session:
    def __init__(self, context: SessionContext, front_ends: FrontEnds) -> None:
        self.id = context.log.header.id
        self.options = context.options  # It is opened with these again, if it is unloaded and then needed.
        self.settings = context.config.settings
        self.secrets = context.secrets
        self.last_used = time.monotonic()
        self._context, self._log, self._front_ends = context, context.log, front_ends
        self._seen: dict[Path, Version] = {}
        self._turns: dict[Turn, asyncio.Task[None]] = {}  # The running turn, and then those that wait.
        self._turn_lock = asyncio.Lock()
        self._recorder = EventRecorder(context.log)
        front_ends.listeners.append(self._recorder)
        self.pages = ReplayPages(context.log, self._recorder)

    # Looking at the session

    @property
    def roots(self) -> tuple[str, ...]:
        return self._log.history.roots

    @property
    def title(self) -> str | None:
        return self._log.history.title

    @property
    def project(self) -> str | None:
        return self._log.history.project or None

    @property
    def is_running(self) -> bool:
        """Whether a turn has begun and not ended."""
        return self._turn_lock.locked()

    @property
    def is_busy(self) -> bool:
        """Whether a turn is running or waiting to run."""
        return bool(self._turns)

    @property
    def is_working(self) -> bool:
        """Whether it is busy, or has other work going on, such as a background job."""
        return self.is_busy or any(hook.is_working() for hook in self._context.parts.hooks)

    @property
    def choices(self) -> CurrentChoices:
        return self._context.choices.current

    @property
    def commands(self) -> list[Command]:
        return list(self._context.parts.commands.values())

    @property
    def spend(self) -> Spend:
        return self._log.history.spend

    def is_command(self, prompt: str) -> bool:
        return self._context.parts.command_in(prompt) is not None

    def models(self) -> list[str]:
        """The models to offer in a picker. Any other can be chosen too."""
        return list(dict.fromkeys(filter(None, [self.choices.model, *self._context.choices.usable_models()])))

    async def tools(self) -> list[ToolSpec]:
        """The tools that the model would be offered now."""
        return [tool.spec for tool in (await self._context.parts.offered_tools()).values()]

    def user_messages(self) -> list[Prompted]:
        return [message for _, message in user_messages(self._log)]

    def find(self, kind: type[T]) -> T:
        """The hook through which a feature's extension methods reach this session."""
        if (hook := self._context.parts.find(kind)) is None:
            raise GalleyError(f"This session has no {kind.__name__}, because that feature is not in this Galley.")
        return hook

    # Following it

    def replay_events(self) -> list[Event]:
        """The events that show the conversation as it stands. A listener that is attached next misses nothing."""
        return list(self._recorder.replay_events())

    def attach(
        self, user: User, listener: Listener, wrap: Callable[[Workspace], Workspace] = lambda local: local
    ) -> Callable[[], None]:
        """Have `user` asked and `listener` told, until the returned function is called.

        `wrap` is given the local workspace, and returns one that uses an editor's buffers or terminals.
        """
        front_ends = self._front_ends
        remove_workspace = front_ends.workspace.add(wrap)

        def detach() -> None:
            front_ends.users.leave(user)
            front_ends.listeners.remove(listener)
            remove_workspace()
            self.last_used = time.monotonic()

        front_ends.users.join(user)
        front_ends.listeners.append(listener)
        self.last_used = time.monotonic()
        return detach

    def tell(self, text: str) -> None:
        """Show the user a notice."""
        self._context.emit(Notice(text))

    # Running turns

    def submit(
        self,
        prompt: UserMessage,
        mentions: Sequence[Mention] = (),
        goal: Goal | None = None,
        key: str | None = None,
        command: Command | None = None,
    ) -> Turn:
        """Run a turn once the earlier ones have ended, whether or not anybody awaits its `ended`.

        `key` is an idempotency key, by which `find_submitted` can later recognise the prompt. A `command` is a front
        end's own, and is run in place of the prompt.
        """
        turn = Turn(self._accept(prompt), goal or Goal.of(self.settings.check), self._seen, mentions)
        if key:
            record_key(self._log, key, turn.id)
        return self._schedule(turn, lambda: command or self._context.parts.command_in(turn.prompt.text))

    async def find_submitted(self, key: str) -> str | None:
        """The id of the prompt that was submitted with this key. None if there is none, or a crash has lost it."""
        while message_id := message_with_key(self._log, key):
            if is_in_conversation(self._log, message_id):
                return message_id
            if not self.is_busy:
                break
            await self._next_turn_boundary()
        return None

    def find_turn(self, key: str) -> Turn | Reason | None:
        """The turn that was submitted with this key, or how it has ended. None if there has been no such turn."""
        if not (message_id := message_with_key(self._log, key)):
            return None
        return next((turn for turn in self._turns if turn.id == message_id), None) or ending_of(self._log, message_id)

    async def wait_until_begun(self, turn: Turn) -> None:
        """Wait until the turn's prompt is in the conversation. Raises if the turn has ended without that."""
        while not is_in_conversation(self._log, turn.id):
            if turn.ended.done():
                raise turn.ended.result().outcome.error or GalleyError("The prompt was not stored. Send it again.")
            await self._next_turn_boundary()

    def steer(self, message: UserMessage, mentions: Sequence[Mention] = ()) -> UserMessage | None:
        """Have the model see this before its next step. Returns it as stored, or None if no turn will take a step."""
        turn = next((turn for turn in self._turns if turn.takes_steering and not turn.is_over), None)
        if turn:
            turn.steering.append(self._accept(message))
            turn.mentions += mentions
        return turn and turn.steering[-1]

    def call_tool(self, call: ToolCall, seen: dict[Path, Version]) -> ClientCall:
        """Run a tool for a client, as a turn of its own. It passes the gate, and the model is not told of it.

        `seen` holds the versions of the files that this client has read, which the model may not have.
        """

        async def run(turn: Turn, _: str) -> str:
            await self._context.parts.refresh_tools()
            if not only_reads(self._context.parts.tools.get(call.name)):
                # /undo goes back to the last prompt. This one is for /undo alone, so it is kept from the model.
                self._log.append(Prompt(turn.prompt, "command"))
                self._log.append(Withdrawal())
            turn.hooks_began = True
            pending.result = await run_call(self._context, turn, call, "own_call")
            return "The call failed." if pending.result.is_error else "The call is done."

        turn = Turn(self._accept(UserMessage.of(f"Call {code(call.name[:100])}.")), Goal(), seen)
        pending = ClientCall(turn, ToolResult(NOT_STARTED, is_error=True))
        self._schedule(turn, lambda: Command("call", "Call a tool for the client", run))
        return pending

    def cancel(self) -> None:
        """End the running turn, and those that wait."""
        for turn in self._turns:
            turn.cancel()

    # Changing it

    def choose(self, option: str, value: str) -> None:
        """Change the `mode`, the `model` or the `thought_level`."""
        self._context.choices.choose(option, value)

    async def update(self, choice: Choice) -> None:
        """Store a new title or project, or that the session is archived or not."""
        self._log.append(choice)
        await self._log.sync()
        if choice.title:
            self._context.emit(Titled(choice.title))

    def truncate(self, message_id: str) -> None:
        """Take this message of the user, and all that follows it, out of the conversation."""
        self.require_idle()
        truncate_at(self._log, message_id)

    def set_instructions(self, instructions: Instructions | None = None) -> None:
        """Have the system prompt written again at the next step, with these instructions or the present ones."""
        self.require_idle()
        self.options = replace(self.options, instructions=instructions or self.options.instructions)
        self._log.append(instructions or self._log.history.instructions or Instructions(""))
        self._log.save()

    async def set_permission(self, rule: str, effect: Effect | None) -> list[LastingAnswer]:
        """Store a lasting answer about the rule, or with None remove it. Returns all the lasting answers."""
        return await self._context.access.set_rule(rule, effect)

    def require_idle(self) -> None:
        if self.is_busy:
            raise UsageError("A turn is running in this session. Wait for it to end, or cancel it.")

    # Closing it, which only the manager does

    async def end_turns(self) -> None:
        while self._turns:
            self.cancel()
            await asyncio.wait(self._turns.values())  # Unlike `gather`, this does not pass a cancel on to the turns.

    def require_stored(self) -> None:
        try:
            self._log.save()
        except StoreError as error:
            raise StoreError(f"{error} The session stays open until all of it is stored.") from error

    async def release(self) -> None:
        """Close the log, and end the session's processes."""
        await self._context.resources.aclose()

    def _accept(self, message: UserMessage) -> UserMessage:
        hide = self.secrets.hide
        parts = (replace(it, text=hide(it.text)) if isinstance(it, Text) else it for it in message.content)
        message = UserMessage(tuple(parts))
        if self.is_busy:
            record_waiting(self._log, message)
        return message

    def _schedule(self, turn: Turn, find_command: Callable[[], Command | None]) -> Turn:
        async def run_in_order() -> None:
            async with self._turn_lock:
                command = find_command()  # Commands may have come or gone while the turn waited.
                turn.started, turn.takes_steering = time.monotonic(), command is None
                await run_to_end(self._context, turn, command)
                self.last_used = time.monotonic()
                del self._turns[turn]

        turn.takes_steering = find_command() is None
        self._turns[turn] = asyncio.create_task(run_in_order())
        return turn

    async def _next_turn_boundary(self) -> None:
        """Wait until a turn begins or ends."""
        reached = asyncio.Event()

        def listen(event: Event) -> None:
            if isinstance(event, Prompted | TurnEnded):
                reached.set()

        self._front_ends.listeners.append(listen)
        try:
            await reached.wait()
        finally:
            self._front_ends.listeners.remove(listen)
