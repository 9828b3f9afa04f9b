"""Extension methods for the user's settings, their models, and what is wrong with either."""

import asyncio
import json
from importlib.metadata import version
from typing import Any, cast

from pydantic import Field, JsonValue

from ....providers.catalog import context_window, price_of
from ....providers.model import Model
from ....tools.secrets import HIDDEN, Secrets
from ...base.errors import UsageError, suggest
from ...config.edit import edit_config, parse_key
from ...config.load import Layer, load_settings
from ...config.models import Models
from ...config.places import config_file
from ...config.settings import Settings, redact, redact_text
from ...core.options import existing_folder
from ...doctor import CheckStatus, Checkup
from ...sessions.methods import Params
from ..lines import Message
from . import Extensions


class Keyed(Params):
    key: str


class Upsert(Keyed):
    value: JsonValue = Field(repr=False)


class InFolder(Params):
    cwd: str


async def read_all(host: Extensions, request: Params) -> Message:
    wiring = host.wiring
    host.models()  # Makes their keys known, to be hidden.
    settings = wiring.settings or load_settings(wiring.flags)
    return {"path": str(config_file()), "config": redact(settings.model_dump(mode="json"), wiring.secrets)}


async def read(host: Extensions, request: Keyed) -> Message:
    path = parse_key(request.key)
    value: Any = (await read_all(host, request))["config"]
    if path[0] not in value:
        raise UsageError(f'There is no setting "{path[0]}". {suggest(path[0], value)}')
    for name in path:
        value = cast(Layer, value).get(name) if isinstance(value, dict) else None
    return {"value": value}


async def upsert(host: Extensions, request: Upsert) -> Message:
    if request.value is None:
        raise UsageError("A setting cannot be null. To take one out, use _galley/config/remove.")
    if HIDDEN in json.dumps(request.value):
        raise UsageError(f"The value holds {HIDDEN}, which would replace a secret. Set only the keys that change.")
    return await _edit(host, request.key, request.value)


async def remove(host: Extensions, request: Keyed) -> Message:
    return await _edit(host, request.key, None)


async def list_models(host: Extensions, request: Params) -> Message:
    models = host.models()
    return {"default": models.default(), "models": [_facts(models.describe(name)) for name in models.usable()]}


async def diagnose(host: Extensions, request: InFolder) -> Message:
    checks: list[Message] = []

    def report(status: CheckStatus, subject: str, text: str) -> None:
        checks.append({"subject": subject, "status": status.lower(), "text": redact_text(text, host.wiring.secrets)})

    checkup = Checkup(host.wiring, existing_folder("cwd", request.cwd), report)
    checkup.check_settings()
    await asyncio.to_thread(checkup.check_machine)
    return {"version": version("galley-acp"), "ok": not checkup.failed, "checks": checks}


async def _edit(host: Extensions, key: str, value: object) -> Message:
    def check(layer: Layer) -> None:
        settings = Settings.model_validate(layer)
        models = Models(settings, Secrets(), host.wiring.keys)
        for name in filter(None, [settings.model, *settings.fallback]):
            models.describe(name)  # No session would open if this failed.

    await asyncio.to_thread(edit_config, parse_key(key), value, check)
    return {}


def _facts(model: Model) -> Message:
    price = price_of(model)
    return {
        "modelId": model.id,
        "contextWindow": context_window(model),
        "price": price and {"input": price.input, "output": price.output},
    }
