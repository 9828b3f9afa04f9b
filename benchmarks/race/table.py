"""The targets, and a Markdown table of how the samples meet them."""

from dataclasses import dataclass
from math import inf
from statistics import median

from .agents import BASELINE, DIALECTS, PEERS

Samples = dict[str, dict[str, list]]  # agent, then figure, then one sample a round
LEVEL = 1.3  # rounds differ by this much, so a smaller gap is a tie


@dataclass(frozen=True)
class Target:
    title: str
    figure: str
    words: str = ""  # without them, the row only informs
    ratios: tuple[float, ...] = ()  # to the best rival, at most; one for each dialect that is judged
    limit: float = inf
    rivals: tuple[str, ...] = PEERS
    rival_figure: str = ""
    worst: bool = False  # for counts that must be zero in every round, where a median would hide one


GOOSE = ("goose",)
STEP = "0.33 of goose on chat, half on the others", (0.33, 0.5, 0.5)
CANCEL = f"level ({LEVEL}×)", (LEVEL,) * 3
TARGETS = (
    Target("tool step, wall, ms", "step_ms", *STEP, rivals=GOOSE),
    Target("tool step, CPU, ms", "step_cpu_ms", *STEP, rivals=GOOSE),
    Target("CPU to relay 20,000 deltas, ms", "stream_cpu_ms", "0.25 of goose", (0.25,) * 3, rivals=GOOSE),
    Target(
        "memory after 100 steps, MB",
        "memory_mb",
        "0.53 of goose on chat, below it on the others",
        (0.53, 1, 1),
        rivals=GOOSE,
    ),
    Target("spawn to first text, ms", "first_text_ms", "3 times goose on chat", (3,), rivals=GOOSE),
    Target(
        "the same for `galley acp --connect`, ms",
        "connect_first_text_ms",
        "half of goose",
        (0.5,),
        rivals=GOOSE,
        rival_figure="first_text_ms",
    ),
    Target(
        "the same for `galley run`, ms",
        "run_first_text_ms",
        f"level with goose over ACP ({LEVEL}×)",
        (LEVEL,),
        rivals=GOOSE,
        rival_figure="first_text_ms",
    ),
    Target("prompt to request, 3 s after opening, ms", "prompt_to_request_ms", "under 20", limit=20),
    Target("cancel a stream, ms", "cancel_stream_ms", *CANCEL),
    Target("cancel a command, ms", "cancel_command_ms", *CANCEL),
    Target("children left by a cancel", "children_left", "none", limit=0, worst=True),
    Target("first request, KB", "request_kb", "under 8", limit=8),
    Target("side calls", "side_calls", "none", limit=0, worst=True),
    Target("install, MB", "install_mb", "below the best, and 119", (1,), limit=119),
    Target("install without bytecode, MB", "install_without_bytecode_mb"),
    Target("steps 1 to 100, ms", "early_step_ms", rivals=("floor",)),
    Target("steps 901 to 1,000, ms", "late_step_ms", rivals=("floor",)),
    Target("request at step 950, MB", "late_request_mb", rivals=("floor",)),
    Target("a step's growth, ms a MB of request", "step_ms_per_mb", "at most the floor's", (1,), rivals=("floor",)),
    Target("memory left by 20 sessions, MB", "memory_left_mb", "under 2", limit=2),
    Target("descriptors left by 20 sessions", "descriptors_left", "none", limit=0),
    Target("processes left by 20 sessions", "processes_left", "none", limit=0),
    Target("longest gap beside a busy session, ms", "longest_gap_ms", "under 100", limit=100),
)


def figures(samples: Samples, figure: str, names: tuple[str, ...], worst: bool = False) -> dict[str, float]:
    pick = max if worst else median
    return {name: pick(found) for name in names if (found := samples.get(name, {}).get(figure))}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def verdict(target: Target, ours: dict[str, float], best: float | None) -> str:
    if not target.words:
        return ""
    if any(value > target.limit for value in ours.values()):
        return "**missed**"
    if not target.ratios:
        return "met"
    judged = [(ours[name], ratio) for name, ratio in zip(DIALECTS, target.ratios, strict=False) if name in ours]
    if best is None or not judged:
        return "not compared"
    return "met" if all(value <= ratio * best for value, ratio in judged) else "**missed**"


def row(target: Target, samples: Samples) -> list[str]:
    if not (ours := figures(samples, target.figure, tuple(DIALECTS), target.worst)):
        return []
    rivals = figures(samples, target.rival_figure or target.figure, target.rivals, target.worst)
    rival, best = min(rivals.items(), key=lambda item: item[1], default=("", None))
    return [
        target.title,
        *(number(ours[name]) if name in ours else "" for name in DIALECTS),
        "" if best is None else f"{rival} {number(best)}",
        " / ".join(f"{value / best:.2f}" for value in ours.values()) if best else "",
        target.words,
        verdict(target, ours, best),
    ]


def table(samples: Samples) -> str:
    head = ["figure", "Galley, chat", "responses", "anthropic", "peer", "ratio", "target", "result"]
    rule = ["---", *["--:"] * 5, "---", "---"]
    rows = [head, rule, *(row(target, samples) for target in TARGETS)]
    return markdown(rows)


def comparison(samples: Samples) -> str:
    """Each figure of Galley beside that of the baseline."""
    rows = [["Galley / baseline", "chat", "responses", "anthropic"], ["---", *["--:"] * 3]]
    for target in TARGETS:
        found = figures(samples, target.figure, tuple(samples), target.worst)
        pairs = [(found.get(name), found.get(BASELINE + name)) for name in DIALECTS]
        cells = ["" if None in pair else " / ".join(map(number, pair)) for pair in pairs]
        rows.append([target.title, *cells] if any(cells) else [])
    return markdown(rows)


def markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows if cells)
