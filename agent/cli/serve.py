"""galley serve"""

import asyncio
import os
import secrets
from functools import partial
from importlib.util import find_spec

from ...tools.secrets import SHORTEST_KEY
from ..base.errors import UsageError
from ..protocol.server.options import DEFAULTS, Options
from ..wiring import Wiring
from .flags import NO_FLAGS, SessionFlags
from .terminal.streams import tell

TOKEN = "GALLEY_TOKEN"


def serve(*, options: Options = DEFAULTS, flags: SessionFlags = NO_FLAGS) -> None:
    """Speak the Agent Client Protocol over WebSocket and HTTP, and print the URL.

    The URL holds the token, which is GALLEY_TOKEN or a random one. Whoever has it can run commands as you.
    """
    if not all(map(find_spec, ["hypercorn", "starlette"])):
        raise UsageError("The server needs the extra `serve`. In Galley's clone, run: uv tool install '.[serve]'")
    from ..protocol.server.run import serve_network

    wiring, token = Wiring(flags.layer()), _token()
    wiring.secrets.add(TOKEN, token)
    asyncio.run(serve_network(wiring, options, token, partial(print, flush=True)))


def _token() -> str:
    token = os.environ.get(TOKEN, secrets.token_urlsafe()).strip()
    if not token:
        raise UsageError(f"{TOKEN} is empty. Set it to a long secret, or unset it to get a random one.")
    if len(token) < SHORTEST_KEY:
        tell(f"galley: {TOKEN} is easy to guess and cannot be hidden in output. Use {SHORTEST_KEY} characters or more.")
    return token
