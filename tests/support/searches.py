"""Web searches as each vendor streams them, and a SearXNG on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .replies import raw_events
from .serving import Serving

PAGES = [("https://a.example.test/", "Other"), ("https://b.example.test/docs", "The docs")]
CITED_URL, CITED_TITLE = PAGES[1]
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "galley"}}
CITATION = {
    "type": "web_search_result_location",
    "url": CITED_URL,
    "title": CITED_TITLE,
    "cited_text": "An excerpt.",
    "encrypted_index": "sealed",
}
ANSWER = {"type": "text", "text": "A summary.", "citations": [CITATION]}


def result_block(content):
    return {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content}


RESULTS = result_block(
    [{"type": "web_search_result", "url": url, "title": title, "encrypted_content": "sealed"} for url, title in PAGES]
)


def anthropic(*blocks, stop="end_turn", searches=1):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [{"type": "message_start", "message": message | {"usage": {"input_tokens": 10, "output_tokens": 1}}}]
    for index, block in enumerate(blocks or (SEARCH, RESULTS, ANSWER)):
        start, deltas = block, []
        if block["type"] == "server_tool_use":
            start, whole = block | {"input": {}}, json.dumps(block["input"])
            deltas = [{"type": "input_json_delta", "partial_json": it} for it in ("", whole[:5], whole[5:])]
        elif block["type"] == "text":
            start = {"type": "text", "text": ""}
            deltas = [{"type": "citations_delta", "citation": it} for it in block.get("citations", ())]
            deltas.append({"type": "text_delta", "text": block["text"]})
        elif block["type"] == "thinking":
            start = block | {"thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in ("thinking", "signature")]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    used = {"web_search_requests": searches, "web_fetch_requests": 0}
    usage = {"input_tokens": 2000, "output_tokens": 100, "server_tool_use": used}
    return raw_events(
        *events, {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}, {"type": "message_stop"}
    )


def openai_items(status="completed"):
    sources = [{"type": "url", "url": url} for url, _ in PAGES if status == "completed"]
    citation = {"type": "url_citation", "url": CITED_URL, "title": CITED_TITLE, "start_index": 0, "end_index": 1}
    said = {"type": "output_text", "text": "A summary.", "annotations": [citation] if sources else []}
    return [
        {"type": "web_search_call", "id": "ws_1", "status": status, "action": {"type": "search", "sources": sources}},
        {"type": "web_search_call", "id": "ws_2", "status": status, "action": {"type": "open_page", "url": CITED_URL}},
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [said]},
    ]


def openai(status="completed"):
    items = openai_items(status)
    events = [{"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(items)]
    response = {"status": "completed", "output": items, "usage": {"input_tokens": 2000, "output_tokens": 100}}
    return raw_events(*events, {"type": "response.completed", "response": response})


def openrouter(**usage):
    cited = [{"url": url, "title": title, "content": "An excerpt."} for url, title in reversed(PAGES)]
    deltas = {"content": "A summary."}, {"annotations": [{"type": "url_citation", "url_citation": it} for it in cited]}
    usage |= {"prompt_tokens": 2000, "completion_tokens": 100, "server_tool_use": {"web_search_requests": 1}}
    return raw_events(*({"choices": [{"delta": it}]} for it in deltas), {"choices": [], "usage": usage}, "[DONE]")


class Searxng(Serving, ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # The path, the parameters and the headers of each.
        self.status = 200
        self.answer = {"results": [{"url": url, "title": title, "content": "An\n excerpt."} for url, title in PAGES]}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *arguments):
        pass

    def do_GET(self):
        address, answer = urlsplit(self.path), self.server.answer
        self.server.requests.append((address.path, parse_qs(address.query), self.headers))
        self.send_response(self.server.status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())
