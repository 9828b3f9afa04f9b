"""The small built-in slash commands: /model, /mode, /permissions, /init, /review and /fork."""

import asyncio
from contextlib import closing
from functools import partial
from itertools import islice

from ....providers.messages import UserMessage
from ...base.errors import UsageError
from ...base.text import bullets, code, escape_controls, shorten
from ...core.feature import AccessRules, Choices, Command, Feature, Part, SessionContext, Turn
from ...core.prompts import Prompts
from ...log.entries import Aside, Choice, Record
from ...log.log import Log
from ...permissions.rules import KINDS
from ...permissions.verdict import MODES, Effect
from ...permissions.wording import doubtful_rules, in_words
from ...sessions.stored import StoredSessions

EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")

MAX_RULE_WARNINGS = 5


def setup(context: SessionContext) -> list[Part]:
    doubts = islice(doubtful_rules(context.access.policy.rules), MAX_RULE_WARNINGS)
    context.warnings.extend(map(escape_controls, doubts))
    rules = partial(_permissions, context.access)
    fork = partial(_fork, context.log, StoredSessions(context.data, context.secrets))
    init, review = partial(_init, Prompts(context.parts)), partial(_review, Prompts(context.parts))
    return [
        Command("model", "Show or change the model", partial(_pick, context.choices, "model"), "[model]"),
        Command("mode", "Show or change the mode", partial(_pick, context.choices, "mode"), "[mode]"),
        Command("permissions", "List the rules, or revoke a lasting answer", rules, "[revoke NUMBER|all]"),
        Command("init", "Write an AGENTS.md for this project", init, "[wishes]"),
        Command("review", "Review the uncommitted changes, or what you name", review, "[what]"),
        Command("fork", "Save a copy of the conversation as a new session", fork, "[title]"),
    ]


async def _pick(choices: Choices, option: str, turn: Turn, value: str) -> str:
    if value:
        choices.choose(option, value if option == "model" else value.lower())
    now = f"The {option} is {code(getattr(choices.current, option) or 'not set up')}."
    if value:
        return now
    modes = [f"{code(mode)}: {text}" for mode, text in MODES.items()]
    others = bullets(modes if option == "mode" else [*map(code, choices.usable_models())])
    return f"{now} To change it, add one to {code(f'/{option}')}:\n\n{others}"


async def _init(prompts: Prompts, turn: Turn, wishes: str) -> UserMessage:
    return UserMessage.of(prompts.render("init", __file__, wishes=wishes))


async def _review(prompts: Prompts, turn: Turn, what: str) -> UserMessage:
    return UserMessage.of(prompts.render("review", __file__, what=what or "the uncommitted changes"))


async def _fork(log: Log, stored: StoredSessions, turn: Turn, title: str) -> str:
    """A command cannot move its client to another session, so the user is told how to open the copy."""
    origin = Aside(f"This session is a fork of {code(log.header.id)}.", "answer")
    copy = await asyncio.to_thread(_closed_fork, stored, list(log.records), shorten(title) or None, origin)
    return (
        f"Saved a copy of this conversation as the session {code(copy)}. You are still in the original. "
        f"Open the copy from the list of sessions, or with {code(f'galley run --session {copy[:8]}')}."
    )


def _closed_fork(stored: StoredSessions, records: list[Record], title: str | None, origin: Aside) -> str:
    with closing(stored.fork_of(records, Choice(title=title), origin)) as copy:
        return copy.header.id


async def _permissions(access: AccessRules, turn: Turn, argument: str) -> str:
    verb, _, which = argument.partition(" ")
    if verb and (verb.lower() != "revoke" or not which.strip()):
        raise UsageError("Use /permissions to list the rules, and /permissions revoke NUMBER, RULE or all.")
    return await _revoke(access, which.strip()) if verb else _describe_rules(access)


def _describe_rules(access: AccessRules) -> str:
    lasting, rulebook = access.lasting_answers(), access.policy.rules
    rules = [(effect, str(rule)) for effect in EFFECTS for kind in KINDS for rule in rulebook.of(effect, kind)]
    configured = bullets(
        [f"{effect} {code(rule)}" for effect, rule in dict.fromkeys(rules) if (effect, rule) not in lasting]
    )
    answers = "\n".join(f"{number}. {_describe_answer(*answer)}" for number, answer in enumerate(lasting, 1))
    sections = [
        f"The mode is {code(access.mode)}.",
        f"Rules from the configuration:\n\n{configured}" if configured else "The configuration has no rules.",
        f"Your lasting answers, which `/permissions revoke NUMBER` takes back:\n\n{answers}" if answers else "",
    ]
    return "\n\n".join(filter(None, sections))


def _describe_answer(effect: Effect, rule: str) -> str:
    """A deny rule with no pattern covers more than the words for an allow rule say."""
    has_words = effect == "allow" or "(" in rule
    return f"{effect} {in_words(rule, code)} ({code(rule)})" if has_words else f"{effect} {code(rule)}"


async def _revoke(access: AccessRules, which: str) -> str:
    if not (revoked := await access.revoke(lambda number, rule: which in ("all", str(number), rule))):
        raise UsageError(f"You have given no lasting answer {code(which)}. /permissions lists them.")
    return f"Revoked: {', '.join(_describe_answer(*answer) for answer in revoked)}."


FEATURE = Feature(setup)
