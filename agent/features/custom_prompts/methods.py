"""The methods with which a client shows, changes and resets the prompts."""

import asyncio
from contextlib import suppress

from pydantic import Field

from ....tools.base import ToolError
from ....tools.paths import resolve
from ....tools.secrets import Secrets
from ...base.errors import UsageError, suggest
from ...config.places import config_file
from ...config.saved_files import delete_file, refuse_hidden_keys, save_file
from ...config.user_files import read_text, reason_of
from ...sessions.methods import Host, Params, Reply
from .files import FOLDER, MAX_CHARACTERS, PROMPTS, Overrides, Prompt


class NamedPrompt(Params):
    name: str = Field(max_length=100)


class SavePrompt(NamedPrompt):
    text: str = Field(max_length=MAX_CHARACTERS, repr=False)


class PromptInfo(Reply):
    name: str
    description: str
    customized: bool
    placeholders: list[str] = Field(description="The names that the text must have, each after a `$`.")
    error: str | None = Field(description="Why the user's text is not used.")


class PromptList(Reply):
    prompts: list[PromptInfo]


class PromptText(PromptInfo):
    text: str
    default_text: str


class ChangedPrompt(Reply):
    trash_id: str | None = Field(description="The entry of the trash that holds the user's earlier text.")


async def list_prompts(host: Host, request: Params) -> PromptList:
    """Lists the prompts of Galley's own that the user can change. The system prompt is `system`."""
    return PromptList(prompts=await asyncio.to_thread(lambda: [_info(it, host.backend.secrets) for it in PROMPTS]))


async def get(host: Host, request: NamedPrompt) -> PromptText:
    """Returns a prompt's text, which is the user's if there is one, and its built-in text."""
    return await asyncio.to_thread(lambda: _text(_named(request.name), host.backend.known_keys()))


async def save(host: Host, request: SavePrompt) -> ChangedPrompt:
    """Replaces a prompt with the user's text, which must have exactly the prompt's placeholders.

    It applies from the prompt's next use. A session that has begun keeps its system prompt.
    """
    prompt, overrides = _named(request.name), _overrides()
    refuse_hidden_keys(request.text)
    try:
        path = overrides.file_of(prompt) or overrides.folder / f"{prompt.name}.md"
        prompt.check(read_text(path, request.text.encode()))
        real = resolve(overrides.folder, str(path))  # Dotfile managers make the file a link, which has to stay one.
    except ToolError as error:
        raise UsageError(f"The text of {prompt.name} is not saved: {reason_of(error)}.") from None
    _, trash_id = await asyncio.to_thread(save_file, real, request.text, real.parent, host.backend.data)
    return ChangedPrompt(trash_id=trash_id)


async def reset(host: Host, request: NamedPrompt) -> ChangedPrompt:
    """Goes back to a prompt's built-in text. The user's text goes to the trash."""
    if not (path := _overrides().file_of(_named(request.name))):
        return ChangedPrompt(trash_id=None)
    folder = path.parent.resolve()
    return ChangedPrompt(trash_id=await asyncio.to_thread(delete_file, folder / path.name, folder, host.backend.data))


def _overrides() -> Overrides:
    return Overrides(config_file().parent / FOLDER)


def _named(name: str) -> Prompt:
    prompts = {prompt.name: prompt for prompt in PROMPTS}
    if name.lower() not in prompts:
        raise UsageError(f'There is no prompt "{name}". {suggest(name, prompts)}')
    return prompts[name.lower()]


def _info(prompt: Prompt, secrets: Secrets) -> PromptInfo:
    problem = _overrides().problem_with(prompt)
    return PromptInfo(
        name=prompt.name,
        description=prompt.description,
        customized=bool(_overrides().file_of(prompt)),
        placeholders=prompt.placeholders,
        error=problem and secrets.hide(problem),
    )


def _text(prompt: Prompt, secrets: Secrets) -> PromptText:
    text = default = prompt.default_text
    if path := _overrides().file_of(prompt):
        with suppress(ToolError, OSError):  # `error` says why it cannot be read.
            text = secrets.hide(read_text(path))
    return PromptText(**dict(_info(prompt, secrets)), text=text, default_text=default)
