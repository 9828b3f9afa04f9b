"""Logging in and out. A key never crosses the protocol: it is typed in a terminal, and found in the store."""

import asyncio
import os
import sys
from collections.abc import Callable

from acp import schema

from ....providers.errors import AuthError
from ...base.errors import GalleyError, UsageError, suggest
from ...config.credentials import Keys
from ...config.models import Models
from ..dispatch import Dispatcher
from ..lines import Message

# Zed discards the message of an error that asks for a login, so the advice is in these too.
ADVICE = "Run `galley login` in a terminal, or set a key such as ANTHROPIC_API_KEY for the agent, and try again."
STORED_KEY = {"id": "stored-key", "name": "Use a stored API key", "description": ADVICE}
LOGIN = {"id": "login", "name": "Enter an API key", "description": "Choose a provider and paste its key."}


class Auth:
    def __init__(self, models: Callable[[], Models], keys: Keys) -> None:
        self._models = models
        self._keys = keys

    def serve(self, dispatcher: Dispatcher) -> None:
        dispatcher.route("authenticate", schema.AuthenticateRequest, self.authenticate)
        dispatcher.route("logout", schema.LogoutRequest, self.logout)
        dispatcher.route("auth/status", schema.AuthStatusRequest, self.status)

    def greet(self, request: schema.InitializeRequest, reply: Message) -> None:
        reply["agentCapabilities"]["auth"] = {"logout": {}, "status": {}}
        # JetBrains shows its login screen whenever there is a method.
        if not _is_jetbrains(request.client_info) or self._status()["state"] == "unauthenticated":
            reply["authMethods"] = _methods(request.client_capabilities or schema.ClientCapabilities())

    async def authenticate(self, request: schema.AuthenticateRequest) -> Message:
        if request.method_id not in (methods := (LOGIN["id"], STORED_KEY["id"])):
            raise UsageError(f"There is no such way to log in. {suggest(request.method_id, methods)}")
        models = self._models()
        endpoint = models.resolve(None).endpoint
        if endpoint.needs_key and not endpoint.key:
            raise AuthError(f"{endpoint.name} has no API key. {ADVICE}")
        return {}

    async def logout(self, request: schema.LogoutRequest) -> Message:
        await asyncio.to_thread(self._keys.forget)
        return {}

    async def status(self, request: schema.AuthStatusRequest) -> Message:
        return self._status()

    def _status(self) -> Message:
        try:
            models = self._models()
            sources, default = models.key_sources(), models.default()
            endpoint = models.describe(default).endpoint if default else None
        except GalleyError:  # No login mends a mistake in the configuration, and a new session reports it.
            return {"state": "unknown"}
        active = endpoint.name if endpoint else None
        if active in sources:
            state = "authenticated"
        else:
            state = "not_required" if endpoint and not endpoint.needs_key else "unauthenticated"
        accounts = [
            {"label": f"{name} API key", "description": f"From {source}", "active": name == active}
            for name, source in sources.items()
        ]
        return {"state": state, "accounts": accounts}


def _is_jetbrains(client: schema.Implementation | None) -> bool:
    if not client:
        return False
    return client.name.startswith("JetBrains.") or (client.field_meta or {}).get("platform") == "intellij"


def _methods(client: schema.ClientCapabilities) -> list[Message]:
    """The terminal login in the forms that the client knows, and one method that any client can use."""
    forms: Message = {}
    if client.auth and client.auth.terminal:
        forms |= {"type": "terminal", "args": ["--login"]}
    if (client.field_meta or {}).get("terminal-auth"):
        forms["_meta"] = {"terminal-auth": _whole_command()}
    return [LOGIN | forms, STORED_KEY] if forms else [STORED_KEY]


def _whole_command() -> Message:
    """The older form, which is run without the agent's own command and environment."""
    return {
        "label": "Log in to Galley",
        "command": sys.executable,
        "args": ["-P", "-m", "galley.agent.cli.main", "login"],  # -P keeps the project's modules out
        "env": {name: os.environ[name] for name in ("GALLEY_HOME", "GALLEY_MODEL") if name in os.environ},
    }
