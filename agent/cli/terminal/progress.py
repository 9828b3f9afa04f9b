"""What a headless turn prints, and the questions that it asks."""

import asyncio
import json
import os
import shlex
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from ...api import Event, PermissionRequest, Result
from ...api.values import Verdict
from .streams import answer, tell

TAIL_LINES = 6
ANSWERS: dict[str, Verdict] = {"y": True, "yes": True}
LASTING_ANSWERS: dict[str, Verdict] = {"always": "always", "never": "never"}


class PlainProgress:
    def __init__(self) -> None:
        # Whether a message is the final answer, which belongs on stdout, is known only from what follows it.
        self.held: list[Event] = []
        self._announced: set[str] = set()
        self._diffed: set[str] = set()

    def line(self, text: str, style: str = "") -> None:
        tell(text)

    def show(self, event: Event) -> None:
        match event["type"]:
            case "text":
                if self.held and self.held[0]["messageId"] != event["messageId"]:
                    self.held.clear()
                self.held.append(event)
            case "tool_call":
                self._show_call(event)
            case "notice":
                self.line(event["text"], "yellow")
            case "plan":
                for entry in event["entries"]:
                    self.line(f"  [{'x' if entry['status'] == 'completed' else ' '}] {entry['content']}", "dim")
            case "compaction":
                self.line("The earlier conversation was summarised, to make room in the model's context.", "yellow")
            case _:
                pass

    def show_diffs(self, call: Event) -> None:
        if call["id"] not in self._diffed:
            self._diffed.add(call["id"])
            for diff in call["diffs"]:
                self.line(f"  {diff['path']}", "bold")
                for text in diff["lines"]:
                    self.line(f"  {text}", {"+": "green", "-": "red"}.get(text[:1], "dim"))

    async def approve(self, request: PermissionRequest) -> Verdict:
        if not is_at_terminal():
            rules = " ".join(f"--allow {shlex.quote(rule)}" for rule in request.rules)
            flags = " or ".join(filter(None, [rules, request.mode and f"--mode {request.mode}"]))
            self.line(f"  There is no terminal to ask on. {flags or 'No flag'} would allow it.")
            return None
        self.show_diffs(request.call)
        self.line(f"{'Run' if request.call['kind'] == 'execute' else 'Allow'}: {request.call['title']}", "bold")
        if request.reason:
            self.line(f"This asks because {request.reason}.", "yellow")
        if request.rules:
            self.line(f"Type always or never to settle {', '.join(request.rules)} for this project.", "dim")
        return (ANSWERS | (LASTING_ANSWERS if request.rules else {})).get(await ask("[y/N] "), False)

    def stop(self) -> None:
        pass

    def sum_up(self, result: Result) -> None:
        if is_at_terminal() and result.steps:
            tokens = result.usage["totalTokens"]
            facts = [
                f"{len(result.changed_files)} file{'s' * (len(result.changed_files) != 1)} changed",
                f"{tokens:,} tokens" if tokens else "tokens not reported",
                "cost not known" if result.cost is None else f"${result.cost:.4f}",
                f"{result.seconds:.1f} s",
            ]
            self.line(", ".join(facts), "dim")

    def _show_call(self, call: Event) -> None:
        if remark := "".join(event["text"] for event in self.held).strip():
            self.line(remark)
        self.held.clear()
        is_command, status = call["kind"] == "execute", call["status"]
        if call["id"] not in self._announced:
            self._announced.add(call["id"])
            self.line(f"{'$' if is_command else '>'} {call['title']}", "cyan")
        if status == "completed" and call["diffs"] and is_at_terminal():
            self.show_diffs(call)
        if status == "failed" or (status == "completed" and is_command):
            for text in call["output"].rstrip().split("\n")[-TAIL_LINES:]:
                self.line(f"  {text}".rstrip(), "red" if status == "failed" and not is_command else "dim")


KEYBOARD = Path("CON" if sys.platform == "win32" else "/dev/tty")


@cache
def is_at_terminal() -> bool:
    with suppress(OSError), KEYBOARD.open("rb"):
        return os.isatty(2)
    return False


async def ask(question: str) -> str:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        line = b""
        with suppress(OSError), KEYBOARD.open("rb", buffering=0) as keyboard:
            if sys.platform != "win32":
                import termios

                termios.tcflush(keyboard, termios.TCIFLUSH)  # What was typed before the question does not answer it.
            tell(question, end="")
            line = keyboard.readline()
        loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()  # Not the loop's pool, which is waited for at exit.
    return (await lines.get()).strip().lower()


Format = Literal["text", "json", "jsonl"]


def open_display() -> PlainProgress:
    if not os.isatty(2) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return PlainProgress()
    from .live import LiveProgress

    return LiveProgress()


def print_event(event: Event) -> None:
    answer(json.dumps(event))  # in ASCII, so it is exact, and harmless on a terminal


def print_result(result: Result, form: Format) -> None:
    if form != "text":
        print_event(({"type": "result"} if form == "jsonl" else {}) | result.to_json())
    elif result.output is not None:
        answer(json.dumps(result.output))
    elif result.text.strip():
        answer(result.text.strip("\n"))
    if result.error:
        tell(f"galley: {result.error}")
