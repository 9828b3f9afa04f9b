"""What `galley login` and `galley logout` share with the methods that store and delete keys."""

from ...providers.catalog.presets import PRESETS
from ..base.errors import UsageError, suggest
from .credentials import Keys
from .endpoints import variable
from .models import Models
from .places import config_file
from .settings import Settings

MAX_KEY_LENGTH = 16_384


def providers_with_login(models: Models) -> list[str]:
    return [name for name, found in models.endpoints.items() if found.api_key_env or found.base_url]


def find_provider(given: str, models: Models) -> str:
    """The provider of this name, in any letter case."""
    provider, choices = given.strip(), providers_with_login(models)
    if provider not in choices and (provider := provider.lower()) not in choices:
        # The error does not quote the argument, because it may be the key.
        raise UsageError(f"That is not a provider that takes a key or a sign-in. {suggest(provider, choices)}")
    return provider


def stored_name(given: str, keys: Keys) -> str:
    """The name under which a login to this provider is stored, since a login takes it in any letter case."""
    return given if given in keys.stored().providers else given.lower()


def checked_key(key: str) -> str:
    if not 0 < len(key) <= MAX_KEY_LENGTH or " " in key or not (key.isascii() and key.isprintable()):
        raise UsageError(f"That is not a key. Give only the key: one word of up to {MAX_KEY_LENGTH} ASCII characters.")
    return key


def gateway_warning(provider: str, settings: Settings) -> str | None:
    preset, given = PRESETS.get(provider), settings.providers.get(provider)
    if preset and variable(preset.url_variable) and not (given and given.base_url):
        return (
            f"A stored key is sent to {preset.base_url}, and not to the address in ${preset.url_variable}. "
            f"For a gateway's key, first set base_url under [providers.{provider}] in {config_file()}."
        )
    return None


def end_sign_in(provider: str | None, keys: Keys) -> bool:
    """Revoke and delete the tokens of this provider, or with None of any. Returns whether there were some."""
    if provider not in (None, "chatgpt") or not keys.sign_in("chatgpt").has_tokens:
        return False
    from .sign_in import chatgpt  # Authlib is slow to load.

    chatgpt.sign_out(keys)
    return True
