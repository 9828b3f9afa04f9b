"""Says when a project should be searched again while a background job runs. It uses inotify, and otherwise polls."""

import asyncio
import errno
import sys
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from ....tools.patterns import PathPattern
from ....tools.workspace.base import Confinement
from ....tools.workspace.process import in_background, uninterrupted
from ....tools.workspace.sandbox.protected import PROTECTED_NAMES
from ....tools.workspace.sandbox.walk import OnFolder, name_filter
from .set_aside import Findings

POLL_INTERVAL = 2  # Seconds.
PAUSE_FACTOR = 10  # A search is followed by a pause of this many times its length, to leave the processor to the job.
EVENTS_AT_ONCE = 1000
REPOSITORY_NAMES = ("HEAD", "objects", "refs", "commondir")  # These make a folder a repository.


class FolderWatch:
    def __init__(self, confinement: Confinement) -> None:
        named = (PathPattern(confinement.roots[0] / name) for name in (*PROTECTED_NAMES, *REPOSITORY_NAMES))
        self._is_notable = name_filter([*confinement.read_only, *named])
        # Those outside the roots, such as ~/.zshrc in a writable home folder, are in no folder that is watched.
        self._must_poll = not set(confinement.writable) <= set(confinement.roots)
        self._has_new_repository = False
        self._pause = 0.0
        self._changed = asyncio.Event()
        self._add_watch: Callable[[str], object] | None = None

    @asynccontextmanager
    async def listening(self) -> AsyncGenerator[None]:
        async with AsyncExitStack() as stack:
            if sys.platform == "linux":
                from asyncinotify import Inotify, Mask

                async def listen(inotify: Inotify) -> None:
                    async for it in inotify:
                        if it.mask & (Mask.ISDIR | Mask.Q_OVERFLOW) or (it.name and self._is_notable(it.name.name)):
                            self._changed.set()

                with suppress(OSError):  # The user's limit on instances has been reached.
                    inotify = stack.enter_context(Inotify(cache_size=EVENTS_AT_ONCE))
                    await stack.enter_async_context(in_background(listen(inotify)))
                    events = Mask.CREATE | Mask.MOVED_TO | Mask.ONLYDIR | Mask.DONT_FOLLOW
                    self._add_watch = partial(inotify.add_watch, mask=events)  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]
            yield

    async def search(self, look: Callable[[OnFolder], Findings]) -> Findings:
        """Run the search, and watch each folder that it enters."""
        self._changed.clear()
        began = time.monotonic()
        findings = await uninterrupted(asyncio.to_thread(look, self._watch))
        self._pause = (time.monotonic() - began) * PAUSE_FACTOR
        self._has_new_repository = findings.may_change
        return findings

    async def next_change(self) -> None:
        await asyncio.sleep(self._pause)
        is_polling = self._must_poll or self._has_new_repository or not self._add_watch
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), POLL_INTERVAL if is_polling else None)

    def _watch(self, folder: str) -> None:
        try:
            if self._add_watch and not self._must_poll:
                self._add_watch(folder)
        except OSError as error:
            self._must_poll = error.errno in (errno.ENOSPC, errno.ENOMEM)  # The user's watches have run out.
