"""The edit tool, which replaces pieces of text that the model quotes."""

import asyncio
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from ..base import Action, ToolContext, ToolError
from ..text import BOM, TextFile, count_lines, pluralize, require_unicode
from ..typed import TypedTool
from ..workspace.disk import MAX_FILE_BYTES
from .changes import STALE_NOTE, TargetFile
from .matching import excerpt, match
from .notebook import Editable, as_json, editable, is_notebook

MAX_EDITS = 100
MAX_PLACES = 1_000_000  # that one call replaces


class Edit(BaseModel):
    old_string: str
    new_string: str
    replace_all: bool = False


class Args(BaseModel):
    path: str
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool = False
    edits: list[Edit] | None = Field(None, max_length=MAX_EDITS)


async def prepare(args: Args, context: ToolContext) -> Action:
    edits = _edits_of(args)
    target = await TargetFile.load(context, await context.gate.resolve(args.path))
    return await asyncio.to_thread(_edit_action, edits, target)


def _edits_of(args: Args) -> list[Edit]:
    edits = list(args.edits or ())
    # Some models fill in every argument, so empty strings beside a list of edits mean nothing.
    if not edits or args.old_string or args.new_string:
        if args.old_string is None or args.new_string is None:
            raise ToolError("Give both old_string and new_string, or else edits.")
        edits.insert(0, Edit(old_string=args.old_string, new_string=args.new_string, replace_all=args.replace_all))
    for edit in edits:
        require_unicode("new_string", edit.new_string)
    return edits


@dataclass(frozen=True, slots=True)
class _Done:
    places: int
    line: int
    remark: str = ""


def _edit_action(edits: list[Edit], target: TargetFile) -> Action:
    if target.data is None:
        if len(edits) == 1 and not edits[0].old_string:  # This is how other agents create a file.
            return target.action("Write", target.new_content(edits[0].new_string), f"Created {target.name}.")
        raise ToolError(f"{target.name} does not exist. Find the file with glob, or create it with write.")
    done: list[_Done] = []
    file, changed = editable(target.name, target.data), b""
    for number, edit in enumerate(edits, 1):
        try:
            if done:  # A notebook's cells keep their numbers until the last edit, as the model has quoted them.
                file = replace(file, text=TextFile(target.name, changed))
            file = _form_with(edit.old_string, file)
            changed, result = _apply(edit, file.text, MAX_PLACES - sum(it.places for it in done))
        except ToolError as error:
            if len(edits) == 1:
                raise
            raise ToolError(f"No edit was made, because edit {number} of {len(edits)} failed. {error}") from None
        done.append(result)
    if (data := file.encode(changed)) == target.data:
        raise ToolError(
            f"This would leave {target.name} as it is. Give a new_string that differs, in more than its line endings."
        )
    line = min(it.line for it in done)
    report = f"Edited {target.name} in {pluralize(sum(it.places for it in done), 'place')}, from line {line}."
    if target.is_stale:
        report += f" {STALE_NOTE}"
    if remarks := "\n".join(it.remark for it in done if it.remark):
        report += f" old_string differed from the file in whitespace or punctuation, so check the result:\n{remarks}"
    return target.action("Edit", data, report, None if is_notebook(target.name) else line)


def _form_with(quote: str, file: Editable) -> Editable:
    """A quote from a notebook may be of its cells or of the JSON itself."""
    if not is_notebook(name := file.text.name) or quote in file.text.view:
        return file
    data = file.encode(file.text.data)
    if not file.is_notebook:
        return editable(name, data)
    return as_json(name, data) if quote.encode(errors="replace") in data else file


def _apply(edit: Edit, text: TextFile, places_left: int) -> tuple[bytes, _Done]:
    old, new = edit.old_string, edit.new_string
    if not old.removeprefix(BOM):
        raise ToolError("old_string is empty. Quote the text to replace, or use write for a new or empty file.")
    # The view has no BOM, but text that was copied from a command's output may start with one.
    if old.startswith(BOM) and old not in text.view:
        old, new = old.removeprefix(BOM), new.removeprefix(BOM)
    if edit.replace_all:
        places = text.view.count(old.replace("\r\n", "\n"))
        if places > places_left or len(text.data) + places * (len(new) - len(old)) > MAX_FILE_BYTES:
            raise ToolError(
                f"This would replace over {MAX_PLACES:,} places, or make {text.name} larger than "
                f"{MAX_FILE_BYTES // 2**20} MiB. Use a command, such as sed."
            )
    found = match(text, old, new, everywhere=edit.replace_all)
    changed, first = text.splice(found.replacements), found.replacements[0]
    line = text.line_at(first.start)
    remark = "" if found.exact else excerpt(TextFile(text.name, changed), line, line + count_lines(first.text))
    return changed, _Done(len(found.replacements), line, remark)


EDIT = TypedTool("edit", "edit", Args, prepare)
