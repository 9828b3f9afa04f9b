import asyncio
import sys
from getpass import getpass
from typing import Annotated

from cyclopts import Parameter

from ...providers.errors import ModelError
from ..base.errors import GalleyError, UsageError
from ..config.credentials import Keys
from ..config.load import Layer, load_settings
from ..config.logins import MAX_KEY_LENGTH, checked_key, find_provider, gateway_warning, providers_with_login
from ..config.model_lists import refresh_catalog
from ..config.models import Models
from ..config.places import config_file
from ..config.sign_in import PLAN_NOTICE
from ..diagnostics import keep_out_of_log, logger
from .terminal.console import is_terminal
from .terminal.streams import print_err, print_out


def login(
    provider: str | None = None,
    /,
    *extra: Annotated[str, Parameter(show=False)],
    file: bool = False,
    account: str | None = None,
) -> None:
    """Store a provider's API key, or sign in with a browser.

    Args:
        provider: The provider, such as anthropic, chatgpt, openrouter, or one from your config file.
        file: Keep the key or the tokens in a file that only you can read, even if there is a system keyring.
        account: Your own name for a ChatGPT account or workspace, if you have several. By default, the last one used.
    """
    if extra:  # The parser's own error would print the extra argument, which is probably the key.
        raise UsageError("A key is never taken as an argument, because others can see those. Type it or pipe it in.")
    log_in(provider, {}, in_file=file, account=account)


def log_in(provider: str | None, flags: Layer, *, in_file: bool = False, account: str | None = None) -> None:
    settings, keys = load_settings(flags), Keys()
    keep_out_of_log(keys.secrets)
    models = Models(settings, keys.secrets, keys)
    provider = _choose_provider(provider, models, (settings.model or "").partition("/")[0])
    try:
        if models.takes_sign_in(provider):
            _sign_in_to_chatgpt(keys, account, in_file)
        elif account:
            raise UsageError("Only `galley login chatgpt` takes --account.")
        else:
            # This comes before the question for the key, so that the user can keep a gateway's key from the vendor.
            if warning := gateway_warning(provider, settings):
                print_err(warning)
            _store_key(provider, models, keys, in_file)
    except ModelError as error:
        raise GalleyError(str(error)) from None
    except KeyboardInterrupt:
        print_err("The login was cancelled.")
        raise
    _refresh_lists(models, provider)
    advice = f'name a model in {config_file()}, as in model = "{provider}/NAME".'
    if not (default := models.default()):
        print_err(f"Now {advice}")
    elif not default.startswith(f"{provider}/"):
        print_err(f"The default model is still {default}. To use {provider}, give --model, or {advice}")


def _store_key(provider: str, models: Models, keys: Keys, in_file: bool) -> None:
    if key := _ask_for_key(provider, offers_browser=provider == "openrouter" and is_terminal(0)):
        in_keyring = keys.store(provider, key, in_file=in_file)
    else:
        from ..config.sign_in import openrouter
        from .terminal.sign_in import TerminalUser

        in_keyring = asyncio.run(openrouter.sign_in(keys, TerminalUser(keys.secrets), in_file=in_file))
    print_out(f"The key for {provider} is stored in {_place(keys, in_keyring)}.")
    if (source := models.key_sources()[provider]).startswith("$"):
        print_err(f"While {source} is set, Galley uses it instead of the stored key.")


def _sign_in_to_chatgpt(keys: Keys, account: str | None, in_file: bool) -> None:
    from ..config.sign_in import chatgpt
    from .terminal.sign_in import TerminalUser

    print_err("Continue with ChatGPT. Galley will store your email address and the tokens on this computer.")
    in_keyring = asyncio.run(chatgpt.sign_in(keys, TerminalUser(keys.secrets), name=account, in_file=in_file))
    print_out(f"You are signed in as {keys.sign_in('chatgpt').label}. The tokens are in {_place(keys, in_keyring)}.")
    print_err(PLAN_NOTICE)


def _refresh_lists(models: Models, provider: str) -> None:
    """The login has succeeded, and nothing that happens here changes that."""
    try:
        if report := asyncio.run(refresh_catalog(models, provider)):
            print_err(report)
    except KeyboardInterrupt:
        print_err("The model lists were not refreshed. To do that later, run `galley models --refresh`.")
    except Exception:
        logger.exception("Could not refresh the model lists")


def _place(keys: Keys, in_keyring: bool) -> str:
    return "the system keyring" if in_keyring else str(keys.path)


def _choose_provider(given: str | None, models: Models, configured: str) -> str:
    return find_provider(given or _ask_for_provider(providers_with_login(models), configured), models)


def _ask_for_provider(choices: list[str], configured: str) -> str:
    default = configured if configured in choices else ""
    if is_terminal(0):
        print_err(f"Providers: {', '.join(choices)}")
        print_err(f"Provider [{default}]: " if default else "Provider: ", end="")
        default = _read_line() or default
    if not default:
        raise UsageError("Name the provider, as in: galley login anthropic")
    return default


def _ask_for_key(provider: str, *, offers_browser: bool) -> str | None:
    """Returns None if the user chooses the browser."""
    question = f"API key for {provider}{', or Enter to sign in with a browser' if offers_browser else ''} (not shown): "
    try:
        key = getpass(question).strip() if is_terminal(0) else _read_line()
        if offers_browser and not key:
            return None
    except (EOFError, UnicodeDecodeError):
        key = ""
    if not key:
        raise UsageError("No key was given, so nothing was stored. Run this again, and type or pipe the key.")
    return checked_key(key)


def _read_line() -> str:
    return sys.stdin.buffer.readline(2 * MAX_KEY_LENGTH).decode("utf-8-sig", "replace").strip()
