"""Gives the model the files and other resources that a prompt mentions, ahead of that prompt."""

import asyncio
import os
import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from ...providers.catalog import PDF
from ...providers.messages import Media, Text, UserMessage
from ...providers.speech import detect_format
from ...tools.base import ToolError
from ...tools.files.read import detect_image
from ...tools.paths import display_path, name_as_written, resolve
from ...tools.secrets import Secrets
from ...tools.spelling import join
from ...tools.text import TextFile, count_lines, pluralize, replace_surrogates
from ...tools.workspace.base import Workspace
from ..base.events import Listener, Notice
from ..base.outcome import Outcome
from ..base.text import code, fenced
from ..config.user_files import reason_of
from ..core.feature import Feature, Hook, ModelAccess, Part, Phase, SessionContext, Turn
from ..core.turn import Mention
from ..log.entries import Note
from ..log.log import ATTACHMENTS, Log
from ..permissions.policy import Policy
from ..permissions.verdict import ALLOW

MAX_MENTIONS = 200
MAX_CHARACTERS = 100_000  # Of one attachment.
MAX_TOTAL_CHARACTERS = 400_000
MAX_TOTAL_MEDIA = 28_000_000  # Characters of base64. Some providers take no request over 32 MB.
MAX_NAME = 300

_DRIVE = re.compile(r"/?[A-Za-z]:[/\\]")
_LINES = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


def setup(context: SessionContext) -> list[Part]:
    files = MentionedFiles(context.cwd, context.workspace, context.access.policy)
    return [Attachments(files, context.model, context.log, context.emit, context.secrets)]


@dataclass(frozen=True, slots=True)
class Target:
    """The file or folder that a mention points to."""

    path: str  # As this platform writes it.
    lines: tuple[int, int] | None = None  # The first and the last, counted from 1.


def target_of(uri: str, cwd: Path, windows: bool = os.name == "nt") -> Target | None:
    """None if the URI does not point to a file of this machine."""
    with suppress(ValueError):
        if os.path.lexists(join(cwd, uri)):  # A file's own name may hold ?, # or a colon.
            return Target(uri)
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    if not parts.scheme or _DRIVE.match(uri):
        path = re.split("[?#]", uri)[0]
    elif parts.scheme == "file":
        host = "" if parts.netloc.lower() == "localhost" else parts.netloc
        path = unquote(host + parts.path, errors="surrogateescape")
        if _DRIVE.match(path):
            path = path.removeprefix("/") if windows else path
        elif host:
            path = f"//{path}" if windows else ""
    else:
        path = parse_qs(parts.query).get("path", [""])[0] if parts.scheme == "zed" else ""
    return Target(path, _lines(parts.fragment)) if path else None


def _lines(fragment: str) -> tuple[int, int] | None:
    if found := _LINES.fullmatch(fragment):
        ends = [max(1, int(number)) for number in found.groups() if number]
        return min(ends), max(ends)
    return None


def _media_type(name: str, data: bytes) -> str | None:
    if found := detect_image(name, data) or detect_format(data):
        return found.media_type
    return PDF if data.startswith(b"%PDF-") else None


@dataclass(frozen=True)
class MentionedFiles:
    """The user has named these files, so nothing asks before one is read. Deny rules still hold."""

    cwd: Path
    workspace: Workspace
    policy: Policy

    def require_undenied(self, target: Target, path: Path) -> None:
        for name in (path, name_as_written(self.cwd, target.path, self.policy.rules.roots)):
            if (verdict := self.policy.restriction("read", name)).effect == "deny":
                raise ToolError(verdict.reason)

    async def read(self, path: Path, lines: tuple[int, int] | None) -> str | Media:
        if path.is_dir():
            return await asyncio.to_thread(self._listing, path)
        data = (await self.workspace.read(path)).data
        if media_type := _media_type(path.name, data):
            return Media(media_type, b64encode(data).decode(), replace_surrogates(path.name))
        text = (await asyncio.to_thread(TextFile, path.name, data)).view
        if not lines:
            return text
        first, last = lines
        if first > (total := count_lines(text)):
            raise ToolError(f"it has only {pluralize(total, 'line')}")
        return "\n".join(text.split("\n", last)[first - 1 : last])

    def _listing(self, folder: Path) -> str:
        shown = (path for path in sorted(folder.iterdir()) if self.policy.restriction("read", path) == ALLOW)
        return "\n".join(path.name + "/" * os.path.isdir(path) for path in shown)


class Attachments(Hook):
    phase = Phase.INPUT

    def __init__(self, files: MentionedFiles, model: ModelAccess, log: Log, emit: Listener, secrets: Secrets) -> None:
        self._files, self._model, self._log, self._emit, self._secrets = files, model, log, emit, secrets

    async def before_step(self, turn: Turn) -> None:
        while turn.mentions:
            self._log.append(await self._note(turn))

    async def before_stop(self, turn: Turn) -> Note | None:
        """Attach what came with steering that arrived after this hook's `before_step`, but before the request."""
        return await self._note(turn) if turn.mentions and not turn.steering else None

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        """Store the attachments that came with their content and were not sent: they cannot be read again later.

        The others are dropped, so that a cancel does not wait for files to be read.
        """
        turn.mentions = [mention for mention in turn.mentions if mention.content is not None]
        await self.before_step(turn)

    async def _note(self, turn: Turn) -> Note:
        count, builder = len(turn.mentions), _NoteBuilder(self._emit, self._secrets)
        mentions = list(dict.fromkeys(turn.mentions))
        for mention in mentions[:MAX_MENTIONS]:
            await self._attach(mention, builder, turn)
        if rest := mentions[MAX_MENTIONS:]:
            builder.report(f"{len(rest)} more were not attached: the limit is {MAX_MENTIONS} a prompt.")
        del turn.mentions[:count]  # Steering may have added more meanwhile.
        self._model.warn_of_media(builder.parts)
        return Note(UserMessage(tuple(builder.parts)), ATTACHMENTS)

    async def _attach(self, mention: Mention, builder: "_NoteBuilder", turn: Turn) -> None:
        cwd, name, content = self._files.cwd, code(mention.uri[:MAX_NAME]), mention.content
        try:
            if target := target_of(mention.uri, cwd):
                path = resolve(cwd, target.path, self._files.policy.rules.roots)
                name = code(display_path(cwd, path))
                name += " (lines {} to {})".format(*target.lines) if target.lines else ""
                self._files.require_undenied(target, path)
                content = await self._files.read(path, target.lines) if content is None else content
                turn.touched.add(path)
            builder.add(name, content)
        except (ToolError, OSError) as error:
            builder.report(f"{name} was not attached: {reason_of(error)}.")


class _NoteBuilder:
    """Collects the attachments of one prompt, within their limits."""

    def __init__(self, emit: Listener, secrets: Secrets) -> None:
        self.parts: list[Text | Media] = []
        self._emit, self._secrets = emit, secrets
        self._text_left, self._media_left = MAX_TOTAL_CHARACTERS, MAX_TOTAL_MEDIA

    def add(self, name: str, content: str | Media | None) -> None:
        match content:
            case None:
                self._add_text(f"The user mentions {name}, which is no file here, so its content is not attached.")
            case Media():
                if len(content.data) > self._media_left:
                    limit = MAX_TOTAL_MEDIA * 3 // 4
                    raise ToolError(f"a prompt takes at most {limit:,} bytes of images and PDFs, audio included")
                self._media_left -= len(content.data)
                self._add_text(f"The user attached {name}:")
                self.parts.append(content)
            case str():
                if self._text_left <= 0:
                    raise ToolError(f"a prompt takes at most {MAX_TOTAL_CHARACTERS:,} characters of attachments")
                whole = self._secrets.hide(content)
                shown = whole[: min(MAX_CHARACTERS, self._text_left)]
                self._text_left -= len(shown)
                self._add_text(f"The user attached {name}:\n{fenced(shown)}")
                if len(shown) < len(whole):
                    self.report(f"Only the first {len(shown):,} of the {len(whole):,} characters of {name} fit.")

    def report(self, problem: str) -> None:
        """Tell both the model and the user."""
        self._emit(Notice(self._add_text(problem)))

    def _add_text(self, text: str) -> str:
        text = self._secrets.hide(replace_surrogates(text))
        self.parts.append(Text(text))
        return text


FEATURE = Feature(setup)
