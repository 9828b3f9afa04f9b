"""Finds and reads the Markdown files that users write for the agent: instructions, skills, commands and agents."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

from ...tools.base import ToolError
from ...tools.paths import MAX_PATH_CHARACTERS, is_within, resolve
from ...tools.spelling import join
from ...tools.text import TextFile, replace_surrogates
from ...tools.workspace import disk
from ..base.text import code
from ..permissions.policy import Policy
from ..permissions.verdict import ALLOW

MAX_FRONT_MATTER = 16_000  # Characters.

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# `description: Use when: ...` and `argument-hint: [a] [b]` are common, but YAML reads them as text only in quotes.
_NEEDS_QUOTES = re.compile(r"""^(description|argument-hint): +(\[.*|[^"'|>\s].*: .*)$""", re.MULTILINE | re.IGNORECASE)
_VALUE = re.compile(r"^([\w-]+: +| *- +)(\S.*)$", re.MULTILINE)
# A comma between braces belongs to its glob, as in `*.{ts,tsx}`.
_LIST_ITEM = re.compile(r"(?:\{[^{}\n]*+\}|[^,\n])++")


def list_folder(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def find_file(folder: Path, *names: str) -> Path | None:
    """Returns the path of the first of these names that the folder has, in any letter case."""
    present = {path.name.lower(): path for path in reversed(list_folder(folder))}
    return next((present[name.lower()] for name in names if name.lower() in present), None)


def walk(top: Path, project: Path | None, endings: tuple[str, ...]) -> Iterator[Path]:
    """Yields the files below `top` whose names have one of these endings, except hidden ones.

    A link to a folder is followed once. One that leads out of the `project` is yielded, for its reader to refuse.
    """
    pending, seen = [top], set[str]()
    while pending:
        path = pending.pop()
        if not os.path.isdir(path):
            if path.name.lower().endswith(endings):
                yield path
        elif (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            if project and not is_within(Path(real), project):
                yield path
            else:
                pending += (it for it in reversed(list_folder(path)) if not it.name.startswith("."))


def find_referenced(reference: str, folders: Sequence[Path]) -> Path | None:
    """Returns what an `@path` names, relative to the first of the folders that has it. Links are not resolved."""
    if len(reference) > MAX_PATH_CHARACTERS or "\0" in reference:
        return None
    try:
        paths = [Path(os.path.normpath(join(folder, os.path.expanduser(reference)))) for folder in folders]
    except ValueError:
        return None
    return next(filter(os.path.exists, paths), None)


def resolve_inside(path: Path, project: Path | None) -> Path:
    """Resolves links. A project's file may come from a stranger, so it must not lead out of the `project`."""
    real = resolve(path.parent, str(path))
    if project and not real.is_relative_to(project):
        is_link = path.is_relative_to(project)
        raise ToolError("it is a link that leads out of the project" if is_link else "it is outside the project")
    return real


def require_readable(policy: Policy, *names: Path) -> None:
    """These files are read without a tool call, and so without a dialog. An ask rule therefore refuses them too."""
    for name in names:
        if (verdict := policy.restriction("read", name)) != ALLOW:
            raise ToolError(verdict.reason)


def read_text(path: Path, data: bytes | None = None) -> str:
    return replace_surrogates(TextFile(path.name, disk.read(path).data if data is None else data).view)


def left_out_message(path: Path, error: ToolError | OSError) -> str:
    return replace_surrogates(f"{code(path)} is left out: {reason_of(error)}.")


def reason_of(error: Exception) -> str:
    """The error's text, as the end of a sentence."""
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def one_line(text: str) -> str:
    return replace_surrogates(" ".join(text.split()))


def parse_front_matter(text: str, repair: Callable[[str], str] | None = None) -> tuple[dict[str, object], str]:
    """Returns all the fields, with their keys in lower case, and the body. `repair` may mend YAML that is not valid."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text.strip()
    if len(found[1]) > MAX_FRONT_MATTER:
        raise ToolError(f"its front matter is over the limit of {MAX_FRONT_MATTER:,} characters")
    try:
        fields = _load_yaml(found[1])
    except ToolError:
        if not repair:
            raise
        fields = _load_yaml(repair(found[1]))
    if not isinstance(fields, dict):
        raise ToolError("its front matter has to be lines of the form `key: value`")
    named = {key.lower(): value for key, value in cast(dict[object, object], fields).items() if isinstance(key, str)}
    return named, text[found.end() :].strip()


def quote_loose_values(front_matter: str) -> str:
    """A `repair` for values that other agents take as text though YAML does not, as in `globs: *.ts`."""

    def quote(line: re.Match[str]) -> str:
        value = line[2].strip()
        has_open_quote = value[0] in "\"'" and value.count(value[0]) % 2
        try:
            _load_yaml(f"key: {value}")
        except ToolError:
            return line[0] if has_open_quote else line[1] + json.dumps(value, ensure_ascii=False)
        return line[0]

    return _VALUE.sub(quote, front_matter)


def text_field(fields: dict[str, object], key: str) -> str:
    """The field's text on one line, or nothing if it is missing or is not text."""
    return one_line(value) if isinstance(value := fields.get(key), str) else ""


def flag_field(fields: dict[str, object], key: str) -> bool | None:
    if (value := fields.get(key.lower())) is None:
        return None
    word = str(value).strip().lower() if isinstance(value, str | int) else ""
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ToolError(f"its `{key}` has to be true or false")
    return word in ("true", "yes", "on", "1")


def list_field(fields: dict[str, object], key: str) -> list[str]:
    """The items of a YAML list, or of a text with commas."""
    value = fields.get(key.lower())
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    items = cast(list[object], value) if isinstance(value, list) else [value]
    if not all(isinstance(item, str | None) for item in items):
        raise ToolError(f"its `{key}` has to be text, or a list of texts")
    pieces = (piece.strip(" \t\"'") for item in items if isinstance(item, str) for piece in _LIST_ITEM.findall(item))
    return [replace_surrogates(piece) for piece in pieces if piece]


def _load_yaml(text: str) -> object:
    import yaml

    quoted = _NEEDS_QUOTES.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", text)
    try:
        return yaml.safe_load(quoted) or {}
    except Exception as error:  # A bad date, tag or escape can raise any exception, not just a YAMLError.
        raise ToolError(f"its front matter is not valid YAML ({getattr(error, 'problem', error)})") from None
