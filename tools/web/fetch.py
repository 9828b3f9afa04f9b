"""The fetch tool."""

import asyncio
from importlib import import_module

from pydantic import BaseModel

from ..base import Action, ToolContext, ToolResult
from ..output import Output
from ..typed import TypedTool


class Args(BaseModel):
    url: str


async def prepare(args: Args, context: ToolContext) -> Action:
    await asyncio.to_thread(import_module, ".download", __package__)  # Its libraries are slow to load.
    from . import download

    url = download.parse(args.url.strip())

    async def run(_: Output) -> ToolResult:
        return await download.get(url, context.gate)

    return Action(f"Fetch {url}", (download.access(url),), run)


FETCH = TypedTool("fetch", "fetch", Args, prepare)
