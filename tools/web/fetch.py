"""The fetch tool, which gets a URL as text."""

import asyncio
from importlib import import_module

from pydantic import BaseModel

from ..base import Action, ToolContext, ToolResult
from ..output import Output
from ..typed import TypedTool


class Args(BaseModel):
    url: str


async def prepare(args: Args, context: ToolContext) -> Action:
    # The HTTP and HTML libraries are slow to import, so they load on first use, and off the event loop.
    await asyncio.to_thread(import_module, ".download", __package__)
    from . import download

    url = download.parse_url(args.url.strip())

    async def run(_: Output) -> ToolResult:
        return await download.get(url, context.gate)

    return Action(f"Fetch {url}", (download.host_access(url),), run)


FETCH = TypedTool("fetch", "fetch", Args, prepare)
