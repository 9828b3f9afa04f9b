"""A session's way to its model, and the choices that the user makes about the session."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import get_args

from ...providers import catalog
from ...providers.base import ModelRequest, Progress, ReasoningDelta, Remark, TextDelta, ThoughtLevel
from ...providers.dialects.search import SearchReply
from ...providers.errors import BusyError, PassingError
from ...providers.limits import reply_limits
from ...providers.messages import AssistantMessage, Media, Message, Text, Usage
from ...providers.model import Model
from ...providers.pool import ProviderPool
from ..base.errors import UsageError, suggest
from ..base.events import CurrentChoices, Listener, Notice
from ..base.outcome import Spend
from ..config.models import Models
from ..log.entries import Choice, SideCall
from ..log.log import Log
from ..permissions.verdict import MODES
from .billing import cost_of, usage_of_broken_try
from .parts import Hook, Parts
from .retry import retrying
from .silence import reporting_silence
from .window import ContextWindow, tool_definitions

OPTIONS = ("mode", "model", "thought_level")

ModelOutput = TextDelta | ReasoningDelta | AssistantMessage


class Transcripts(Hook, ABC):
    """The hook of a feature that gives a model the words of audio that it cannot take."""

    @abstractmethod
    def covers(self, media: Media) -> bool:
        """Whether the words of this attachment are known, or will be asked for."""

    @abstractmethod
    def put_in(self, messages: Sequence[Message], model: Model) -> Sequence[Message]:
        """The messages, with the known words in place of each recording that the model does not take."""


class ModelAccess:
    def __init__(self, models: Models, pool: ProviderPool, log: Log, emit: Listener, parts: Parts) -> None:
        self.models = models
        self.window = ContextWindow(log, parts, pool, lambda: self.current)
        self._pool, self._log, self._emit, self._parts = pool, log, emit, parts
        self._resolved: tuple[str | None, Model] | None = None

    def for_log(self, log: Log, parts: Parts) -> ModelAccess:
        """Access to the same providers, for another conversation. Its waits are shown in this one."""
        return ModelAccess(self.models, self._pool, log, self._emit, parts)

    @property
    def current(self) -> Model:
        """The chosen model, with the key that it had at the last `refresh`."""
        if self._resolved and self._resolved[0] == self._log.history.model:
            return self._resolved[1]
        return self.refresh()

    def refresh(self) -> Model:
        """Look up the model and its key again, so that a login or a disabled provider counts at once."""
        chosen = self._log.history.model
        self._resolved = chosen, self.models.resolve(chosen)
        return self._resolved[1]

    def warm(self, model_id: str | None) -> None:
        """Open the model's provider in the background. Raises if the model cannot be used."""
        self._pool.warm(self.models.resolve(model_id))

    def warn_of_media(self, parts: Iterable[Text | Media]) -> None:
        """Tell the user which kinds of attachment the model will not be sent."""
        model, transcripts = self.current, self._parts.find(Transcripts)
        media = (part for part in parts if isinstance(part, Media) and not (transcripts and transcripts.covers(part)))
        if left_out := sorted({it.media_type for it in media if not catalog.accepts_media(model, it.media_type)}):
            advice = "If it does, set images or audio to true for it in the config file."
            if any(kind.lower().startswith("audio/") for kind in left_out):
                advice += " To give it the words of a recording, set model under [dictation] there."
            self._emit(Notice(f"{model.id} is not known to take {', '.join(left_out)}, so it gets a note. {advice}"))

    def with_transcripts(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """The messages for a request to the current model. The log keeps the audio, for a model that takes it."""
        transcripts = self._parts.find(Transcripts)
        return tuple(transcripts.put_in(messages, self.current) if transcripts else messages)

    def next_request(self) -> ModelRequest:
        history, tools = self._log.history, tool_definitions(self._parts.shown_tools)
        model, system, messages = self.refresh(), history.system or "", self.with_transcripts(history.messages)
        return ModelRequest(model, system, messages, tools, self._log.header.id, history.thought_level)

    async def side_request(self, messages: Sequence[Message]) -> ModelRequest:
        """A request that starts as the session's own do, so that the vendor reads that part from its cache."""
        tools = tool_definitions(self._parts.shown_of(await self._parts.offered_tools()))
        return replace(self.next_request(), messages=self.with_transcripts(messages), tools=tools, side_call=True)

    async def send(
        self, request: ModelRequest, spend: Spend | None, on_output: Callable[[ModelOutput], None] | None = None
    ) -> AssistantMessage:
        """Send the request once, with no retry. `on_output` is given each piece of the reply, and then all of it.

        The caller counts the cost of a whole reply. That of a try that breaks off is counted here.
        """
        provider = await self._pool.provider(request.model)
        reply, characters, remarks = None, 0, 0

        def progress() -> object:
            return characters, remarks, [len(call.pieces) for call in request.partial_calls]

        try:
            with reporting_silence(request.model.id, progress, self.tell):
                async with reply_limits(request.model.endpoint) as check, aclosing(provider.stream(request)) as events:
                    async for event in events:
                        check(event)
                        if isinstance(event, Remark):
                            remarks += 1
                            self.tell(event.text)
                            continue
                        if isinstance(event, AssistantMessage):
                            reply = event
                        else:
                            characters += len(event.text)
                        if on_output:
                            on_output(event)
        except BusyError:  # A server may open the stream, and count the input, before it turns the request down.
            request.progress.accepted = False
            raise
        finally:
            if not reply and (usage := usage_of_broken_try(request, characters)):
                self._count(usage, cost_of(request.model, usage), spend)
        if not reply:
            raise PassingError(f"{request.model.id} ended its stream without a reply.")
        return reply

    async def side_call(self, request: ModelRequest, spend: Spend | None) -> AssistantMessage:
        """A request that stays out of the conversation. Its cost is added to the session's, and to `spend`."""

        async def try_once() -> AssistantMessage:
            return await self.send(replace(request, partial_calls=[], progress=Progress()), spend)

        reply: AssistantMessage = await retrying(self.tell)(try_once)
        searches = reply.searches if isinstance(reply, SearchReply) else 0
        self._count(reply.usage, cost_of(request.model, reply.usage, searches), spend)
        return reply

    def tell(self, text: str) -> None:
        self._emit(Notice(text))

    def _count(self, usage: Usage | None, cost: float | None, spend: Spend | None) -> None:
        self._log.append(SideCall(usage, cost))
        if spend:
            spend.add(usage, cost)


@dataclass(frozen=True)
class Choices:
    """The session's mode, model and thought level. A change takes effect at the next step."""

    _log: Log
    _emit: Listener
    _model: ModelAccess

    @property
    def current(self) -> CurrentChoices:
        history = self._log.history
        return CurrentChoices(history.mode, history.model or self._model.models.default(), history.thought_level)

    def usable_models(self) -> list[str]:
        return self._model.models.usable()

    def choose(self, option: str, value: str) -> None:
        levels: tuple[ThoughtLevel, ...] = get_args(ThoughtLevel)
        if option == "mode" and value in MODES:
            self._log.append(Choice(mode=value))
        elif option == "thought_level" and value in levels:
            self._log.append(Choice(thought_level=value))
        elif option == "model" and value.partition("/")[2]:
            self._model.warm(value)
            self._log.append(Choice(model=value))
        elif option in OPTIONS:
            known = {"mode": MODES, "model": self.usable_models() or ["provider/model"], "thought_level": levels}
            raise UsageError(f'There is no {option} "{value[:100]}". {suggest(value, known[option])}')
        else:
            raise UsageError(f'There is no option "{option[:100]}". {suggest(option, OPTIONS)}')
        self._emit(self.current)
