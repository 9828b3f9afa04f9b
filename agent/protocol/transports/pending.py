"""Lets a transport wait until each request has its reply."""

import asyncio

from .. import Message


class PendingRequests:
    """Counts the requests that have come in and have had no reply yet."""

    def __init__(self) -> None:
        self.count = 0
        self._replied = asyncio.Event()

    def received(self, message: Message) -> None:
        self.count += "method" in message and "id" in message

    def sent(self, message: Message) -> None:
        if "method" not in message:
            self.count -= 1
            self._replied.set()

    async def wait_until_answered(self) -> None:
        while self.count:
            self._replied.clear()
            await self._replied.wait()
