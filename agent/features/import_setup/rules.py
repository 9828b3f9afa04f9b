"""Takes over permission rules, so that an allow rule never covers more than it did, nor a restriction less."""

import re
from collections.abc import Callable, Iterable

from ...base.text import code
from ...config.other_agents.claude import translate_settings
from ...config.other_agents.translation import Table
from ...permissions.rules import Rule
from ...permissions.verdict import Effect
from .found import Found, Gap, listing
from .logins import holds_login

MAX_RULES = 3000  # Of one agent.
ALL_KINDS = ("read", "edit", "shell", "fetch", "search", "mcp")
NO_SUCH_TOOL = "Galley has no rules for that tool."
ONE_KIND_FOR_EDITS = 'Galley has one kind of rule for all the tools that change files. See mode = "edit".'


class NoCounterpartError(ValueError):
    """A rule cannot be said in Galley. `gaps` are the calls that it covered."""

    def __init__(self, reason: str, *gaps: Gap) -> None:
        super().__init__(reason)
        self.gaps = gaps


def add_rule(found: Found, effect: Effect, written: str, translate: Callable[[], Iterable[str]]) -> None:
    """`translate` returns Galley's rules for the one that was `written`, or raises a NoCounterpartError."""
    try:
        if len(found.rules) >= MAX_RULES:
            raise NoCounterpartError(f"Only {MAX_RULES:,} rules are read.", Gap())
        for rule in [_checked(effect, text) for text in translate()]:
            found.rules.append((effect, rule))
    except NoCounterpartError as error:
        # The rule is not shortened, since a token that is cut in two could no longer be hidden.
        sentence = f"The {effect} rule {code(written)} is left out. {error}"
        if effect == "allow":
            found.left_out.append(sentence)
        else:
            found.warn(sentence, *error.gaps)


def _checked(effect: Effect, text: str) -> Rule:
    kind, _, pattern = text.removesuffix(")").partition("(")
    if holds_login(text):
        raise NoCounterpartError("No login is copied.", gap_of(kind, pattern))
    try:
        rule = Rule.parse(text)
    except ValueError:
        raise NoCounterpartError(f"Galley's {kind} rules cannot have that pattern.", gap_of(kind, pattern)) from None
    if (effect, kind) == ("allow", "mcp") and not re.fullmatch(r"[^*?\[]+", pattern.partition("__")[0]):
        raise NoCounterpartError("It names no server, so it would also cover those that only Galley has.")
    return rule


def gap_of(kind: str, pattern: str) -> Gap:
    """A command is known by its program. Two patterns of paths or hosts can overlap however they start."""
    return Gap(kind, re.split(r"[\s*?:|;&$'\"\\\[{(]", pattern.lstrip())[0] if kind in ("shell", "mcp") else "")


def command_prefix(prefix: str, effect: Effect) -> str:
    """The rule for the commands that start with this text. Only a restriction also covers a longer last word."""
    if "*" in prefix and effect == "allow":
        raise NoCounterpartError("Its * is plain text there, and would match any text here.")
    is_open = effect != "allow" and " " in prefix.strip() and not prefix.endswith(" ")
    return f"shell({prefix.strip()}{'*' if is_open else ' *'})" if prefix.strip() else "shell"


def add_hooks(found: Found, hooks: Table) -> None:
    """For hooks in Claude Code's form."""
    for event, groups in hooks.items():
        translation = translate_settings({"hooks": {event: groups}}, of_project=False)
        lost = translation.left_out
        for hook in translation.layer.get("hooks", []):
            if holds_login(hook["command"]):
                lost.append(f"A {code(event)} hook is left out. It holds a model's key, and no login is copied.")
            else:
                found.hooks.append(hook)
        for sentence in lost:
            lose_hook(found, event, sentence)


def lose_hook(found: Found, event: str, sentence: str) -> None:
    """A hook that comes before a call may be what stopped it, although a rule allowed it."""
    if re.fullmatch(r"pretooluse|beforetool|before(shell|mcp)execution|beforereadfile", event, re.IGNORECASE):
        found.warn(
            f"{sentence} Such a hook can block calls.", Gap({"beforeshellexecution": "shell"}.get(event.lower()))
        )
    else:
        found.left_out.append(sentence)


def lose_sandbox(found: Found) -> None:
    found.warn("Its commands run in a sandbox. Galley's do so only in the modes `auto` and `plan`.", Gap("shell"))


def name_other_hooks(found: Found, hooks: Table) -> None:
    for event, groups in hooks.items():
        if groups and event not in ("enabled", "disabled", "notifications"):
            lose_hook(found, event, f"The {code(event)} hooks are left out. Their input and output are not Galley's.")


def settle_order(found: Found) -> None:
    """For rules of which the last that matches wins. In Galley the strictest wins, whatever their order."""
    given, found.rules = found.rules, []
    for kind in ALL_KINDS:
        rules = [it for it in given if it[1].kind == kind]
        general = [at for at, (_, rule) in enumerate(rules) if rule.pattern is None]
        if not general:
            found.rules += rules
            continue
        # The last rule for the whole kind overrides those before it. Their restrictions are kept all the same.
        earlier, (effect, rule), later = rules[: general[-1]], rules[general[-1]], rules[general[-1] + 1 :]
        if effect != "allow":
            overridden = (it[1] for it in earlier if it[0] == "allow" and it[1].pattern)
            found.name_left_out(f"These allow rules, which a later rule for all of `{kind}` overrides", overridden)
        if _keeps_general_rule(found, effect, kind, has_exceptions=any(it[0] not in (effect, "deny") for it in later)):
            found.rules.append((effect, rule))
        found.rules += [*(it for it in earlier if it[0] != "allow" and it[1].pattern), *later]


def _keeps_general_rule(found: Found, effect: Effect, kind: str, has_exceptions: bool) -> bool:
    """A restriction of a whole kind would beat its own exceptions. Without it, Galley asks about all but reads."""
    if effect == "allow":
        return kind != "read"
    if (kind, found.mode) == ("edit", "edit"):
        found.left_out.append("The mode `edit`, as a rule restricts all edits.")
        found.mode = None
    if effect == "ask" and kind != "read":
        return False
    if has_exceptions:
        instead = "reads the project without a question" if kind == "read" else "asks instead"
        found.warn(f"The {effect} rule for all of `{kind}` is left out, as it has exceptions. Galley {instead}.")
    return not has_exceptions


def close_gaps(found: Found) -> None:
    """Drops each allow rule, and the mode, that could let through what a lost restriction stopped."""
    gaps = set(found.gaps)
    risky = {rule for effect, rule in found.rules if effect == "allow" and any(_overlaps(rule, it) for it in gaps)}
    if risky:
        names = listing(dict.fromkeys(rule for effect, rule in found.rules if effect == "allow" and rule in risky))
        found.left_out.append(f"These allow rules, as they could allow what a lost restriction stopped: {names}.")
        found.rules = [(effect, rule) for effect, rule in found.rules if effect != "allow" or rule not in risky]
    if found.mode == "edit" and any(gap.kind in (None, "edit") for gap in gaps):
        found.left_out.append("The mode `edit`, as it could allow what a lost restriction stopped.")
        found.mode = None


def _overlaps(rule: Rule, gap: Gap) -> bool:
    if gap.kind not in (None, rule.kind):
        return False
    start, lost = re.sub("['\"]", "", (rule.pattern or "").partition("*")[0]).lower(), gap.start.lower()
    return start.startswith(lost) or lost.startswith(start)
