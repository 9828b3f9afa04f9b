"""The extension method that tells a client which features work in this install."""

import asyncio
from pkgutil import resolve_name

from ...sessions.methods import Params, Reply
from ..client import Client
from ..content import EXTENSION_PREFIX


class Working(Reply):
    name: str
    methods: list[str]


class Unavailable(Working):
    reason: str


class Capabilities(Reply):
    features: list[Working]
    unavailable: list[Unavailable]


async def list_capabilities(client: Client, request: Params) -> Capabilities:
    """Lists the features that have methods. One that lacks an extra or a setting is under `unavailable`, with a
    `reason` that says what to do. It contacts no server."""
    return await asyncio.to_thread(_capabilities, client)


def _capabilities(client: Client) -> Capabilities:
    settings, found = client.backend.settings(), Capabilities(features=[], unavailable=[])
    for feature in client.wiring.features:
        methods = [*(EXTENSION_PREFIX + name for name in feature.methods), *feature.unprefixed_methods]
        if reason := feature.unavailable and resolve_name(feature.unavailable)(settings):
            found.unavailable.append(Unavailable(name=feature.name, methods=methods, reason=reason))
        elif methods:
            found.features.append(Working(name=feature.name, methods=methods))
    return found
