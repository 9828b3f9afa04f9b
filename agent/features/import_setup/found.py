"""What a reader has found of one agent's set-up, already in Galley's terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...base.text import code
from ...config.other_agents.translation import Table
from ...permissions.rules import Rule
from ...permissions.verdict import Effect

MAX_NAMED = 30  # Of the names in one sentence.


@dataclass(frozen=True)
class Gap:
    """The calls that a restriction covered at the source, and that nothing covers in Galley."""

    kind: str | None = None  # A kind of rule. None stands for every kind.
    start: str = ""  # The text with which each of those commands, hosts or tools starts.


@dataclass
class Found:
    agent: str
    title: str
    folder: Path
    cwd: Path  # A relative path in an environment variable starts here.
    servers: dict[str, Table] = field(default_factory=dict[str, Table])
    project_servers: Table = field(default_factory=Table)  # Those that it keeps for `cwd` alone, as it wrote them.
    rules: list[tuple[Effect, Rule]] = field(default_factory=list[tuple[Effect, Rule]])
    gaps: list[Gap] = field(default_factory=list[Gap])
    hooks: list[Table] = field(default_factory=list[Table])
    models: list[str] = field(default_factory=list[str])  # One model, under each provider that could serve it.
    mode: str | None = None
    instructions: list[str] = field(default_factory=list[str])
    commands: dict[str, str] = field(default_factory=dict[str, str])  # The text of each file, by the command's name.
    commands_with_agent: list[str] = field(default_factory=list[str])  # Those that choose an agent or a model.
    agents: dict[str, str] = field(default_factory=dict[str, str])
    skills: list[Path] = field(default_factory=list[Path])  # Their folders.
    left_out: list[str] = field(default_factory=list[str])  # Sentences for the user, as are the next three.
    notes: list[str] = field(default_factory=list[str])  # What the user has to do or know for an item to work.
    warnings: list[str] = field(default_factory=list[str])  # The restrictions that will not hold.
    errors: list[str] = field(default_factory=list[str])  # The files of settings that cannot be read.

    def warn(self, sentence: str, *gaps: Gap) -> None:
        self.warnings.append(sentence)
        self.gaps += gaps

    def name_left_out(self, what: str, names: Iterable[object]) -> None:
        if listed := listing(names):
            self.left_out.append(f"{what}: {listed}.")

    def name_other_settings(self, settings: Table, understood: Iterable[str], prefix: str = "") -> None:
        """Only the keys are named, since any value may be a key."""
        others = settings.keys() - {"$schema", *understood}
        self.name_left_out("These settings", sorted(f"{prefix}{key}" for key in others))


def listing(names: Iterable[object]) -> str:
    quoted = [code(name) for name in names]
    rest = f" and {len(quoted) - MAX_NAMED:,} more" if len(quoted) > MAX_NAMED else ""
    return ", ".join(quoted[:MAX_NAMED]) + rest
