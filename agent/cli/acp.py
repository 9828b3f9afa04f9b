from typing import Annotated

from cyclopts import Parameter

from ..base.errors import UsageError
from .editor import relay_editor, serve_editor
from .flags import NO_FLAGS, SessionFlags

ServerUrl = Annotated[str | None, Parameter(metavar="URL")]


def acp(*, flags: SessionFlags = NO_FLAGS, connect: ServerUrl = None, login: bool = False) -> None:
    """Serve one editor until it disconnects.

    Args:
        connect: Relay the editor to the `galley serve` at this URL. The token is in the URL, or in GALLEY_TOKEN.
        login: Only do what `galley login` does, and exit. Editors add this flag to log in.
    """
    if login:
        from .login import log_in

        log_in(None, flags.layer())
    elif connect is None:
        serve_editor(flags.layer())
    elif flags != NO_FLAGS:
        raise UsageError("With --connect, the server has the settings. Give the other flags to `galley serve`.")
    else:
        relay_editor(connect)
