"""Gives the model what the user has mentioned, ahead of the prompt that mentions it."""

import asyncio
import os
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path

from ...providers.catalog import PDF
from ...providers.messages import Media, Text, UserMessage
from ...tools import text as texts
from ...tools.base import ToolError
from ...tools.files.read import detect_image
from ...tools.paths import display_path, resolve
from ...tools.workspace.base import Workspace
from ..events import Notice
from ..log.entries import Note
from ..log.history import ATTACHMENTS
from ..markdown import code, fenced
from ..mention import Mention
from ..outcome import Outcome
from ..permissions.verdict import ALLOW
from ..turn import Hook, Kit, Turn
from .gaps import warn_of_media
from .targets import Target, target_of

MAX_MENTIONS = 200
MAX_CHARACTERS = 100_000  # of one attachment
MAX_TOTAL_CHARACTERS = 400_000
MAX_TOTAL_MEDIA = 28_000_000  # as base64, which leaves room in the 32 MB that some providers take
MAX_NAME = 300


class Attachments(Hook):
    def __init__(self, touch: Callable[[Path], None]) -> None:
        self._touch = touch

    async def before_step(self, turn: Turn) -> None:
        while turn.mentions:
            turn.kit.log.append(await self._note(turn))

    async def before_stop(self, turn: Turn) -> Note | None:
        """For steering that came in between this hook's look and the request."""
        return await self._note(turn) if turn.mentions and not turn.steering else None

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        """A prompt that stays keeps what only the editor had. Links are not read: a cancel must not wait for that."""
        turn.mentions = [mention for mention in turn.mentions if mention.content is not None]
        await self.before_step(turn)

    async def _note(self, turn: Turn) -> Note:
        count, bundle = len(turn.mentions), _Bundle(turn.kit, self._touch)
        mentions = list(dict.fromkeys(turn.mentions))
        for mention in mentions[:MAX_MENTIONS]:
            await bundle.add(mention)
        if rest := mentions[MAX_MENTIONS:]:
            bundle.report(f"{len(rest)} more were not attached: the limit is {MAX_MENTIONS} a prompt.")
        del turn.mentions[:count]
        warn_of_media(turn.kit, bundle.parts)
        return Note(UserMessage(tuple(bundle.parts)), ATTACHMENTS)


class _Bundle:
    """The attachments of one prompt, within their limits."""

    def __init__(self, kit: Kit, touch: Callable[[Path], None]) -> None:
        self.parts: list[Text | Media] = []
        self._kit, self._touch = kit, touch
        self._text_room, self._media_room = MAX_TOTAL_CHARACTERS, MAX_TOTAL_MEDIA

    async def add(self, mention: Mention) -> None:
        name, content = code(mention.uri[:MAX_NAME]), mention.content
        try:
            if target := target_of(mention.uri, self._kit.cwd):
                path = resolve(self._kit.cwd, target.path)
                name = code(display_path(self._kit.cwd, path))
                name += " (lines {} to {})".format(*target.lines) if target.lines else ""
                self._require_undenied(target, path)
                content = await self._read(path, target) if content is None else content
                self._touch(path)
            self._include(name, content)
        except (ToolError, OSError) as error:
            self.report(f"{name} was not attached: {getattr(error, 'strerror', None) or error}".rstrip(".") + ".")

    def report(self, problem: str) -> None:
        self._kit.emit(Notice(self._say(problem)))

    def _say(self, text: str) -> str:
        text = self._kit.secrets.hide(texts.replace_surrogates(text))
        self.parts.append(Text(text))
        return text

    def _require_undenied(self, target: Target, path: Path) -> None:
        for name in (path, Path(os.path.normpath(self._kit.cwd / target.path))):
            if (verdict := self._kit.policy.objection("read", name)).effect == "deny":
                raise ToolError(verdict.reason)

    async def _read(self, path: Path, target: Target) -> str | Media:
        if path.is_dir():
            return await asyncio.to_thread(self._listing, path)
        return await _file(self._kit.workspace, path, target.lines)

    def _listing(self, folder: Path) -> str:
        shown = (path for path in sorted(folder.iterdir()) if self._kit.policy.objection("read", path) == ALLOW)
        return "\n".join(path.name + "/" * os.path.isdir(path) for path in shown)

    def _include(self, name: str, content: str | Media | None) -> None:
        match content:
            case None:
                self._say(f"The user mentions {name}, which is no file here, so its content is not attached.")
            case Media():
                if len(content.data) > self._media_room:
                    raise ToolError(f"a prompt takes at most {MAX_TOTAL_MEDIA * 3 // 4:,} bytes of images and PDFs")
                self._media_room -= len(content.data)
                self._say(f"The user attached {name}:")
                self.parts.append(content)
            case str():
                if self._text_room <= 0:
                    raise ToolError(f"a prompt takes at most {MAX_TOTAL_CHARACTERS:,} characters of attachments")
                whole = self._kit.secrets.hide(content)
                shown = whole[: min(MAX_CHARACTERS, self._text_room)]
                self._text_room -= len(shown)
                self._say(f"The user attached {name}:\n{fenced(shown)}")
                if len(shown) < len(whole):
                    self.report(f"Only the first {len(shown):,} of the {len(whole):,} characters of {name} fit.")


async def _file(workspace: Workspace, path: Path, lines: tuple[int, int] | None) -> str | Media:
    data = (await workspace.read(path)).data
    image = detect_image(path.name, data)
    if image or data.startswith(b"%PDF-"):
        return Media(image.media_type if image else PDF, b64encode(data).decode(), texts.replace_surrogates(path.name))
    text = (await asyncio.to_thread(texts.TextFile, path.name, data)).view
    if not lines:
        return text
    first, last = lines
    if first > (total := texts.count_lines(text)):
        raise ToolError(f"it has only {texts.pluralize(total, 'line')}")
    return "\n".join(text.split("\n", last)[first - 1 : last])
