"""The slash commands that only a terminal has, because they open a picker or go to another session."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...base.errors import UsageError
from ...base.text import shorten
from ..terminal.rows import BLANK, Row
from . import keys
from .pickers import pick_mode, pick_model

if TYPE_CHECKING:
    from .chat import Chat

# These do more here than the session's commands of the same name. Any other gives way to a command of the user's.
REPLACING = ("help", "model", "mode", "fork")
ALIASES = {"clear": "new", "exit": "quit"}


@dataclass(frozen=True)
class LocalCommand:
    description: str
    run: Callable[[Chat, str], Awaitable[None]]


async def _help(chat: Chat, argument: str) -> None:
    commands = {f"/{name}": text for name, text in chat.described_commands().items()}
    chat.view.add([*_columns(commands), BLANK, *_columns(keys.HELP)])


async def _model(chat: Chat, argument: str) -> None:
    session = chat.session
    if model := argument or await pick_model(chat.screen.dialogs, session.models(), session.choices.model):
        chat.choose_model(model)


async def _mode(chat: Chat, argument: str) -> None:
    if mode := argument.lower() or await pick_mode(chat.screen.dialogs, chat.session.choices.mode):
        chat.session.choose("mode", mode)
        chat.view.say(f"The mode is {mode}.")


async def _login(chat: Chat, argument: str) -> None:
    if model := await chat.first_run.log_in(argument or None):
        chat.choose_model(model)


async def _new(chat: Chat, argument: str) -> None:
    if argument:
        raise UsageError("/new takes no text. Send your prompt after it.")
    if await chat.may_leave_session():
        await chat.begin_anew()


async def _resume(chat: Chat, argument: str) -> None:
    if not await chat.may_leave_session():
        return
    if session_id := chat.manager.stored.full_id(argument) if argument else await chat.pick_session():
        await chat.resume(session_id)


async def _fork(chat: Chat, title: str) -> None:
    if await chat.may_leave_session():
        await chat.fork(title)


async def _quit(chat: Chat, argument: str) -> None:
    chat.screen.leave()


def _columns(described: dict[str, str]) -> list[Row]:
    width = min(max(map(len, described)), 18) + 2
    return [Row(((shorten(text), "dim"),), (f"{name} ".ljust(width), "")) for name, text in described.items()]


COMMANDS = {
    "help": LocalCommand("List the commands and the keys", _help),
    "model": LocalCommand("Pick a model", _model),
    "mode": LocalCommand("Pick a mode", _mode),
    "new": LocalCommand("Begin a new session", _new),
    "resume": LocalCommand("Go on with another session of this folder", _resume),
    "fork": LocalCommand("Go on in a copy of this session", _fork),
    "login": LocalCommand("Sign in to a provider, and pick one of its models", _login),
    "quit": LocalCommand("Leave", _quit),
}
