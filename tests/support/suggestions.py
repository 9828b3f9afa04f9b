"""An editor that asks for next-edit suggestions, and the replies of a model that makes them."""

import re

from acp.experimental.v2 import schema as sdk

from . import schema
from .model import text

SET_UP = '[suggestions]\nmodel = "mock/small"\n'
OPEN, CLOSE, CURSOR = "<|editable|>", "<|/editable|>", "<|cursor|>"
RESULTS = {"nes/start": sdk.StartNesResponse, "nes/suggest": sdk.SuggestNesResponse, "nes/close": sdk.CloseNesResponse}
UNITS = {"utf-8": lambda it: len(it.encode()), "utf-16": lambda it: 1 + (ord(it) > 0xFFFF), "utf-32": lambda it: 1}
_check = schema.check


def check(message, asked, version="v1"):
    """In place of `schema.check`. These methods have left ACP's schema, so the SDK's models check their results."""
    method = asked.get(message.get("id"), "")
    if "result" not in message or not method.startswith(("nes/", "document/")):
        _check(message, asked, version)
    elif method in RESULTS:
        RESULTS[method].model_validate(message["result"], by_name=False)


def at(line, character):
    return {"line": line, "character": character}


def span(*numbers):
    return {"start": at(*numbers[:2]), "end": at(*numbers[-2:])}


def places(content, encoding):
    """For each index that is not inside a CRLF, its position. This shares no code with Galley."""
    found, line, character = {}, 0, 0
    for piece in re.finditer(r"(?s)\r\n|.", content):
        found[piece.start()] = at(line, character)
        line, character = (line + 1, 0) if piece[0][0] in "\r\n" else (line, character + UNITS[encoding](piece[0]))
    return found | {len(content): at(line, character)}


def applied(content, edits, encoding="utf-16"):
    """Applies the edits one after another."""
    for edit in edits:
        indexes = {tuple(place.values()): index for index, place in places(content, encoding).items()}
        start, end = (indexes[it["line"], it["character"]] for it in (edit["range"]["start"], edit["range"]["end"]))
        content = content[:start] + edit["newText"] + content[end:]
    return content


def prompt_of(request):
    [prompt] = request.user_texts
    return prompt


def editable(request):
    return prompt_of(request).partition(f"{OPEN}\n")[2].partition(f"\n{CLOSE}")[0]


def rewrite(lines):
    return text(f"{OPEN}\n{lines}\n{CLOSE}")


def replacing(old, new):
    """The reply of a model that copies the editable lines, with this replacement."""
    return lambda request: rewrite(editable(request).replace(CURSOR, "").replace(old, new))


class Typist:
    """One session of suggestions. A document is named by its path in the project, or by a URI."""

    def __init__(self, editor, session):
        self.editor, self.session = editor, session
        self.versions = {}

    @classmethod
    async def start(cls, editor, **params):
        started = await editor.request("nes/start", **params or {"workspaceUri": editor.project.as_uri()})
        return cls(editor, started["sessionId"])

    def uri(self, name):
        return name if ":" in name else (self.editor.project / name).as_uri()

    def tell(self, method, **params):
        self.editor.notify(method, sessionId=self.session, **params)

    def open(self, name, content):
        self.versions[name] = 1
        self.tell("document/didOpen", uri=self.uri(name), languageId="python", version=1, text=content)

    def change(self, name, content, where=None, **params):
        self.versions[name] += 1
        changes = [{"text": content} | ({"range": where} if where else {})]
        params = {"version": self.versions[name], "contentChanges": changes} | params
        self.tell("document/didChange", uri=self.uri(name), **params)

    def begin(self, name, line=0, character=0, **params):
        params = {"version": self.versions.get(name, 1), "position": at(line, character)} | params
        params |= {"sessionId": self.session, "uri": self.uri(name), "triggerKind": "automatic"}
        return self.editor.request("nes/suggest", **params)

    async def suggest(self, *arguments, **params):
        """The one suggestion, or None."""
        [suggestion] = (await self.begin(*arguments, **params))["suggestions"] or [None]
        return suggestion
