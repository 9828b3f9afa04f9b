"""Logging in and out.

A login sends no key or token over ACP. The user types a key into `galley login`, or signs in with a browser.
"""

import asyncio
from importlib import import_module

from acp import schema

from ....providers.errors import AuthError
from ...base.errors import GalleyError, UsageError, suggest
from ...config.sign_in import PLAN_NOTICE
from ...diagnostics import logger
from .. import Message
from ..client import Client

# Zed discards the message of an error that asks for a login, so a login method's description has this advice too.
ADVICE = "Run `galley login` in a terminal, or set a key such as ANTHROPIC_API_KEY for the agent, and try again."
REMOTE_ADVICE = "Run `galley login` on the machine where `galley serve` runs, and try again."
LOGIN_METHODS = {
    "login": {"name": "Enter an API key", "description": "Choose a provider and paste its key."},
    "stored-key": {"name": "Use a stored API key", "description": ADVICE},
}
BROWSER_METHODS = {  # Each id is the name of a provider, and of its module in `config/sign_in`.
    "chatgpt": {"name": "Continue with ChatGPT", "description": f"Sign in with a browser. {PLAN_NOTICE}"},
    "openrouter": {"name": "Sign in with OpenRouter", "description": "Create an OpenRouter key in a browser."},
}
TERMINAL_LOGIN = {"type": "terminal", "args": ["--login"]}


def login_methods(client: Client, info: schema.Implementation | None, terminal: Message) -> dict[str, Message]:
    """The login methods to advertise, by id. `terminal` tells the client how to run the login, if it can run one."""
    # JetBrains IDEs show their login screen whenever there is a method, even if no login is needed.
    name, meta = (info.name, info.field_meta or {}) if info else ("", {})
    is_jetbrains = name.startswith("JetBrains.") or meta.get("platform") == "intellij"
    if is_jetbrains and _status(client)["state"] != "unauthenticated":
        return {}
    if client.is_remote:  # Its terminal would store the key on the wrong machine.
        return {"stored-key": LOGIN_METHODS["stored-key"] | {"description": REMOTE_ADVICE}}
    in_terminal = {"login": LOGIN_METHODS["login"] | terminal} if terminal else {}
    in_browser = BROWSER_METHODS if client.wiring.may_open_browser else {}
    return {**in_terminal, "stored-key": LOGIN_METHODS["stored-key"], **in_browser}


async def log_in(client: Client, request: schema.AuthenticateRequest) -> Message:
    """A method that opens no browser only checks that the default model now has its key or its sign-in."""
    if request.method_id in BROWSER_METHODS:
        await _sign_in(client, request.method_id)
        return {}
    if request.method_id not in LOGIN_METHODS:
        raise UsageError(
            f"There is no such way to log in. {suggest(request.method_id, LOGIN_METHODS | BROWSER_METHODS)}"
        )
    models = client.backend.models()
    endpoint = (await asyncio.to_thread(models.resolve, None)).endpoint  # The keyring may take seconds.
    if endpoint.needs_key and not endpoint.key:
        raise AuthError(f"{endpoint.name} has no API key. {REMOTE_ADVICE if client.is_remote else ADVICE}")
    if endpoint.tokens:
        await endpoint.tokens.token()
    return {}


async def _sign_in(client: Client, provider: str) -> None:
    if not client.wiring.may_open_browser:
        raise UsageError(f"A server opens no browser for a client. Run `galley login {provider}` on the server.")
    client.manager.cancel_at_close()
    models = client.backend.models()  # This registers the keys, so that the browser's environment has none.
    if provider == "chatgpt" and not models.takes_sign_in(provider):
        raise UsageError("The name chatgpt is taken by a provider of your own. Give that one another name.")
    flow = await asyncio.to_thread(import_module, f"galley.agent.config.sign_in.{provider}")  # Authlib is slow to load.
    from ...config.model_lists import refresh_catalog
    from ...config.sign_in.browser import BrowserUser

    await flow.sign_in(client.wiring.keys, BrowserUser(client.wiring.secrets, provider))
    try:
        logger.debug("%s", await refresh_catalog(models, provider))
    except Exception:  # The login has succeeded, and models work without the lists.
        logger.exception("Could not refresh the model lists")


async def log_out(client: Client, request: schema.LogoutRequest) -> Message:
    def forget_all() -> None:
        if keys.sign_in("chatgpt").has_tokens:
            from ...config.sign_in import chatgpt

            chatgpt.sign_out(keys)
        for url, server in keys.stored().mcp_servers.items():
            if server.has_tokens:
                from ...config.sign_in import mcp

                mcp.sign_out(keys, url)
        keys.forget()

    keys = client.wiring.keys
    await asyncio.to_thread(forget_all)
    return {}


async def status(client: Client, request: schema.AuthStatusRequest) -> Message:
    return _status(client)


def _status(client: Client) -> Message:
    try:
        models = client.backend.models()
        sources, default = models.key_sources(), models.default()
        endpoint = models.describe(default).endpoint if default else None
        plan = f"ChatGPT plan of {client.wiring.keys.sign_in('chatgpt').label}"
    except GalleyError:  # The configuration is wrong. A login would not fix that, and `session/new` reports it.
        return {"state": "unknown"}
    active = endpoint.name if endpoint else None
    if active in sources:
        state = "authenticated"
    elif not endpoint or endpoint.needs_key or models.takes_sign_in(endpoint.name):
        state = "unauthenticated"
    else:
        state = "not_required"
    labels = {name: plan if models.takes_sign_in(name) else f"{name} API key" for name in sources}
    accounts = [
        {"label": labels[name], "description": f"From {source}", "active": name == active}
        for name, source in sources.items()
    ]
    return {"state": state, "accounts": accounts}
