"""The front ends that are attached to one session. There may be several, or for a while none."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ...tools.workspace.base import ForwardingWorkspace, Workspace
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


class CurrentWorkspace(ForwardingWorkspace):
    """Forwards to the workspace of the editor that was attached last, or to the local one if there is none."""

    def __init__(self, local: Workspace) -> None:
        super().__init__(local)
        self._workspaces = [local]

    def add(self, wrap: Callable[[Workspace], Workspace]) -> Callable[[], None]:
        """Use what `wrap` makes of the local workspace, until the returned function is called."""
        if (own := wrap(self._workspaces[0])) is self._workspaces[0]:
            return lambda: None

        def remove() -> None:
            self._workspaces.remove(own)
            self.inner = self._workspaces[-1]

        self._workspaces.append(own)
        self.inner = own
        return remove
