import asyncio
import os
import secrets
from functools import partial

from ...tools.secrets import SHORTEST_KEY
from ..base.errors import UsageError
from ..base.extras import require_extra
from ..protocol.transports.address import TOKEN
from ..protocol.transports.server.options import DEFAULTS, Options
from ..wiring import Wiring
from .flags import NO_FLAGS, SessionFlags
from .terminal.streams import print_err

PLAN_IS_OFF = (
    "This server does not use the ChatGPT plan, because OpenAI allows that only for its owner's own requests. "
    "If nobody else uses this server, start it with `galley serve --chatgpt-plan`. Otherwise choose another model."
)


def serve(*, options: Options = DEFAULTS, flags: SessionFlags = NO_FLAGS, chatgpt_plan: bool = False) -> None:
    """Serve clients over the network. The URL that is printed contains the token: GALLEY_TOKEN, or a random one.

    Args:
        chatgpt_plan: Use your ChatGPT sign-in. OpenAI allows that only if you alone control and use this server.
    """
    require_extra("serve", "The server")
    from ..protocol.transports.server.run import new_loop, serve_network

    wiring, token = Wiring(flags.layer()), _token()
    wiring.secrets.add(TOKEN, token)
    wiring.keys.sign_in_refusal = None if chatgpt_plan else PLAN_IS_OFF
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(serve_network(wiring, options, token, partial(print, flush=True)))


def _token() -> str:
    token = os.environ.get(TOKEN, secrets.token_urlsafe()).strip()
    if not token:
        raise UsageError(f"{TOKEN} is empty. Set it to a long secret, or unset it to get a random one.")
    if len(token) < SHORTEST_KEY:
        print_err(f"galley: {TOKEN} is too short to keep secret. Use {SHORTEST_KEY} characters or more.")
    return token
