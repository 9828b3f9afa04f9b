"""A session as one JSON document, which can be imported again, or as Markdown to read."""

import codecs
import json
import re
from collections.abc import Sequence

import pydantic_core
from pydantic import ValidationError

from ...providers.messages import Media
from ..base import jsonl
from ..base.cards import Card
from ..base.errors import UsageError
from ..base.events import Answer, Checklist, Chunk, Compacting, Event, Notice, Prompted
from ..base.text import escape_controls, fenced
from .entries import Record, StoredLog
from .files import BOM, parse_header, parse_record
from .log import history_of
from .replay import replay_whole_messages

MAX_BYTES = 256 << 20
_ADVICE = "Import the output of `galley sessions export`, saved as UTF-8."
_HTML_OR_IMAGE = re.compile(r"<[A-Za-z/!?]|!\[")


def to_json(stored: StoredLog) -> str:
    """The result is ASCII, so that the encoding of a terminal or a pipe cannot damage it."""
    document = {"format": "galley-session", "header": stored.header, "records": stored.records}
    value = json.loads(jsonl.to_text(document), parse_constant=lambda _: None)  # A vendor's data may hold a NaN.
    return json.dumps(value, separators=(",", ":"))


def from_json(document: bytes, source: str) -> StoredLog:
    """Any damage fails the import. Unlike a damaged log, an export can be made again."""
    if len(document) > MAX_BYTES:
        raise UsageError(f"{source} is over the limit of {MAX_BYTES >> 20} MiB for an import.")
    problem = "it is not JSON"
    try:
        if document.startswith(codecs.BOM_UTF16_LE):  # This is what `>` writes in Windows PowerShell.
            document = document.decode("utf-16").encode()
        match pydantic_core.from_json(document.removeprefix(BOM), allow_inf_nan=False):
            case {"format": "galley-session", "header": first, "records": [*values]}:
                problem = "its header is wrong"
                header = parse_header(first, source)
                records: list[Record] = []
                for number, value in enumerate(values, 1):
                    problem = f"record {number} is wrong"
                    records.append(parse_record(value, records[-1].id if records else 0, source))
                return StoredLog(header, records)
            case _:
                raise UsageError(f"{source} is JSON, but not a Galley session. {_ADVICE}")
    except ValueError as error:
        raise UsageError(f"Cannot import {source}: {problem} ({_cause(error)}). {_ADVICE}") from None


def _cause(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")


def to_markdown(records: Sequence[Record]) -> str:
    history = history_of(records)
    facts = {"Folder": ", ".join(history.roots), "Model": history.model}
    blocks = [
        f"# {_escape(history.title or 'Untitled session')}",
        "\n".join(f"- {name}: {_escape(value)}" for name, value in facts.items() if value),
        *(block for event in replay_whole_messages(records) for block in _blocks(event)),
    ]
    return escape_controls("\n\n".join(blocks).replace("\r\n", "\n"))


def _blocks(event: Event) -> list[str]:
    match event:
        case Prompted(_, message):
            media = [it.name or it.media_type for it in message.content if isinstance(it, Media)]
            return ["## User", fenced(message.text, "text"), *(f"Attached: {_escape(name)}" for name in media)]
        case Chunk(_, text, thought):
            return ["### Reasoning" if thought else "### Assistant", _quoted(text)]
        case Card(tool=tool, face=face, status=status, output=output):
            diffs = (fenced("\n".join([f"--- {diff.path}", *diff.hunks()]), "diff") for diff in face.diffs)
            title, result = fenced(face.title, "text"), fenced(output, "text")
            return [f"### Tool: {_escape(tool)} ({status})", title, *diffs, result]
        case Notice(text) | Answer(text):
            return ["### Galley", _quoted(text)]
        case Checklist() if event.steps:
            return ["### Plan", _quoted(event.markdown)]
        case Compacting(summary=summary):
            return ["### Summary of the conversation so far", _quoted(summary)]
        case _:
            return []


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~$]", r"\\\g<0>", " ".join(text.split()))


def _quoted(markdown: str) -> str:
    """A block quote ends any unclosed markup. HTML and images need a code block, or a viewer would load them."""
    if _HTML_OR_IMAGE.search(markdown):
        return fenced(markdown, "markdown")
    return "> " + markdown.strip("\n").replace("\n", "\n> ")
