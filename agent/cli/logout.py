"""galley logout"""

from ..config.credentials import Keys
from .terminal.streams import answer


def logout(provider: str | None = None, /) -> None:
    """Drop the keys that `galley login` stored. Those in the environment stay in use.

    Args:
        provider: Drop only this provider's key.
    """
    keys = Keys()
    if dropped := keys.forget(provider):
        answer(f"Dropped the key for: {', '.join(dropped)}")
    elif others := keys.stored().providers:
        answer(f"No key is stored for {provider}, only for: {', '.join(others)}")
    else:
        answer("No key is stored.")
