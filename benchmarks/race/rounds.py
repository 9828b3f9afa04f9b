"""The rounds, run where there is only loopback and a private /tmp. Figures come out as JSON lines."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from . import CHECKOUT, Figures, Json, agents, processes
from .model import Model
from .run import Run
from .scenarios import AFTER_START, ENTRANTS, FIRST_ROUND_ONLY, SCENARIOS, start

UNSHARE = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
TMP = Path("/tmp")

Scenario = Callable[[Run], Figures]


@dataclass(frozen=True)
class Race:
    agents: list[str]
    scenarios: list[str]
    rounds: int
    peers: str
    galley: str
    baseline: str
    scratch: str

    def samples(self) -> Iterator[Json]:
        command = [*UNSHARE, sys.executable, "-m", __name__, json.dumps(asdict(self))]
        with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE) as inside:
            yield from map(json.loads, inside.stdout or ())
        if inside.returncode:
            sys.exit("The race broke off. It needs Linux, `ip`, and leave to make namespaces with `unshare`.")


def isolate(race: Race) -> None:
    """The scratch folder becomes /tmp, where codex's sandbox leaves litter. It stays on disk: a sync has its cost."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The network namespace has more than loopback.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for needed in map(
        Path, sorted({str(CHECKOUT), sys.prefix, sys.base_prefix, race.peers, race.galley, race.baseline})
    ):
        if needed.is_relative_to(TMP) and needed.exists():
            (kept := race.scratch / needed.relative_to(TMP)).mkdir(parents=True, exist_ok=True)
            subprocess.run(["mount", "--bind", needed, kept], check=True)
    subprocess.run(["mount", "--rbind", race.scratch, TMP], check=True)


def play(agent: agents.Agent, scenarios: list[Scenario]) -> Iterator[Json]:
    """Play the scenarios in one process of the agent. Its HOME lasts for the whole race."""
    with Model(agent.tools["read"]["name"]) as model:
        run = Run(agent, TMP / "agents" / agent.name, model)
        try:
            for scenario in scenarios:
                yield {"load_average": os.getloadavg()[0], **scenario(run)}
        except Exception as error:  # a failing agent is a result, and the race goes on
            yield {"errors": f"{scenario.__name__}: {error!r}"}
        finally:
            processes.kill_tree()


def heats(race: Race, round: int) -> Iterator[tuple[str, list[Scenario]]]:
    chosen = [scenario for name, scenario in SCENARIOS.items() if name in race.scenarios]
    together = [scenario for scenario in chosen if scenario in AFTER_START]
    groups = [[start, *together]] if together or start in chosen else []
    apart = (start, *AFTER_START, *(FIRST_ROUND_ONLY if round else ()))
    groups += [[scenario] for scenario in chosen if scenario not in apart]
    first = round % len(race.agents)  # each round begins with another agent
    for group in groups:
        for name in race.agents[first:] + race.agents[:first]:
            if entered := [it for it in group if name.removeprefix(agents.BASELINE) in ENTRANTS[it]]:
                yield name, entered


def warm_up(run: Run) -> Figures:
    """A first start fills an empty HOME and the disk's cache, and does not count."""
    run.open()
    run.say("Hello.")
    return {}


def main(race: Race) -> None:
    isolate(race)
    processes.adopt_orphans()
    sys.setswitchinterval(0.0005)  # the model and the client share this interpreter
    plan = [(name, [warm_up]) for name in race.agents]
    plan += [heat for round in range(race.rounds) for heat in heats(race, round)]
    for number, (name, scenarios) in enumerate(plan, 1):
        print(f"{number}/{len(plan)} {name}:", *(scenario.__name__ for scenario in scenarios), file=sys.stderr)
        for figures in play(agents.load(name, Path(race.peers), Path(race.galley), Path(race.baseline)), scenarios):
            print(json.dumps({"agent": name, "figures": figures}), flush=True)


if __name__ == "__main__":
    main(Race(**json.loads(sys.argv[1])))
