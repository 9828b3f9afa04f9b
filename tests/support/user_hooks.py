"""What the tests of the user's hooks share."""

import json

from .model import call, text

UPPERCASE = "for f in *.txt; do tr a-z A-Z <$f >$f.new && mv $f.new $f; done"
PATCH = "*** Begin Patch\n*** Add File: a.py\n+a\n*** Add File: b.py\n+b\n*** Add File: c.md\n+c\n*** End Patch"


def hook(event, command, **more):
    fields = {"event": event, "command": command, **more}
    return "[[hooks]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())


def printing(fields):
    return f"echo '{json.dumps(fields)}'"


def sent(model):
    return json.dumps(model.requests[-1].body)


async def result_of(editor, model, tool, answer="allow", **arguments):
    model.replies(call(tool, **arguments), text("Done."))
    turn = await editor.prompt(answer=answer)
    return model.requests[-1].tool_results[-1], turn
