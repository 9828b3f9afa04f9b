"""Many sessions at once on the real server, with connections dropped at random. Run: python benchmarks/load.py http

Each connection is told its session from the start, so what it sees must be an exact prefix of the script.
"""

import argparse
import asyncio
import math
import resource
import sys
import threading
import time
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from galley.agent.protocol.transports.server.sockets import OPEN_FILES
from support import replies
from support.editor import selected
from support.galley import Home
from support.model import Handler, ModelServer, Request, call, text
from support.transports import WIRES, WebSocket, served

STEPS, PIECES, PAUSE = 20, 5, 0.02  # a step's text comes in pieces, that many seconds apart
GATED = (2, 6, 10, 14, STEPS - 2)  # steps that write; the last one only talks, and the others read
DROPS, MOST_MESSAGES = 3, 60  # for each session; a connection is dropped after at most that many new messages
MEMORY_TARGET, TIME_LIMIT = 600, 900  # MB, seconds
DELAYS = ("\n\n> Taking a snapshot of ", "\n\n> Still waiting for ")  # notices that a busy server adds to the script

Message = dict[str, Any]


class PlainWebSocket(WebSocket):
    """A client that offers no compression. Compression costs the server about 300 KB a connection."""

    async def open(self, address: str) -> None:
        await super().open(address, compression=None)


TRANSPORTS = WIRES | {"plain-websocket": PlainWebSocket}


def pieces(name: str, step: int) -> list[str]:
    return [f"{name} step {step} piece {piece}. " for piece in range(PIECES)]


def path(name: str, step: int) -> str:
    return f"{name}-{step}.txt"


def whole(name: str) -> str:
    """What a client must be shown of a session whose prompt is its name."""
    steps = ("".join(pieces(name, step)) + f"[{path(name, step)} completed]" for step in range(STEPS - 1))
    return "".join([name, *steps, *pieces(name, STEPS - 1)])


class Paced(Handler):
    def stream(self, request: Request, reply: replies.Reply) -> None:
        events, ending = replies.chat(reply, len(request.history))
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for chunk in [*map(replies.sse, events + ending), b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            time.sleep(PAUSE)


class Model(ModelServer):
    request_queue_size = 1024

    def __init__(self, sessions: int) -> None:
        super().__init__()
        self.RequestHandlerClass = Paced
        self._all_running = threading.Barrier(sessions)

    def answer(self, request: Request) -> replies.Reply:
        name, step = request.user_texts[0], len(request.tool_results)
        if step == 0:
            self._all_running.wait(TIME_LIMIT)
        words = text(*pieces(name, step))
        if step in GATED:
            return words + call("write", path=path(name, step), content=name)
        return words if step == STEPS - 1 else words + call("read", path=path(name, step))


class Visit:
    """One connection's view of one session."""

    def __init__(self, wire: Any, name: str, totals: Counter[str]) -> None:
        self.wire, self.name, self.totals = wire, name, totals
        self.session = self.seen = ""
        self.stop_reason: str | None = None
        self._has_allowed_all = False
        self._questions: list[Message] = []
        self._whole = whole(name)
        self._ids = count(1)
        self._cards: dict[str, Message] = {}

    async def send(self, method: str, **params: object) -> int:
        await self.wire.send({"jsonrpc": "2.0", "id": (number := next(self._ids)), "method": method, "params": params})
        return number

    async def request(self, method: str, **params: object) -> Message:
        number = await self.send(method, **params)
        while "method" in (message := await self.receive()) or message["id"] != number:
            pass
        return message["result"]

    async def receive(self) -> Message:
        match message := await self.wire.receive():
            case None | {"error": _}:
                raise AssertionError(f"{self.name} got {message or 'cut off'}")
            case {"params": {"sessionId": session}} if session != self.session:
                raise AssertionError(f"{self.name} got a message for another session: {message}")
            case {"result": {"stopReason": reason}}:
                self.stop_reason = reason
            case {"params": {"update": {"_meta": {"galley": {"stopReason": reason}}}}}:
                self.stop_reason = reason
            case {"params": {"update": update}}:
                self._show(update)
            case {"method": "session/request_permission"}:
                self._questions.append(message)
        return message

    async def follow(self, messages: float) -> None:
        """Until the turn ends or that many messages have come. The last one, if it is a question, stays open."""
        while not self.stop_reason:
            if messages <= 0 and not self._has_allowed_all:
                return
            while self._questions:
                await self._allow(self._questions.pop())
            await self.receive()
            messages -= 1

    async def _allow(self, question: Message) -> None:
        # After the last yes the turn could end unseen, and a load does not tell of an end that is past.
        self._has_allowed_all = question["params"]["toolCall"]["rawInput"]["path"] == path(self.name, GATED[-1])
        await self.wire.send({"jsonrpc": "2.0", "id": question["id"], "result": selected("allow")})
        self.totals["calls allowed"] += 1

    def _show(self, update: Message) -> None:
        self.totals["updates checked"] += 1
        match update["sessionUpdate"]:
            case "agent_message_chunk" if update["content"]["text"].startswith(DELAYS):
                self.totals["notices of a delay"] += 1
            case "user_message_chunk" | "agent_message_chunk":
                self.seen += update["content"]["text"]
            case "tool_call" | "tool_call_update" as kind:
                card = self._cards.setdefault(update["toolCallId"], {})
                card |= update
                self.seen += "[" if kind == "tool_call" else ""
                if update.get("status") in ("completed", "failed"):
                    self.seen += f"{card['rawInput']['path']} {card['status']}]"
        assert self._whole.startswith(self.seen), f"{self.name} was shown …{self.seen[-120:]}"


async def drive(name: str, transport: str, address: str, folder: Path, totals: Counter[str]) -> None:
    random, place, session = Random(name), {"cwd": str(folder), "mcpServers": []}, ""

    async def come() -> Visit:
        visit = Visit(TRANSPORTS[transport](), name, totals)
        await visit.wire.open(address)
        await visit.request("initialize", protocolVersion=1)
        if session:
            visit.session = session
            await visit.request("session/load", sessionId=session, **place)
        return visit

    visit = await come()
    session = visit.session = (await visit.request("session/new", **place))["sessionId"]
    visit.seen = name
    await visit.send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": name}])
    while visit.seen == name:
        await visit.receive()
    for _ in range(DROPS):
        await visit.follow(random.randrange(MOST_MESSAGES))
        if visit.stop_reason:
            break
        await visit.wire.drop()
        totals["connections dropped"] += 1
        await asyncio.sleep(random.random() / 2)
        visit = await come()
    await visit.follow(math.inf)
    assert (visit.stop_reason, visit.seen) == ("end_turn", whole(name)), f"{name} ended at …{visit.seen[-120:]}"
    assert all((folder / path(name, step)).read_text() == name for step in GATED), f"{name} lacks a file"
    await visit.wire.close()


async def drive_all(folders: list[Path], transport: str, address: str) -> tuple[Counter[str], list[BaseException]]:
    totals = Counter[str]()
    turns = (asyncio.wait_for(drive(it.name, transport, address, it, totals), TIME_LIMIT) for it in folders)
    return totals, [failure for failure in await asyncio.gather(*turns, return_exceptions=True) if failure]


def main(root: Path, transport: str, sessions: int, seed: int) -> bool:
    folders = [root / f"s{seed}n{number}" for number in range(sessions)]
    for folder in folders:
        folder.mkdir()
        for step in set(range(STEPS)) - set(GATED):
            (folder / path(folder.name, step)).write_text("total = total + price(item)\n" * 40)
    room = f"--max-connections={sessions * (DROPS + 1)}"  # A client on HTTP that has vanished still counts.
    try:
        with Model(sessions) as model, served(Home(root / "home", model.url).path, room) as address:
            start = time.perf_counter()
            totals, failures = asyncio.run(drive_all(folders, transport, address))
            print(f"{sessions} sessions of {STEPS} steps over {transport}: {time.perf_counter() - start:.1f} s")
            print(", ".join(f"{number:,} {what}" for what, number in sorted(totals.items())))
            print(f"{len(failures)} sessions went wrong", *map(repr, failures[:5]), sep="\n  ")
    finally:  # The figures count even if the server, on a busy machine, takes too long to stop.
        server = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = server.ru_utime + server.ru_stime
        peak = server.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        print(f"server: {cpu:.1f} s of CPU, peak {peak:.0f} MB, target {MEMORY_TARGET} MB")
    return not failures and peak < MEMORY_TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transport", choices=TRANSPORTS)
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # The clients and the model need several a session.
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, OPEN_FILES), most_files))
    with TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder).resolve(), **vars(parser.parse_args())))
