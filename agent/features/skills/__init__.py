"""Skills. The system prompt lists them, the model reads one with the `skill` tool, and the user calls one as /NAME."""

import asyncio
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field

from ....prompts.builder import render
from ....providers.messages import UserMessage
from ....tools.base import Access, Action, Tool, ToolContext, ToolError, ToolResult
from ....tools.output import Output
from ....tools.paths import display_path
from ....tools.typed import TypedTool
from ...base.early import EarlyResult
from ...base.errors import suggest
from ...base.events import Listener, Notice
from ...base.text import bullets
from ...config.user_files import resolve_inside
from ...core.command_files.file import CommandFile
from ...core.command_files.runner import CommandRunner
from ...core.feature import Command, Feature, Hook, Part, Phase, SessionContext, Turn
from ...core.sources.search import Search
from ...core.sources.skills import MAX_CHARACTERS, Found, Skill, find_skills
from ...log.entries import Memo
from ...log.log import Log, memos
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW

TOPIC = "skill_called"  # Of the memo that names a skill that the user has called.


def setup(context: SessionContext) -> list[Part]:
    policy, log = context.access.policy, context.log
    found = EarlyResult(partial(find_skills, Search.of(context)))
    return [Skills(found, CommandRunner.of(context), context.parts.has_fixed_command, policy, log, context.emit)]


class Args(BaseModel):
    name: str
    file: str | None = Field(None, description="Another of its files, relative to its folder")


class Skills(Hook):
    phase = Phase.CONTEXT

    def __init__(
        self,
        found: EarlyResult[Found],
        runner: CommandRunner,
        is_taken: Callable[[str], bool],
        policy: Policy,
        log: Log,
        emit: Listener,
    ) -> None:
        self._found, self._runner, self._is_taken = found, runner, is_taken
        self._policy, self._log, self._emit = policy, log, emit
        self._called = {str(memo.get("name")) for memo in memos(log.records, TOPIC)}
        self._tool = TypedTool("skill", "read", Args, self._prepare)

    async def before_turn(self, turn: Turn) -> None:
        for problem in (await self._found.wait()).problems.take():
            self._emit(Notice(problem))

    async def system_prompt(self) -> str:
        skills = sorted((await self._found.wait()).skills.items())
        listing = bullets([f"{name}: {skill.description}" for name, skill in skills if skill.is_for_model])
        return listing and render("skills", __file__, skills=listing)

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        is_wanted = await self._readable() and all(tool.spec.name != "skill" for tool in tools)
        return [*tools, self._tool] if is_wanted else tools

    def offer_commands(self) -> Iterable[Command]:
        """One whose name is taken is offered as /skill:NAME."""
        for skill in self._found.now().skills.values():
            if file := skill.command:
                file = replace(file, name=f"skill:{file.name}") if self._is_taken(file.name) else file
                yield Command(file.name, file.description, partial(self._call, skill, file), file.hint)

    async def _call(self, skill: Skill, file: CommandFile, turn: Turn, arguments: str) -> UserMessage:
        prompt = await self._runner.run(file, turn, arguments, await asyncio.to_thread(self._list_files, skill))
        if not skill.is_for_model:
            self._called.add(skill.name)
            self._log.append(Memo(TOPIC, {"name": skill.name}))
        return prompt

    async def _readable(self) -> dict[str, Skill]:
        skills = (await self._found.wait()).skills
        return {name: skill for name, skill in skills.items() if skill.is_for_model or name in self._called}

    def _list_files(self, skill: Skill) -> str:
        others, folder = bullets(skill.files.other_files(self._policy)), skill.files.main.parent
        return others and render("skill_files", __file__, name=skill.name, folder=folder, files=others)

    async def _prepare(self, args: Args, context: ToolContext) -> Action:
        if not (skill := (skills := await self._readable()).get(args.name)):
            raise ToolError(f'There is no skill "{args.name}". {suggest(args.name, skills)}')
        files, folder = skill.files, skill.files.main.parent
        path = Path(os.path.normpath(folder / args.file)) if args.file else files.main
        if not path.is_relative_to(folder):
            raise ToolError(f"{args.file} is not in this skill's folder. Use read for other files.")

        def read() -> ToolResult:
            text = files.read(path)
            is_whole = len(text) <= MAX_CHARACTERS
            if path == files.main:
                for name, value in skill.variables.items():
                    text = text.replace(f"${{{name}}}", value)
                text = "\n\n".join(filter(None, [text, self._list_files(skill)]))
            return ToolResult(text, is_whole=is_whole)

        async def run(_: Output) -> ToolResult:
            return await asyncio.to_thread(read)

        # A skill is read without a question even outside the session's folders, unless an ask or deny rule names it.
        names = {path, resolve_inside(path, files.project)}
        ruled = tuple(Access("read", str(name)) for name in names if self._policy.restriction("read", name) != ALLOW)
        return Action(f"Read {display_path(folder, path)} of the skill {args.name}", ruled, run)


FEATURE = Feature(setup)
