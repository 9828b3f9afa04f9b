"""Extension methods that read and change the user's settings, list their models, and check their set-up."""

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
from ...config.load import Layer
from ...config.models import Models
from ...config.places import config_file
from ...config.settings import Settings, redact, redact_text
from ...core.options import existing_folder
from ...doctor import CheckStatus, Checkup
from ...sessions.methods import Params
from ..client import Client
from ..content import Message


class Keyed(Params):
    key: str


class Upsert(Keyed):
    value: JsonValue = Field(repr=False)


class InFolder(Params):
    cwd: str


async def read_all(client: Client, request: Params) -> Message:
    client.backend.models()  # Registers the configured keys as secrets, so that `redact` finds them.
    config = redact(client.backend.settings().model_dump(mode="json"), client.wiring.secrets)
    return {"path": str(config_file()), "config": config}


async def read(client: Client, request: Keyed) -> Message:
    path = parse_key(request.key)
    value: Any = (await read_all(client, request))["config"]
    if path[0] not in value:
        raise UsageError(f'There is no setting "{path[0]}". {suggest(path[0], value)}')
    for name in path:
        value = cast(Layer, value).get(name) if isinstance(value, dict) else None
    return {"value": value}


async def upsert(client: Client, request: Upsert) -> Message:
    if request.value is None:
        raise UsageError("A setting cannot be null. To take one out, use _galley/config/remove.")
    if HIDDEN in json.dumps(request.value):
        raise UsageError(f"The value holds {HIDDEN}, which would replace a secret. Set only the keys that change.")
    return await _edit(client, request.key, request.value)


async def remove(client: Client, request: Keyed) -> Message:
    return await _edit(client, request.key, None)


async def list_models(client: Client, request: Params) -> Message:
    models = client.backend.models()
    usable = [*map(models.describe, models.usable())]
    # The first look at a price loads the price list, which is slow.
    return {"default": models.default(), "models": await asyncio.to_thread(lambda: [*map(_model_facts, usable)])}


async def diagnose(client: Client, request: InFolder) -> Message:
    wiring = client.wiring
    checks: list[Message] = []

    def report(status: CheckStatus, subject: str, text: str) -> None:
        checks.append({"subject": subject, "status": status.lower(), "text": redact_text(text, wiring.secrets)})

    checkup = Checkup(wiring, existing_folder("cwd", request.cwd), report)
    await asyncio.to_thread(checkup.check_settings)  # It may wait for the keyring.
    await asyncio.to_thread(checkup.check_machine)
    return {"version": version("galley-acp"), "ok": not checkup.failed, "checks": checks}


async def _edit(client: Client, key: str, value: object) -> Message:
    def check(layer: Layer) -> None:
        settings = Settings.model_validate(layer)
        models = Models(settings, Secrets(), client.wiring.keys)
        for name in filter(None, [settings.model, *settings.fallback]):
            models.describe(name)  # No session would open if this failed.

    await asyncio.to_thread(edit_config, parse_key(key), value, check)
    return {}


def _model_facts(model: Model) -> Message:
    price = price_of(model)
    return {
        "modelId": model.id,
        "contextWindow": context_window(model),
        "price": price and {"input": price.input, "output": price.output},
    }
