"""Reads some pages of a PDF: as a document for a model that takes one, and otherwise as text."""

import asyncio
import base64
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base import ToolError
from ..programs import plain_environment, python_script
from ..text import pluralize, replace_surrogates
from ..workspace.process import spawn

MEDIA_TYPE = "application/pdf"
MAX_PAGES = 20  # in one call
MAX_DOCUMENT_BYTES = 3_750_000  # Larger pages are given as text.
TIME_LIMIT = 60  # seconds

_SCRIPT = python_script(Path(__file__).with_name("pdf_pages.py"))


@dataclass(frozen=True, slots=True)
class Part:
    note: str  # which pages these are, and how to go on
    document: bytes | None = None
    text: str = ""


async def read_pages(name: str, data: bytes, pages: str | None, as_document: bool) -> Part:
    first, last = _range(pages)
    answer = await _extract(name, data, first, last, MAX_DOCUMENT_BYTES if as_document else 0)
    total, last = answer["total"], min(last, answer["total"])
    if first > total:
        raise ToolError(f"{name} has only {pluralize(total, 'page')}. Give earlier pages.")
    note = f"Pages {first} to {last} of {total}."
    note += f' For more, give pages="{last + 1}-{min(last + MAX_PAGES, total)}".' if last < total else ""
    if "document" in answer:
        return Part(note, base64.b64decode(answer["document"]))
    texts = (replace_surrogates(text).replace("\0", "").strip() for text in answer["texts"])
    sections = (f"--- Page {it} ---\n{text or '(no text; it may be a scan)'}" for it, text in enumerate(texts, first))
    return Part(note, text="\n".join(sections))


def _range(pages: str | None) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*([1-9]\d{0,8})\s*+(-\s*+(\d{0,9}))?\s*", pages or "1-")):
        raise ToolError('Give pages as one number or a range, such as "3" or "3-8".')
    first = int(found[1])
    last = int(found[3] or sys.maxsize) if found[2] else first
    return first, min(max(last, first), first + MAX_PAGES - 1)


async def _extract(name: str, data: bytes, *numbers: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="galley-") as folder:
        await asyncio.to_thread((file := Path(folder, "document.pdf")).write_bytes, data)
        command, output = (*_SCRIPT, str(file), *map(str, numbers)), bytearray()
        try:
            async with (
                asyncio.timeout(TIME_LIMIT),
                spawn(command, Path(folder), plain_environment(), stderr=subprocess.DEVNULL) as process,
            ):
                while piece := await process.read():
                    output += piece
            answer: dict[str, Any] = json.loads(output)
        except (TimeoutError, ValueError):
            answer = {"error": "it takes too much time or memory"}
    if "error" in answer:
        raise ToolError(f"{name} cannot be read as a PDF ({answer['error']}). Try a command, such as pdftotext.")
    return answer
