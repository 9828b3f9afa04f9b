"""/permissions, which lists the rules and revokes lasting answers."""

from ...base.errors import UsageError
from ...base.text import bullets, code
from ...core.gate import AccessRules
from ...core.turn import Turn
from ...permissions.rules import KINDS
from ...permissions.verdict import Effect

EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")


async def permissions(access: AccessRules, turn: Turn, argument: str) -> str:
    verb, _, which = argument.partition(" ")
    if verb and (verb.lower() != "revoke" or not which.strip()):
        raise UsageError("Use /permissions to list the rules, and /permissions revoke NUMBER, RULE or all.")
    return await _revoke(access, which.strip()) if verb else _describe(access)


def _describe(access: AccessRules) -> str:
    lasting, rulebook = access.lasting_answers(), access.policy.rules
    rules = [(effect, str(rule)) for effect in EFFECTS for kind in KINDS for rule in rulebook.of(effect, kind)]
    configured = bullets([f"{effect} {code(rule)}" for effect, rule in rules if (effect, rule) not in lasting])
    answers = "\n".join(f"{number}. {effect} {code(rule)}" for number, (effect, rule) in enumerate(lasting, 1))
    sections = [
        f"The mode is {code(access.mode)}.",
        f"Rules from the configuration:\n\n{configured}" if configured else "The configuration has no rules.",
        f"Your lasting answers, which `/permissions revoke NUMBER` takes back:\n\n{answers}" if answers else "",
    ]
    return "\n\n".join(filter(None, sections))


async def _revoke(access: AccessRules, which: str) -> str:
    if not (revoked := await access.revoke(lambda number, rule: which in ("all", str(number), rule))):
        raise UsageError(f"You have given no lasting answer {code(which)}. /permissions lists them.")
    return f"Revoked: {', '.join(f'{effect} {code(rule)}' for effect, rule in revoked)}."
