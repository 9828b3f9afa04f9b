import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ...providers.base import Provider
from ..api import Result, open_session
from ..api.values import failure_result
from ..base.errors import GalleyError, UsageError
from ..base.signals import on_stop_signal
from ..core.turn import usable_schema
from ..wiring import Feature
from . import ExitCode
from .prompt_argument import reject_unknown_flag
from .starting_point import StartingPoint
from .terminal.keyboard import has_terminal
from .terminal.progress import Format, PlainProgress, open_progress, print_event, print_result
from .terminal.streams import print_err, read_prompt
from .turn_flags import TurnFlags

MAX_SCHEMA_BYTES = 1 << 20
NO_ANSWER = "The model ended without an answer. Any changes that it made are kept. Use --continue to ask it again."


@dataclass(frozen=True)
class HeadlessRun:
    """One prompt, run in a session that is opened for it and closed afterwards."""

    cwd: Path
    prompt: str
    settings: dict[str, Any] = field(default_factory=dict[str, Any])
    features: Sequence[Feature] = field(default=(), kw_only=True)
    files: Sequence[Path] = ()
    schema: dict[str, Any] | None = None
    instructions: str | None = None
    resume: str | None = None
    provider: Provider | None = None
    fork: bool = False

    async def run(self, progress: PlainProgress, print_events: bool = False) -> Result:
        new_session = open_session(
            self.cwd,
            settings=self.settings,
            _features=self.features,
            _front_end=progress,
            answer=None if has_terminal() else False,
            instructions=self.instructions,
            resume=self.resume,
            provider=self.provider,
            fork=self.fork,
        )
        try:
            async with new_session as session:
                if on_event := print_event if print_events else None:
                    on_event({"type": "session", "sessionId": session.id})
                with on_stop_signal(session.cancel):
                    return await session.run(self.prompt, files=self.files, schema=self.schema, on_event=on_event)
        finally:
            progress.stop()


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunFlags(TurnFlags):
    output: Annotated[Format, Parameter(help="Print the answer, a JSON result, or JSON events.")] = "text"
    schema: Annotated[Path | None, Parameter(help="A JSON Schema that the answer must fit.")] = None
    recipe: Annotated[Path | None, Parameter(help="A YAML or JSON recipe. Other flags override it.")] = None
    param: Annotated[list[str] | None, Parameter(help="A recipe's parameter, as KEY=VALUE. Repeatable.")] = None
    fail_on_denied: Annotated[bool, Parameter(help="Exit with 5 if a tool call was refused.")] = False


NO_FLAGS = RunFlags()


def run(
    prompt: Annotated[str | None, Parameter(allow_leading_hyphen=True, validator=reject_unknown_flag)] = None,
    /,
    *,
    flags: RunFlags = NO_FLAGS,
) -> int:
    """Run one prompt. The answer goes to stdout, and progress to stderr.

    Args:
        prompt: What to do. Piped stdin is added to it. To use stdin alone, leave the prompt out or give -.
    """
    try:
        headless = _prepare_run(prompt, flags)
        progress = open_progress(flags.output)
        result = asyncio.run(headless.run(progress, print_events=flags.output == "jsonl"))
    except GalleyError as error:
        print_result(result := failure_result(error), flags.output)
        return result.exit_code
    if flags.fail_on_denied and result.denied and result.exit_code == ExitCode.DONE:
        result = replace(result, error=f"Refused: {', '.join(result.denied)}", exit_code=ExitCode.DENIED)
    if result.exit_code == ExitCode.DONE and result.steps and not result.text.strip():
        result = replace(result, error=NO_ANSWER, exit_code=ExitCode.FAILED)
    print_result(result, flags.output, progress)
    return result.exit_code


def _prepare_run(prompt: str | None, flags: RunFlags) -> HeadlessRun:
    start = flags.starting_point()
    headless = _read_inputs(prompt, flags, start)
    cwd = start.enter(headless.settings)
    return replace(headless, cwd=cwd, files=start.copies_of(headless.files), resume=start.resume, fork=start.fork)


def _read_inputs(prompt: str | None, flags: RunFlags, start: StartingPoint) -> HeadlessRun:
    cwd, settings, files = start.folder, flags.settings(), flags.attachments(start)
    schema = _read_schema(flags.schema) if flags.schema else None
    if flags.recipe is None:
        if flags.param:
            raise UsageError("--param is for a recipe. Name one with --recipe FILE.")
        return HeadlessRun(cwd, read_prompt(prompt), settings, files, schema)

    from ..features.recipes.filling import fill_for_run
    from ..features.recipes.headless import feature_of

    recipe = fill_for_run(flags.recipe, flags.param or (), cwd, settings, start.counterpart)
    for notice in recipe.notices:
        print_err(notice)
    texts = [recipe.prompt, read_prompt(prompt)] if prompt or not recipe.prompt else [read_prompt(recipe.prompt)]
    prompt = "\n\n".join(filter(None, texts))
    schema = recipe.schema if schema is None else schema
    features = [feature_of(recipe, may_choose_model="model" not in settings)]
    return HeadlessRun(cwd, prompt, recipe.settings, files, schema, recipe.instructions, features=features)


def _read_schema(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SCHEMA_BYTES + 1)
        if len(data) > MAX_SCHEMA_BYTES:
            raise ValueError(f"it is over the limit of {MAX_SCHEMA_BYTES >> 20} MB")
        return usable_schema(json.loads(data))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"--schema: cannot read {path} as JSON: {getattr(error, 'strerror', error)}.") from None
