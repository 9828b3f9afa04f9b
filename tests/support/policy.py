"""Asks the policy about one access, for tests with more cases than are worth a session each."""

from galley.agent.permissions.policy import Policy
from galley.agent.permissions.rules import Rulebook
from galley.tools.base import Access


def effect_of(project, kind, target, deny, is_bash=True):
    """In the mode `unrestricted`, so that only the rules decide."""
    rules = Rulebook((project,))
    rules.add("deny", deny)
    return Policy(rules, (), project / "scratch", is_bash).decide(Access(kind, str(target)), "unrestricted").effect
