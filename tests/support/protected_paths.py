"""What the tests of protected paths share."""

from .model import call
from .undo import trashed, work

WAIT = "until [ -e go ]; do sleep 0.01; done"


def job(script):
    return call("shell", command=script, background=True)


def names_in_trash(home):
    return [name for name, _ in trashed(home)]


async def job_status(editor, model, wait=0):
    return (await work(editor, model, call("job", action="read", id=1, wait=wait))).cards[0].output
