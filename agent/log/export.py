"""A session as one JSON document, which can be imported again, or as Markdown to read."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import pydantic_core
from pydantic import ValidationError

from ...providers.messages import Media
from ..base import jsonl
from ..base.cards import Card
from ..base.errors import UsageError
from ..base.events import Answer, Checklist, Chunk, Compacting, Event, Notice, Prompted
from ..base.text import escape_controls, fenced
from .entries import Record
from .files import BOM, header_from, record_from
from .log import history_of
from .replay import replay
from .store import StoredLog

MAX_BYTES = 256 << 20
_ADVICE = "Give what `galley sessions export` printed, saved as UTF-8."


def to_json(stored: StoredLog) -> str:
    """In ASCII, so that no terminal or pipe can change its texts."""
    document = {"format": "galley-session", "header": stored.header, "records": stored.records}
    value = json.loads(jsonl.to_text(document), parse_constant=lambda _: None)  # A vendor's data may hold a NaN.
    return json.dumps(value, separators=(",", ":"))


def from_json(document: bytes, source: str) -> StoredLog:
    """All of it or nothing, unlike a log: the sender still has a whole one."""
    if len(document) > MAX_BYTES:
        raise UsageError(f"{source} is over the limit of {MAX_BYTES >> 20} MiB for an import.")
    place = "it is not JSON"
    try:
        match pydantic_core.from_json(document.removeprefix(BOM), allow_inf_nan=False):
            case {"format": "galley-session", "header": first, "records": [*values]}:
                place = "its header is wrong"
                header = header_from(first, source)
                records: list[Record] = []
                for number, value in enumerate(values, 1):
                    place = f"record {number} is wrong"
                    records.append(record_from(value, records[-1].id if records else 0, source))
                return StoredLog(header, records)
            case _:
                raise UsageError(f"{source} is JSON, but not a Galley session. {_ADVICE}")
    except ValueError as error:
        raise UsageError(f"Cannot import {source}: {place} ({_cause(error)}). {_ADVICE}") from None


def _cause(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")


_HTML_OR_IMAGE = re.compile(r"<[A-Za-z/!?]|!\[")


def to_markdown(records: Sequence[Record]) -> str:
    history = history_of(records)
    facts = {"Folder": ", ".join(history.roots), "Model": history.model}
    blocks = [
        f"# {_inline(history.title or 'Untitled session')}",
        "\n".join(f"- {name}: {_inline(value)}" for name, value in facts.items() if value),
        *(block for event in _whole_texts(records) for block in _blocks(event)),
    ]
    return escape_controls("\n\n".join(blocks).replace("\r\n", "\n"))


def _whole_texts(records: Sequence[Record]) -> Iterator[Event]:
    """A reply that never ended is stored in pieces."""
    for key, run in groupby(replay(records), lambda it: (it.message_id, it.thought) if isinstance(it, Chunk) else None):
        if key:
            yield Chunk(key[0], "".join(it.text for it in run if isinstance(it, Chunk)), key[1])
        else:
            yield from run


def _blocks(event: Event) -> list[str]:
    match event:
        case Prompted(_, message):
            media = [it.name or it.media_type for it in message.content if isinstance(it, Media)]
            return ["## User", fenced(message.text, "text"), *(f"Attached: {_inline(name)}" for name in media)]
        case Chunk(_, text, thought):
            return ["### Reasoning" if thought else "### Assistant", _quoted(text)]
        case Card(tool=tool, face=face, status=status, output=output):
            diffs = (fenced("\n".join([f"--- {diff.path}", *diff.hunks()]), "diff") for diff in face.diffs)
            title, result = fenced(face.title, "text"), fenced(output, "text")
            return [f"### Tool: {_inline(tool)} ({status})", title, *diffs, result]
        case Notice(text) | Answer(text):
            return ["### Galley", _quoted(text)]
        case Checklist() if event.steps:
            return ["### Plan", _quoted(event.markdown)]
        case Compacting(summary=summary):
            return ["### Summary of the conversation so far", _quoted(summary)]
        case _:
            return []


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~$]", r"\\\g<0>", " ".join(text.split()))


def _quoted(markdown: str) -> str:
    """A quote ends whatever its text leaves open, but would not keep a viewer from running or fetching things."""
    if _HTML_OR_IMAGE.search(markdown):
        return fenced(markdown, "markdown")
    return "> " + markdown.strip("\n").replace("\n", "\n> ")
