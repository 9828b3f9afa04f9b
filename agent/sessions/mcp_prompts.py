"""An MCP server's prompt as a slash command."""

import re
from base64 import b64encode

from ...providers.messages import Media, Text, UserMessage
from ...tools.base import ToolError
from ...tools.mcp.base import OfferedPrompt
from ...tools.mcp.server import Server
from ..errors import UsageError
from ..turn import Command, Turn


def command_name(server: Server, prompt: str) -> str:
    return re.sub(r"\s+", "-", f"{server.name}:{prompt}".lower())


def prompt_command(server: Server, prompt: OfferedPrompt) -> Command:
    name = command_name(server, prompt.name)
    hint = " ".join(argument if required else f"[{argument}]" for argument, required in prompt.arguments.items())

    async def run(turn: Turn, text: str) -> UserMessage:
        values = _split(text, len(prompt.arguments))
        given = dict(zip(prompt.arguments, values, strict=False))
        if missing := [it for it, required in prompt.arguments.items() if required and it not in given]:
            raise UsageError(f"Give {' and '.join(missing)}: /{name} {hint}")
        hide = turn.kit.secrets.hide
        try:
            result = await server.request(lambda connection: connection.prompt(prompt.name, given))
        except ToolError as error:
            raise UsageError(hide(str(error))) from None
        images = (Media(image.media_type, b64encode(image.data).decode()) for image in result.images)
        return UserMessage((Text(hide("\n\n".join([result.text, *values[len(given) :]]))), *images))

    return Command(name, prompt.description, run, hint or None)


def _split(text: str, count: int) -> list[str]:
    """Words, or phrases in double quotes. The last value is all that remains."""
    values: list[str] = []
    while len(values) < count - 1 and (word := re.match(r'(?:"([^"]*)"|(\S+))\s*', text)):
        values.append(word[2] or word[1])
        text = text[word.end() :]
    return [*values, re.sub(r'^"([^"]*)"$', r"\1", text)] if text else values
