"""The variables that point a command's programs at a proxy."""

import re
from urllib.parse import unquote

from ....tools.secrets import SHORTEST_KEY

# The usual ones, and those of single programs, such as CARGO_HTTP_PROXY. GOPROXY names a mirror, and so it stays.
PROXY_VARIABLE = re.compile(r"(\w+_)?(https?|ftp|socks|all|no|pip|rsync)_proxy|npm_config_(https-|no)?proxy", re.I)
OWN_SERVERS = "localhost,127.0.0.1,::1"
USER_NAME = "galley"


def remove_proxy_variables(environment: dict[str, str]) -> None:
    """Remove the user's proxy settings, and every other variable that repeats a proxy's login or its password."""
    settings = [environment.pop(name) for name in list(environment) if PROXY_VARIABLE.fullmatch(name)]
    secrets: list[str] = []
    for setting in settings:
        if login := re.search(r"(?<![^/])[^/:]*+:([^/]+)@", setting):
            # A short password alone could be part of any value, such as PATH.
            secrets += [login[0], *(it for it in (login[1], unquote(login[1])) if len(it) >= SHORTEST_KEY)]
    for name, value in list(environment.items()):
        if any(secret in value for secret in secrets):
            del environment[name]


def proxy_variables(port: int, token: str) -> dict[str, str]:
    url = f"http://{USER_NAME}:{token}@127.0.0.1:{port}"
    variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": OWN_SERVERS}
    variables |= {name.lower(): value for name, value in variables.items()}
    return variables | {"GIT_HTTP_PROXY_AUTHMETHOD": "basic"}  # Otherwise git first tries without the token.
