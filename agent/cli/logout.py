from ..config.credentials import Keys
from ..config.logins import end_sign_in, stored_name
from ..diagnostics import keep_out_of_log
from .terminal.streams import print_out


def logout(provider: str | None = None, /) -> None:
    """Delete the keys that `galley login` stored, and end every sign-in, also those to MCP servers.

    Args:
        provider: Delete only this provider's key, or end only its sign-in.
    """
    keys = Keys()
    keep_out_of_log(keys.secrets)
    provider = provider and stored_name(provider, keys)
    if signs_out := end_sign_in(provider, keys):
        print_out("Signed out of chatgpt.")
    if not provider and keys.stored().mcp_servers:
        from .mcp import sign_out

        for url in keys.stored().mcp_servers:
            signs_out |= sign_out(keys, url)
    if deleted := keys.forget(provider):
        print_out(f"Dropped the key for: {', '.join(deleted)}")
    elif not signs_out:
        others = ", ".join([*keys.stored().providers, *keys.signed_in()])
        print_out(f"No key is stored for {provider}, only for: {others}" if others else "No key is stored.")
