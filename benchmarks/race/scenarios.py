"""What is measured. A scenario takes a Run, and returns named figures."""

import json
import subprocess
import sys
from itertools import pairwise
from statistics import median
from time import perf_counter, sleep

from support.model import stall, text

from . import Figures, processes
from .agents import BASELINE, DIALECTS, NAMES, PEERS
from .model import TICKING
from .run import HELLO, PATIENCE, PROMPT, Run, ms, require, until

DELTAS = [f"w{number} " if number % 12 else f"w{number}\n" for number in range(20_000)]


def start(run: Run) -> Figures:
    run.open()
    first_text = run.say(HELLO)
    sleep(1)  # for titles and other side calls
    return {
        "first_text_ms": ms(run.spawned, first_text),
        "request_kb": len(run.model.turns[0].raw) / 1000,
        "side_calls": len(run.model.requests) - 1,
    }


def cancel(run: Run) -> Figures:
    turn = run.prompt(text(HELLO) + stall())
    require(until(lambda: not run.model.script), "the model was not asked")
    sleep(0.3)
    stream_ms = run.cancel(turn)
    # A script, because to kill a command is easier than to kill its child.
    (run.work / "slow_test.sh").write_text("echo testing\nsleep 30\necho passed\n")
    turn = run.prompt(run.call("shell", command="sh slow_test.sh"))
    require(until(lambda: processes.running("sleep")), "the command was not run")
    sleep(0.3)
    command_ms = run.cancel(turn)
    until(lambda: not processes.running("sleep"), 0.5)
    processes.kill(left := processes.running("sleep"))
    return {"cancel_stream_ms": stream_ms, "cancel_command_ms": command_ms, "children_left": len(left)}


def loop(run: Run) -> Figures:
    before = processes.cpu_ms()
    steps = run.read_files(100)
    return {
        "step_ms": median(step.ms for step in steps),
        "step_cpu_ms": (processes.cpu_ms() - before) / len(steps),
        "memory_mb": processes.rss_mb(),
    }


def stream(run: Run) -> Figures:
    before = processes.cpu_ms()
    run.say(*DELTAS)
    return {"stream_cpu_ms": processes.cpu_ms() - before}


def headless(run: Run) -> Figures:
    run.model.replies(text(HELLO))
    process = run.spawn(["galley", "run", "--output", "jsonl", PROMPT], stdin=subprocess.DEVNULL)
    times = [perf_counter() for line in process.stdout or () if json.loads(line)["type"] == "text"]
    require(process.wait() == 0 and times, "galley run failed")
    return {"run_first_text_ms": ms(run.spawned, times[0])}


def connect(run: Run) -> Figures:
    """The server is that of the rig's own environment, which has the extra. It has served one turn before."""
    server = run.spawn([sys.executable, "-m", "galley.agent.cli.main", "serve", "--port", "0"])
    url = server.stdout.readline().decode().strip() if server.stdout else ""
    require(url, "galley serve did not start")
    run.command += ["--connect", url]
    run.open()
    run.say(HELLO)
    sleep(1)
    run.open()
    first_text = run.say(HELLO)
    return {"connect_first_text_ms": ms(run.spawned, first_text)}


def idle(run: Run) -> Figures:
    run.open()
    sleep(3)
    sent = perf_counter()
    run.say(HELLO)
    return {"prompt_to_request_ms": ms(sent, run.model.turns[0].received)}


def long(run: Run) -> Figures:
    """1,000 reads of 1 KB in one turn, which still fit the context window."""
    if run.agent.name.removeprefix(BASELINE) in DIALECTS:
        with (run.home / "galley/config.toml").open("a") as config:
            config.write("limits.max_steps = 2000\n")
    run.open()
    steps = run.read_files(1000, lines=16)
    early, late = (median(step.ms for step in part) for part in (steps[:100], steps[-100:]))
    return {
        "early_step_ms": early,
        "late_step_ms": late,
        "late_request_mb": steps[-50].request_mb,
        "step_ms_per_mb": (late - early) / (steps[-50].request_mb - steps[50].request_mb),
    }


def sessions(run: Run) -> Figures:
    def held_after(count: int) -> Figures:
        for _ in range(count):
            run.new_session()
            run.read_files(10)
            run.prompt(run.call("shell", command="echo $((6 * 7))th"), text("Done.\n")).result(PATIENCE)
            require("42th" in run.model.turns[-1].tool_results[-1], "the command was not run")
            run.client.request("session/close", sessionId=run.session).result(PATIENCE)
        sleep(0.5)
        return {
            "memory_left_mb": processes.rss_mb(),
            "descriptors_left": processes.descriptors(),
            "processes_left": len(processes.tree()),
        }

    run.open()
    before = held_after(3)  # what is loaded once is no leak
    return {name: held - before[name] for name, held in held_after(20).items()}


def neighbour(run: Run) -> Figures:
    """One session streams steadily, while another opens, reads 100 files and relays the deltas."""
    run.open()
    steady, turn = run.session, run.prompt(TICKING)
    require(until(lambda: run.client.texts), "the steady stream did not begin")
    run.new_session()
    run.read_files(100)
    run.say(*DELTAS)
    run.model.enough.set()
    end = turn.result(PATIENCE).at
    times = [shown.at for shown in run.client.texts if shown.session == steady]
    return {"longest_gap_ms": max(ms(*pair) for pair in pairwise([*times, end]))}


# Who takes part in each.
ENTRANTS = {
    start: NAMES,
    cancel: (*DIALECTS, *PEERS),
    loop: NAMES,
    stream: NAMES,
    headless: ("galley",),
    connect: ("galley",),
    idle: tuple(DIALECTS),
    long: ("galley", "floor"),
    sessions: ("galley",),
    neighbour: ("galley",),
}
AFTER_START = (cancel, loop, stream)  # these go on in the session of `start`, because some peers take 4 s to open one
FIRST_ROUND_ONLY = (long, sessions, neighbour)
SCENARIOS = {scenario.__name__: scenario for scenario in ENTRANTS}
