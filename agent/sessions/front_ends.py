"""The front ends that are attached to one session. There may be several, or for a while none."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, TypeVar

from ...tools.workspace.base import Command, Process, Snapshot, Version, Workspace
from ..base.events import Event, Listener
from ..core.user import Decision, FormReply, PermissionRequest, Question, User

T = TypeVar("T")


class FrontEnds:
    def __init__(self, local: Workspace) -> None:
        self.listeners: list[Listener] = []
        self.users = AttachedUsers()
        self.workspace = CurrentWorkspace(local)

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)


class AttachedUsers:
    """All of them as one `User`. Each is asked, also one who joins while the question is open."""

    def __init__(self) -> None:
        self._users: list[User] = []
        self._open_questions: list[Callable[[User], None]] = []

    def join(self, user: User) -> None:
        self._users.append(user)
        for ask in self._open_questions:
            ask(user)

    def leave(self, user: User) -> None:
        self._users.remove(user)

    async def approve(self, request: PermissionRequest) -> Decision:
        return await self._first_answer(lambda user: user.approve(request))

    async def answer(self, question: Question) -> FormReply | None:
        return await self._first_answer(lambda user: user.answer(question))

    async def _first_answer(self, question: Callable[[User], Coroutine[Any, Any, T]]) -> T:
        """A lost connection is not an answer, so the question then waits for another user."""
        asking: set[asyncio.Task[T]] = set()
        answers = asyncio.Queue[asyncio.Task[T]]()

        def ask(user: User) -> None:
            asking.add(task := asyncio.create_task(question(user)))
            task.add_done_callback(answers.put_nowait)

        self._open_questions.append(ask)
        try:
            for user in self._users:
                ask(user)
            while True:
                asking.remove(task := await answers.get())
                if not task.cancelled() and not isinstance(task.exception(), ConnectionError):
                    return task.result()
        finally:
            self._open_questions.remove(ask)
            for task in asking:
                task.cancel()


class CurrentWorkspace:
    """A `Workspace` that forwards to that of the editor which was attached last, or to the local one."""

    def __init__(self, local: Workspace) -> None:
        self.local = local
        self.editors: list[Workspace] = []

    @property
    def _current(self) -> Workspace:
        return self.editors[-1] if self.editors else self.local

    @property
    def shell(self) -> str:
        return self._current.shell

    async def read(self, path: Path) -> Snapshot:
        return await self._current.read(path)

    async def write(self, path: Path, data: bytes, expected: Version | None, mode: int | None = None) -> Version:
        return await self._current.write(path, data, expected, mode)

    async def remove(self, path: Path, expected: Version) -> None:
        await self._current.remove(path, expected)

    def spawn(self, command: Command) -> AbstractAsyncContextManager[Process]:
        return self._current.spawn(command)

    async def sandbox_problem(self) -> str | None:
        return await self._current.sandbox_problem()

    async def close(self) -> None:
        await self.local.close()
