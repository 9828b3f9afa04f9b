"""The scripted editor, speaking version 2."""

from contextlib import asynccontextmanager

from .galley import in_process
from .processes import until

INFO = {"name": "tests", "version": "1"}


@asynccontextmanager
async def connected(project, **capabilities):
    async with in_process(project) as editor:
        editor.version = "v2"
        editor.greeting = await editor.request("initialize", protocolVersion=2, info=INFO, capabilities=capabilities)
        yield editor


def send(editor, words="Go.", method="session/prompt", **more):
    return editor.request(method, sessionId=editor.session, prompt=[{"type": "text", "text": words}], **more)


def states(seen):
    return [update["state"] for update in seen.updates("state_update")]


async def reaches(editor, state, start=0):
    await until(lambda: state in states(editor.seen(start=start)))


async def turn(editor, words="Go.", **more):
    """Send a prompt, and return what the editor sees until the session is idle. `ending` is that last state update."""
    start = len(editor.messages)
    reply = await send(editor, words, **more)
    await reaches(editor, "idle", start)
    seen = editor.seen(start=start)
    seen.reply, seen.ending = reply, seen.updates("state_update")[-1]
    return seen


async def resume(editor, session, **more):
    start, editor.session = len(editor.messages), session
    await editor.request("session/resume", sessionId=session, cwd=str(editor.project), **more)
    return editor.seen(start=start)
