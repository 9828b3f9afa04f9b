"""Which model an agent runs on. A stranger's file cannot send the code elsewhere, or raise the price."""

from dataclasses import dataclass

from ....providers.catalog import price_of
from ...base.text import code
from ...config.models import Models
from ...core.sources.agent_file import Agent


@dataclass(frozen=True)
class ModelChoice:
    model: str | None
    refusal: str = ""  # For the user: why the model that the file names is not used.


def choose_model(agent: Agent, current: str | None, models: Models) -> ModelChoice:
    """`current` is the session's model. Prices may take a moment to load, so call this in a thread."""
    if not (agent.model and current):
        return ModelChoice(current)
    # Behind a gateway, the maker's name is part of the prefix, as in openrouter/anthropic/claude-sonnet-5.5.
    prefix = current.rpartition("/")[0]
    siblings = [it for it in (current, *models.usable()) if it.rpartition("/")[0] == prefix]
    wanted = agent.model if "/" in agent.model else _find(agent.model.lower(), siblings) or current
    if agent.is_trusted or wanted == current or (wanted in siblings and _costs_no_more(wanted, current, models)):
        return ModelChoice(wanted)
    return ModelChoice(
        current,
        f"The agent {code(agent.name)} runs on the session's model, and not on {code(wanted)}. A file in "
        "`.claude/agents` may choose only a model of the same provider that is known to cost no more. "
        "To allow it, copy the file to `.galley/agents` and run `galley trust`.",
    )


def _find(name: str, model_ids: list[str]) -> str | None:
    """The model that has this name, or else the first whose name holds it, as with `sonnet`."""
    names = {it: it.rpartition("/")[2].lower() for it in model_ids}
    return min((it for it in names if name in names[it]), key=lambda it: names[it] != name, default=None)


def _costs_no_more(wanted: str, current: str, models: Models) -> bool:
    new, old = (price_of(models.describe(it)) for it in (wanted, current))
    return bool(new and old and new.input <= old.input and new.output <= old.output)
