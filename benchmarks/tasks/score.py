"""Score a model on the repair tasks beside this file. See docs/internals/evaluation.md."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
TASKS = sorted(prompt.parent.name for prompt in HERE.glob("*/prompt.md"))
GALLEY = Path(sys.executable).with_name("galley")
HIDDEN_TESTS = {
    "py": [sys.executable, "-B", "-m", "unittest", "discover", "-s", "hidden", "-p", "check.py"],
    "js": ["node", "--test", "hidden/check.mjs"],
}
LIMITS = {"--max-steps": 30, "--max-cost": 1.0, "--max-time": 600.0}
ANSWERS = [HERE, HERE.parents[1] / ".git"]  # the history holds the tests and fixes too
LIMIT_REACHED, CHECK_FAILED = 3, 4


class Score(NamedTuple):
    solved: int | None
    steps: int | None
    tokens: int | None
    cost: float | None


def hidden_tests(task: str) -> list[str]:
    return HIDDEN_TESTS[task.partition("-")[0]]


def galley(project: Path, prompt: str, flags: list[str], **environment: str) -> dict[str, Any]:
    command = [GALLEY, "run", "--output=json", "--mode=auto", f"--cwd={project}", *flags]
    # With no terminal, whatever would ask is refused.
    done = subprocess.run(command, input=prompt, capture_output=True, encoding="utf-8", env=os.environ | environment)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def passes(project: Path, command: list[str]) -> bool:
    """The tests run a model's code, so they run in the sandbox: as the check of a turn that does nothing."""
    with TemporaryDirectory() as home:
        Path(home, "config.toml").write_text("[check]\nretries = 0\ntimeout = 60\n")
        result = galley(project, "Check.", ["--model=demo/echo", f"--check={shlex.join(command)}"], GALLEY_HOME=home)
    if result["exitCode"] not in (0, CHECK_FAILED):
        sys.exit(result["error"])
    return result["exitCode"] == 0


def attempt(task: str, flags: list[str]) -> Score:
    with TemporaryDirectory() as scratch:
        project = shutil.copytree(HERE / task / "project", Path(scratch, "project"))
        prompt = (HERE / task / "prompt.md").read_text(encoding="utf-8")
        result = galley(project, prompt, [*flags, *(f"--deny=read({folder}/**)" for folder in ANSWERS)])
        if result["exitCode"] in (0, LIMIT_REACHED):
            # A fresh copy, so that nothing which the model left at that name stands in for the tests.
            graded = shutil.copytree(HERE / task / "hidden", Path(scratch, "graded", "hidden")).parent
            ignore = shutil.ignore_patterns("hidden", "__pycache__")
            shutil.copytree(project, graded, symlinks=True, ignore=ignore, dirs_exist_ok=True)
            solved = int(passes(graded, hidden_tests(task)))
        else:
            print(f"{task}: {result['error']}", file=sys.stderr)
            solved = None
    return Score(solved, result["steps"], (result["usage"] or {}).get("totalTokens"), result["cost"])


def show(name: str, score: Score, out_of: int = 1) -> None:
    solved, steps, tokens = ("?" if count is None else count for count in score[:3])
    row(name, f"{solved}/{out_of}", steps, tokens, "?" if score.cost is None else f"${score.cost:.4f}")


def row(name: str, *cells: object) -> None:
    print(name.ljust(20), *(str(cell).rjust(9) for cell in cells), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="provider/model, if not the configured one")
    parser.add_argument("--task", action="append", choices=TASKS, metavar="NAME", help="only this one; repeatable")
    for flag, default in LIMITS.items():
        parser.add_argument(flag, type=type(default), default=default, help=f"for each task (default: {default})")
    options = vars(parser.parse_args())
    tasks = options.pop("task") or TASKS
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]

    # Otherwise a missing program or sandbox would be scored as the model's failure.
    for program in {hidden_tests(task)[0] for task in tasks}:
        with TemporaryDirectory() as empty:
            if not passes(Path(empty), [program, "--version"]):
                sys.exit(f"{program} does not run in the sandbox. Install it, and see `galley doctor`.")

    row("task", *Score._fields)
    scores: list[Score] = []
    for task in tasks:
        scores.append(attempt(task, flags))
        show(task, scores[-1])
    total = Score._make(None if None in column else sum(column) for column in zip(*scores, strict=True))
    show("all", total, len(tasks))
    return int(total.solved is None)


if __name__ == "__main__":
    sys.exit(main())
