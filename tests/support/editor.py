"""A scripted ACP client. It checks every message that it receives against the protocol's schema."""

import asyncio
import inspect
import json
from dataclasses import dataclass, field

from . import schema

PATIENCE = 30


class Refused(Exception):
    """A JSON-RPC error, from either side."""

    def __init__(self, code, message, data=None):
        super().__init__(message)
        self.code, self.message = code, message


@dataclass
class Card:
    fields: dict = field(default_factory=dict)
    statuses: list = field(default_factory=list)

    def __getitem__(self, name):
        return self.fields[name]

    @property
    def status(self):
        return self.statuses[-1]

    @property
    def diffs(self):
        return [item for item in self["content"] if item["type"] == "diff"]

    @property
    def output(self):
        return "".join(item["content"]["text"] for item in self["content"] if item["type"] == "content")


@dataclass
class Transcript:
    """What a client saw of one session, and the reply that ended it."""

    messages: list
    reply: dict | None = None

    def params(self, method):
        return [message["params"] for message in self.messages if message.get("method") == method]

    def updates(self, *kinds):
        updates = (params["update"] for params in self.params("session/update"))
        return [update for update in updates if not kinds or update["sessionUpdate"] in kinds]

    def _joined(self, kind):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    @property
    def text(self):
        return self._joined("agent_message_chunk")

    @property
    def thoughts(self):
        return self._joined("agent_thought_chunk")

    @property
    def user_text(self):
        return self._joined("user_message_chunk")

    @property
    def questions(self):
        return self.params("session/request_permission")

    @property
    def stop_reason(self):
        return self.reply["stopReason"]

    @property
    def cards(self):
        cards = {}
        for update in self.updates("tool_call", "tool_call_update"):
            assert (update["toolCallId"] in cards) == (update["sessionUpdate"] == "tool_call_update")
            card = cards.setdefault(update["toolCallId"], Card())
            card.fields |= update
            card.statuses += [update["status"]] if "status" in update else []
        return list(cards.values())


def selected(option):
    return {"outcome": {"outcome": "selected", "optionId": option}}


class Editor:
    """`answer` is an option's id, "cancelled", None for no answer, or a function from the request to a whole result.

    `handlers` serve the agent's other requests, by method.
    """

    def __init__(self, reader, writer, project):
        self.project = project
        self.answer = "allow"
        self.handlers = {"session/request_permission": self._permission}
        self.messages = []
        self.session = None
        self.process = None
        self.version = "v1"  # of the schema that messages are checked against
        self._writer = writer
        self._asked = {}
        self._replies = {}
        self._serving = set()
        self._reading = asyncio.create_task(self._read(reader))

    def write(self, line):
        self._writer.write((line if isinstance(line, bytes) else line.encode()) + b"\n")

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}))

    def request(self, method, **params):
        """Sent at once. Await the result, or a Refused."""
        number = len(self._asked) + 1
        self._asked[number] = method
        self._replies[number] = asyncio.get_running_loop().create_future()
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}))
        return self._replies[number]

    async def initialize(self, **capabilities):
        return await self.request("initialize", protocolVersion=1, clientCapabilities=capabilities)

    async def new_session(self, cwd=None, **params):
        reply = await self.request("session/new", cwd=str(cwd or self.project), **{"mcpServers": []} | params)
        self.session = reply["sessionId"]
        return reply

    async def load(self, session, **params):
        start, self.session = len(self.messages), session
        params = {"sessionId": session, "cwd": str(self.project), "mcpServers": []} | params
        reply = await self.request("session/load", **params)
        return Transcript(self.seen(start=start).messages, reply)

    async def set_mode(self, mode):
        self.session or await self.new_session()
        await self.request("session/set_mode", sessionId=self.session, modeId=mode)

    def begin(self, prompt="Go.", session=None):
        """Send a prompt now. The task gives its Transcript."""
        session, start = session or self.session, len(self.messages)
        blocks = [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
        reply = self.request("session/prompt", sessionId=session, prompt=blocks)

        async def finish():
            result = await reply
            return Transcript(self.seen(session, start).messages, result)

        return asyncio.create_task(finish())

    async def prompt(self, prompt="Go.", answer="allow"):
        self.session or await self.new_session()
        self.answer = answer
        return await self.begin(prompt)

    def cancel(self, session=None):
        self.notify("session/cancel", sessionId=session or self.session)

    def cancel_last_request(self):
        self.notify("$/cancel_request", requestId=len(self._asked))

    def seen(self, session=None, start=0):
        session = session or self.session
        return Transcript([m for m in self.messages[start:] if m.get("params", {}).get("sessionId") == session])

    async def end_input(self):
        """Close the agent's stdin, and wait until it has closed its stdout."""
        self._writer.close()
        await asyncio.wait_for(self._reading, PATIENCE)

    async def _permission(self, params):
        if callable(self.answer):
            return await _awaited(self.answer(params))
        if self.answer is None:
            await asyncio.Future()
        return {"outcome": {"outcome": "cancelled"}} if self.answer == "cancelled" else selected(self.answer)

    async def _serve(self, request):
        try:
            answer = {"result": await _awaited(self.handlers[request["method"]](request["params"]))}
        except Refused as error:
            answer = {"error": {"code": error.code, "message": error.message}}
        self.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}))

    async def _read(self, reader):
        failure = EOFError("The agent closed its stdout.")
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._receive(json.loads(line.decode(), parse_constant=lambda name: 1 / 0))
        except Exception as error:
            failure = error
            raise
        finally:
            for task in self._serving:
                task.cancel()
            for reply in self._replies.values():
                reply.done() or reply.set_exception(failure)

    def _receive(self, message):
        schema.check(message, self._asked, self.version)
        self.messages.append(message)
        if "method" in message:
            if "id" in message:
                self._serving.add(asyncio.create_task(self._serve(message)))
        elif reply := self._replies.get(message["id"]):
            if "error" in message:
                reply.set_exception(Refused(**message["error"]))  # Raises if this is a second reply.
            else:
                reply.set_result(message["result"])


async def _awaited(value):
    return await value if inspect.isawaitable(value) else value
