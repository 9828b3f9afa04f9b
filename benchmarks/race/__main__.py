"""Race Galley against other ACP agents, and print how it meets its targets. See README.md beside this file."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from . import Json, agents
from .chart import chart
from .rounds import Race
from .scenarios import SCENARIOS
from .table import Samples, comparison, table


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    add = parser.add_argument
    add("-a", "--agents", nargs="+", choices=agents.NAMES, default=agents.NAMES, metavar="NAME", help="of %(choices)s")
    add("-s", "--scenarios", nargs="+", choices=SCENARIOS, default=[*SCENARIOS], metavar="NAME", help="of %(choices)s")
    add("-n", "--rounds", type=int, default=3, help="default: 3")
    add("--peers", type=Path, default=os.environ.get("PEERS_DIR"), help="where agents are installed (or $PEERS_DIR)")
    add("--installed", type=Path, metavar="VENV", help="race the Galley of this environment, and build none")
    add("--baseline", type=Path, metavar="VENV", help="also race the Galley of this environment, and compare the two")
    add("--json", type=Path, help="write every sample here")
    add("--svg", type=Path, help="write the chart here")
    add("--scratch", type=Path, help="keep the agents' homes and logs in this folder")
    options = parser.parse_args()
    if not options.peers:
        parser.error("give --peers, or set PEERS_DIR, to the folder that holds or will hold the agents")
    for path in (options.json, options.svg):
        if path and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return options


def install(entrants: list[agents.Agent], build: bool) -> None:
    try:
        for agent in entrants:
            if agent.name in agents.PEERS and not agent.folder.exists():
                agent.install()
        if build and (galley := next((agent for agent in entrants if agent.name in agents.DIALECTS), None)):
            galley.install_checkout()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not install: {error}\nbenchmarks/race/README.md says what the peers' folder must hold.")


def main() -> None:
    options = parse()
    peers = options.peers.resolve()
    galley = (options.installed or peers / "galley").resolve()
    baseline = (options.baseline or galley).resolve()
    names: list[str] = []
    for name in options.agents:  # Each baseline runs next to its twin, so that the two meet the same load.
        names += [name, agents.BASELINE + name] if options.baseline and name in agents.DIALECTS else [name]
    entrants = [agents.load(name, peers, galley, baseline) for name in names]
    install(entrants, build=not options.installed)
    samples: Samples = {agent.name: {} for agent in entrants}

    def record(agent: str, figures: Json) -> None:
        for name, value in figures.items():
            samples[agent].setdefault(name, []).append(value if name == "errors" else round(value, 3))
        if options.json:  # each time, so that an interrupted race keeps its samples
            options.json.write_text(json.dumps(samples, indent=1) + "\n")

    for agent in entrants:
        if agent.name.removeprefix(agents.BASELINE) in ("galley", *agents.PEERS):
            record(agent.name, agent.sizes())
    with TemporaryDirectory(prefix="race-") as temporary:
        (scratch := Path(options.scratch or temporary).resolve()).mkdir(parents=True, exist_ok=True)
        race = Race(names, options.scenarios, options.rounds, *map(str, (peers, galley, baseline, scratch)))
        for sample in race.samples():
            record(**sample)
    print(table(samples))
    if options.baseline:
        print(f"\n{comparison(samples)}")
    if options.svg:
        options.svg.write_text(chart(samples))
    if errors := [f"{name} failed in {error}" for name, found in samples.items() for error in found.get("errors", [])]:
        sys.exit("\n".join([*errors, "The table lacks those samples. To keep the agents' logs, give --scratch."]))


main()
