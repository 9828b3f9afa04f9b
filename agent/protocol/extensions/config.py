"""Extension methods that read and change the user's settings, list their models, and check their set-up."""

import asyncio
from importlib.metadata import version
from typing import Any, Literal, cast

from pydantic import Field, JsonValue

from ....providers.catalog import context_window, price_of
from ....providers.model import Model
from ....tools.paths import MAX_PATH_CHARACTERS
from ...base.errors import UsageError, suggest
from ...config.edit import MAX_KEY, change_setting, parse_key
from ...config.load import Layer
from ...config.places import config_file
from ...config.settings import redact, redact_text
from ...core.options import existing_folder
from ...doctor import CheckStatus, Checkup
from ...sessions.methods import Host, Params, Reply
from ..client import Client


class Keyed(Params):
    key: str = Field(max_length=MAX_KEY)


class Upsert(Keyed):
    value: JsonValue = Field(repr=False)


class InFolder(Params):
    cwd: str = Field(max_length=MAX_PATH_CHARACTERS)


class AllSettings(Reply):
    path: str
    config: dict[str, JsonValue]


class Setting(Reply):
    value: JsonValue


class BasePrice(Reply):
    input: float
    output: float


class UsableModel(Reply):
    model_id: str
    context_window: int | None
    price: BasePrice | None


class UsableModels(Reply):
    default: str | None
    models: list[UsableModel]


class Finding(Reply):
    subject: str
    status: Literal["ok", "warning", "failed"]
    text: str


class Diagnosis(Reply):
    version: str
    ok: bool
    checks: list[Finding]


async def read_all(host: Host, request: Params) -> AllSettings:
    """Returns the settings that apply outside any project, with their defaults."""
    host.backend.models()  # Registers the configured keys as secrets, so that `redact` finds them.
    config = redact(host.backend.settings().model_dump(mode="json"), host.backend.secrets)
    return AllSettings(path=str(config_file()), config=config)


async def read(host: Host, request: Keyed) -> Setting:
    """Returns one setting, or null if it is not set."""
    path = parse_key(request.key)
    value: Any = (await read_all(host, request)).config
    if path[0] not in value:
        raise UsageError(f'There is no setting "{path[0]}". {suggest(path[0], value)}')
    for name in path:
        value = cast(Layer, value).get(name) if isinstance(value, dict) else None
    return Setting(value=value)


async def upsert(host: Host, request: Upsert) -> Reply:
    """Sets a setting. If `value` is an object, it replaces the whole table."""
    if request.value is None:
        raise UsageError("A setting cannot be null. To take one out, use _galley/config/remove.")
    await asyncio.to_thread(change_setting, parse_key(request.key), request.value, host.backend.keys)
    return Reply()


async def remove(host: Host, request: Keyed) -> Reply:
    """Removes a setting."""
    await asyncio.to_thread(change_setting, parse_key(request.key), None, host.backend.keys)
    return Reply()


async def list_models(host: Host, request: Params) -> UsableModels:
    """Lists the same models as `galley models`. Prices are in USD per million tokens."""
    models = host.backend.models()
    usable = [*map(models.describe, models.usable())]
    # The first look at a price loads the price list, which is slow.
    return UsableModels(default=models.default(), models=await asyncio.to_thread(lambda: [*map(_facts, usable)]))


async def diagnose(client: Client, request: InFolder) -> Diagnosis:
    """Runs those checks of `galley doctor` that contact no server."""
    wiring = client.wiring
    checks: list[Finding] = []

    def report(status: CheckStatus, subject: str, text: str) -> None:
        shown = status if status in ("ok", "warning") else "failed"
        checks.append(Finding(subject=subject, status=shown, text=redact_text(text, wiring.secrets)))

    checkup = Checkup(wiring, existing_folder("cwd", request.cwd), report)
    await asyncio.to_thread(checkup.check_settings)  # It may wait for the keyring.
    await asyncio.to_thread(checkup.check_machine)
    return Diagnosis(version=version("galley-acp"), ok=not checkup.failed, checks=checks)


def _facts(model: Model) -> UsableModel:
    price = price_of(model)
    base = price and BasePrice(input=price.input, output=price.output)
    return UsableModel(model_id=model.id, context_window=context_window(model), price=base)
