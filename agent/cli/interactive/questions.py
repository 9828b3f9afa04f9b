"""Puts the session's questions to the user: permission requests, the model's questions, and forms."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from ....providers.messages import UserMessage
from ....tools.base import JsonObject
from ....tools.text import pluralize
from ...base.text import shorten
from ...config.sign_in.browser import open_browser
from ...core.user import Decision, FormReply, PermissionRequest, Question
from ...sessions.session import Session
from ..terminal.answers import WIDER_WORDS, read_answer
from ..terminal.markdown import markdown_blocks
from ..terminal.rows import INDENT, rows_of
from .dialogs import Choice, Dialog, Dialogs, Reply
from .view import SessionView

BROWSER_SECONDS = 2
YES_OR_NO = (Choice("yes", "Yes", key="y"), Choice("no", "No", key="n"))
REASON = Dialog(
    "Rejected. What should the model do instead?", placeholder="Press Enter to say nothing", takes_words=True
)


@dataclass(frozen=True)
class TerminalUser:
    session: Session
    view: SessionView
    dialogs: Dialogs
    send: Callable[[str], None]  # It takes text as if it had been sent from the prompt.

    async def approve(self, request: PermissionRequest) -> Decision:
        self.view.transcript.ask(request, shorten(request.card.face.title))
        try:
            decision, words = await self._decide(request)
        finally:
            self.view.transcript.answered(request)
        if decision in WIDER_WORDS.values():
            self.view.say(f"{request.options[decision]}. /permissions lists such answers, and revokes them.")
        if words and (message := self.session.steer(UserMessage.of(words))):
            self.view.waiting.append(message)
        elif words:  # A slash command has asked, and no model is there to be told.
            self.view.say(f"Not sent: {words}")
        return decision

    async def answer(self, question: Question) -> FormReply | None:
        address = rows_of(question.url, "underline", INDENT, wraps=False) if question.url else []
        self.view.add([*markdown_blocks(question.text), *address])
        if question.url:
            return await self._offer_page(question.url)
        answers: JsonObject = {}
        for position, (name, schema) in enumerate(question.fields.items()):
            field = _Field(name, schema, name in question.required, takes_any_words=question.is_from_model)
            if (answer := await self._ask_until_it_fits(field, at_once=position > 0)) is None:
                return "declined"
            answers |= answer
        if not question.fields and not await self._is_agreed("Go on?"):
            return "declined"
        self.view.add(rows_of(", ".join(map(str, answers.values())), "bold", ("❯ ", "bold cyan")) if answers else [])
        return answers

    async def _ask_until_it_fits(self, field: "_Field", at_once: bool) -> JsonObject | None:
        """None if the user presses Escape."""
        dialog = field.dialog(is_asked_again=False)
        while (reply := await self.dialogs.ask(dialog, at_once)) is not None:
            with suppress(ValueError):
                return field.read(reply)
            dialog, at_once = field.dialog(is_asked_again=True), True
        return None

    async def _decide(self, request: PermissionRequest) -> tuple[Decision, str]:
        labels = request.options
        choices = [Choice("allow", labels.pop("allow"), key="y"), Choice("reject", labels.pop("reject"), key="n")]
        choices += [Choice(it, label, key=str(number)) for number, (it, label) in enumerate(labels.items(), 1)]
        face = request.card.face
        title = f"{'Run' if face.kind == 'execute' else 'Allow'}: {shorten(face.title)}"
        if more := face.title.strip().count("\n"):
            title += f" … and {pluralize(more, 'line')} more, as shown above"
        dialog = Dialog(
            title, choices, f"Press y or n{', or a number and Enter' * (len(choices) > 2)}", takes_words=True
        )
        while isinstance(reply := await self.dialogs.ask(dialog), str) and reply.startswith(("/", "!")):
            self.send(reply)  # It is a command, and no answer.
        match reply:
            case Choice("reject"):
                reason = await self.dialogs.ask(REASON, at_once=True)
                return "reject", reason if isinstance(reason, str) else ""
            case Choice(value):
                return cast(Decision, value), ""
            case str(typed):
                return read_answer(typed, request) or ("reject", typed)
            case None:
                return "cancelled", ""

    async def _offer_page(self, url: str) -> FormReply:
        if not await self._is_agreed("Open this page in your browser?"):
            return "declined"
        with suppress(TimeoutError):  # Some browsers answer only when they exit.
            if not await asyncio.wait_for(open_browser(url, self.session.secrets), BROWSER_SECONDS):
                self.view.say("No browser opens on this computer. Open the address above by hand.")
        return {}

    async def _is_agreed(self, question: str) -> bool:
        return await self.dialogs.ask(Dialog(question, YES_OR_NO)) == YES_OR_NO[0]


@dataclass(frozen=True)
class _Field:
    """One field of a form. Its schema is that of a string, a number, a boolean, a choice, or a list of choices."""

    name: str
    schema: JsonObject
    is_required: bool
    takes_any_words: bool

    def dialog(self, is_asked_again: bool) -> Dialog:
        kind, default = self.schema.get("type"), self.schema.get("default")
        options = self._options()
        is_numbered = not any(map(str.isdigit, options.values()))  # Otherwise a digit could mean two choices.
        choices = [
            Choice(value, label, key=str(number) if is_numbered and number < 10 else "")
            for number, (value, label) in enumerate(options.items(), 1)
        ]
        if kind == "boolean":
            choices = list(YES_OR_NO)
        if kind == "array":
            choices, hint = [], f"Any of {', '.join(options)}, with commas between them"
        else:
            hint = {"number": "A number", "integer": "A whole number"}.get(str(kind), "")
        if default is not None or not self.is_required:
            skip = "Leave it out" if default is None else f"Keep the default, {default}"
            choices += [Choice("", skip)] if choices else []
            hint = hint if choices else f"{hint}{'. ' * bool(hint)}Enter alone: {skip.lower()}"
        if self.takes_any_words:
            hint = f"{'Choose, or type' if choices else 'Type'} your answer. Escape gives none"
        about = [str(self.schema.get("title") or self.name), str(self.schema.get("description") or "")]
        title = "That does not fit the field " * is_asked_again + ": ".join(filter(None, about))
        return Dialog(title, choices, hint, takes_words=self.takes_any_words or not choices)

    def read(self, reply: Reply) -> JsonObject:
        """Raises a ValueError if the reply does not fit the field."""
        if text := reply.value if isinstance(reply, Choice) else reply:
            return {self.name: self._value(text)}
        if self.schema.get("default") is not None:
            return {self.name: self.schema["default"]}
        if self.is_required:
            raise ValueError
        return {}

    def _value(self, text: str) -> object:
        match self.schema.get("type"):
            case "boolean":
                return text == "yes"
            case "integer":
                return int(text)
            case "number" if math.isfinite(number := float(text)):
                return int(number) if number.is_integer() else number
            case "array" if set(chosen := [it.strip() for it in text.split(",")]) <= self._options().keys():
                return chosen
            case "number" | "array":
                raise ValueError
            case _:
                return text

    def _options(self) -> dict[str, str]:
        """The label of each value that can be chosen."""
        schema: Any = self.schema.get("items") or self.schema
        titled: list[Any] = schema.get("oneOf") or schema.get("anyOf") or []
        return {str(it): str(it) for it in schema.get("enum", ())} | {
            str(it["const"]): str(it.get("title", it["const"])) for it in titled
        }
