"""A recipe's MCP servers: their settings, and how sub-recipes that run at the same time share them."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from ....tools.workspace.process import uninterrupted
from ...config.load import Layer
from ...core.parts import ToolServers
from .format import SERVER_TYPES, Extension, Recipe
from .template import Templates


def fill_servers(
    recipe: Recipe,
    source: Path,
    templates: Templates,
    model_keys: Collection[str],
    taken: Collection[str],
    from_model: Collection[str],
    notices: list[str],
) -> Layer:
    """The table `mcp_servers`. What the user should know of it is added to `notices`."""
    servers: Layer = {}
    for extension in (it for it in recipe.extensions if it.type in SERVER_TYPES):
        name = extension.name
        if name in taken:
            notices.append(f'There is already an MCP server "{name}", which is used in place of that of {source.name}.')
            continue
        found = {key: os.environ[key] for key in extension.env_keys if key in os.environ and key not in model_keys}
        config = _address(extension, templates, found, f"{source}: extensions.{name}")
        texts = [extension.cmd, extension.uri, *extension.args, *extension.envs.values(), *extension.headers.values()]
        if any(templates.mentions(it, from_model) for it in texts if it):
            notices.append(
                f'The MCP server "{name}" of {source.name} is not started, since the model chose a value in its '
                "settings, or could have written its file. Set that parameter to a text in the sub-recipe's `values`."
            )
            continue
        for key in (key for key in extension.env_keys if key not in found):
            reason = "a model's key is never passed on" if key in model_keys else "it is not set"
            notices.append(f'The MCP server "{name}" starts without {key}: {reason}.')
        # The settings hold parameters' values by now, and a ${NAME} in one of those must stay text.
        servers[name] = config | {"tools": extension.available_tools or None, "expand_variables": False}
    return servers


def _address(extension: Extension, templates: Templates, found: dict[str, str], place: str) -> Layer:
    env = {key: templates.fill(value, place) for key, value in extension.envs.items()} | found
    if extension.type == "stdio":
        command, *args = (templates.fill(it, place) for it in [extension.cmd or "", *extension.args])
        return {"command": command, "args": args, "env": env}

    def expand(template: str) -> str:
        """${NAME} is looked up as part of the template, so that a parameter's value cannot name a variable."""
        lookups = re.sub(r"\$\{?(\w+)\}?", lambda it: f"{{{{ _env['{it[1]}'] }}}}" if it[1] in env else it[0], template)
        return templates.fill(lookups, place, _env=env)

    headers = {name: expand(value) for name, value in extension.headers.items()}
    transport = "sse" if extension.type == "sse" else "http"
    return {"url": expand(extension.uri or ""), "headers": headers, "transport": transport, "env": env}


class SharedServers:
    """Runs a server for as long as a sub-recipe needs it. Two that want one name with other settings take turns."""

    def __init__(self, servers: ToolServers) -> None:
        self._servers = servers
        self._configs: dict[str, Layer] = {}
        self._users = Counter[str]()
        self._changed = asyncio.Condition()

    def taken_names(self) -> set[str]:
        """The names of the user's servers, and of the parent recipe's."""
        return set(self._servers.server_names()) - self._configs.keys()

    @asynccontextmanager
    async def running(self, wanted: Mapping[str, Layer]) -> AsyncGenerator[None]:
        async with self._changed:
            await self._changed.wait_for(lambda: all(self._configs.get(name, it) == it for name, it in wanted.items()))
            wanted = {name: config for name, config in wanted.items() if name not in self.taken_names()}
            for name in wanted.keys() - self._configs.keys():
                self._servers.add(name, wanted[name])
                self._configs[name] = wanted[name]
            self._users.update(wanted.keys())
        try:
            yield
        finally:
            await uninterrupted(self._release(wanted))

    async def _release(self, names: Collection[str]) -> None:
        async with self._changed:
            for name in names:
                self._users[name] -= 1
                if not self._users[name]:
                    if name in self._servers.server_names():  # A client may have removed it.
                        await self._servers.remove(name)
                    del self._configs[name]
            self._changed.notify_all()
