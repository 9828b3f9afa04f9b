import os
import sys
from getpass import getpass
from typing import Annotated

from cyclopts import Parameter

from ...tools.secrets import Secrets
from ..base.errors import UsageError, suggest
from ..config.credentials import Keys
from ..config.load import Layer, load_settings
from ..config.models import Models
from ..config.places import config_file
from .terminal.streams import print_err, print_out

MAX_KEY_LENGTH = 16_384


def login(provider: str | None = None, /, *extra: Annotated[str, Parameter(show=False)], file: bool = False) -> None:
    """Store a provider's API key.

    Args:
        provider: The provider, such as anthropic, openai, or one from your config file.
        file: Keep the key in a file that only you can read, even if there is a system keyring.
    """
    if extra:  # The parser's own error would print the extra argument, which is probably the key.
        raise UsageError("A key is never taken as an argument, because others can see those. Type it or pipe it in.")
    ask_and_store_key(provider, {}, in_file=file)


def ask_and_store_key(provider: str | None, flags: Layer, *, in_file: bool = False) -> None:
    settings, keys = load_settings(flags), Keys()
    models = Models(settings, Secrets(), keys)
    choices = [name for name, found in models.endpoints.items() if found.api_key_env or found.base_url]
    provider = (provider or _ask_for_provider(choices, (settings.model or "").partition("/")[0])).strip()
    if provider not in choices and (provider := provider.lower()) not in choices:
        # The error does not quote the argument, because it may be the key.
        raise UsageError(f"That is not a provider that takes a key. {suggest(provider, choices)}")

    in_keyring = keys.store(provider, _ask_for_key(provider), in_file=in_file)
    print_out(f"The key for {provider} is stored in {'the system keyring' if in_keyring else keys.path}.")
    if (source := models.key_sources()[provider]).startswith("$"):
        print_err(f"While {source} is set, Galley uses it instead of the stored key.")
    if not models.default():
        print_err(f'Now name a model in {config_file()}, as in model = "{provider}/NAME".')


def _ask_for_provider(choices: list[str], configured: str) -> str:
    default = configured if configured in choices else ""
    if os.isatty(0):
        print_err(f"Providers: {', '.join(choices)}")
        print_err(f"Provider [{default}]: " if default else "Provider: ", end="")
        default = _read_line() or default
    if not default:
        raise UsageError("Name the provider, as in: galley login anthropic")
    return default


def _ask_for_key(provider: str) -> str:
    try:
        key = getpass(f"API key for {provider} (not shown): ").strip() if os.isatty(0) else _read_line()
    except (EOFError, UnicodeDecodeError):
        key = ""
    if not key:
        raise UsageError("No key was given, so nothing was stored. Run this again, and type or pipe the key.")
    if len(key) > MAX_KEY_LENGTH or " " in key or not (key.isascii() and key.isprintable()):
        raise UsageError(f"That is not a key. Give only the key: one word of up to {MAX_KEY_LENGTH} ASCII characters.")
    return key


def _read_line() -> str:
    return sys.stdin.buffer.readline(2 * MAX_KEY_LENGTH).decode("utf-8-sig", "replace").strip()
