"""Print what a desktop client's start page would show, with a few of Galley's own methods: python overview.py"""

import itertools
import json
import subprocess
import sys
from pathlib import Path

agent = subprocess.Popen(["galley", "acp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
ids = itertools.count()


def request(method: str, **params: object) -> dict:
    message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
    print(json.dumps(message), file=agent.stdin, flush=True)
    for reply in map(json.loads, agent.stdout):
        if "error" in reply:
            sys.exit(reply["error"]["message"])
        if "result" in reply:
            return reply["result"]
    sys.exit("Galley ended without a reply.")


def show(heading: str, lines: list[str]) -> None:
    """Names and messages may hold control characters, which must not reach the terminal."""
    print(heading)
    for line in lines or ["(none)"]:
        print("  " + "".join(it if it.isprintable() else " " for it in line))


def last_reply(session_id: str) -> str:
    """Open a session with no replay, and fetch only the newest page of its history."""
    request("session/resume", sessionId=session_id, cwd=here)
    updates = request("_galley/session/history/load", sessionId=session_id)["updates"]
    chunks = [it for it in updates if it["sessionUpdate"] == "agent_message_chunk"]
    return "".join(it["content"]["text"] for it in chunks if it["messageId"] == chunks[-1]["messageId"])


with agent:
    here = str(Path.cwd())
    request("initialize", protocolVersion=1, clientCapabilities={})

    unavailable = request("_galley/capabilities/list")["unavailable"]
    show("Not set up", [f"{it['name']}: {it['reason']}" for it in unavailable])

    sources = request("_galley/sources/list", cwd=here)["sources"]
    show("Skills, agents and commands", [f"{it['kind']} {it['name']}: {it['description']}" for it in sources])

    schedules = request("_galley/schedules/list")["schedules"]
    show("Schedules", [f"{it['name']}: next at {it['nextRun']}" for it in schedules])

    latest = request("session/list", cwd=here)["sessions"][:1]
    show("Last session", [f"{it['title']}: {last_reply(it['sessionId'])}" for it in latest])
