"""A session's mode, model and thought level, in each form that some client wants them."""

from itertools import groupby
from typing import get_args

from ....providers.base import ThoughtLevel
from ...permissions.verdict import MODES
from ...sessions.session import Session
from ..lines import Message


def config_options(session: Session) -> list[Message]:
    now = session.choices
    modes = [{"value": mode, "name": mode.capitalize(), "description": text} for mode, text in MODES.items()]
    levels = [{"value": level, "name": level.capitalize()} for level in get_args(ThoughtLevel)]
    by_provider = groupby(sorted(session.models(), key=_provider), _provider)
    models = [
        {"group": provider, "name": provider, "options": [{"value": it, "name": it.partition("/")[2]} for it in ids]}
        for provider, ids in by_provider
    ]
    return [
        _select("mode", "Mode", now.mode, modes),
        *([_select("model", "Model", now.model, models)] if now.model else []),
        _select("thought_level", "Thinking", now.thought_level, levels),
    ]


def all_forms(session: Session) -> Message:
    """For the reply that opens a session. `models` has left the protocol, but older JetBrains IDEs need it."""
    now = session.choices
    modes = [{"id": mode, "name": mode.capitalize(), "description": text} for mode, text in MODES.items()]
    forms: Message = {
        "configOptions": config_options(session),
        "modes": {"currentModeId": now.mode, "availableModes": modes},
    }
    if now.model:
        models = [{"modelId": model, "name": model} for model in session.models()]
        forms["models"] = {"currentModelId": now.model, "availableModels": models}
    return forms


def _select(option: str, name: str, current: str, choices: list[Message]) -> Message:
    return {
        "id": option,
        "name": name,
        "category": option,
        "type": "select",
        "currentValue": current,
        "options": choices,
    }


def _provider(model: str) -> str:
    return model.partition("/")[0]
