from ..config.credentials import Keys
from .terminal.streams import print_out


def logout(provider: str | None = None, /) -> None:
    """Delete the keys that `galley login` stored.

    Args:
        provider: Delete only this provider's key.
    """
    keys = Keys()
    if deleted := keys.forget(provider):
        print_out(f"Dropped the key for: {', '.join(deleted)}")
    elif others := keys.stored().providers:
        print_out(f"No key is stored for {provider}, only for: {', '.join(others)}")
    else:
        print_out("No key is stored.")
