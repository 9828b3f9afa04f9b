"""The extension method that imports a session. It is here so that a feature can extend it to other sources."""

import asyncio
from pathlib import Path

from ..core.options import existing_folder
from .methods import Host, Params, Reply


class Import(Params):
    document: str
    cwd: str | None = None

    def folder(self) -> Path | None:
        return None if self.cwd is None else existing_folder("cwd", self.cwd)


class Imported(Reply):
    session_id: str


async def import_document(host: Host, request: Import) -> Imported:
    """Stores an exported session, which the client can then load. It is in `ask` mode, and has no additional
    directories."""
    cwd, document = request.folder(), request.document.encode(errors="replace")
    return Imported(session_id=await asyncio.to_thread(host.manager.stored.import_, document, cwd=cwd))
