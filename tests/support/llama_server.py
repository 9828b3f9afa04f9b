"""Stands in for `llama-server`. It prints what the real one prints, and the model's name chooses how it behaves."""

import json
import os
import sys
import time
from pathlib import Path

from .model import Handler, ModelServer, text


def install(folder):
    """Make the program in this folder. Each run adds a line to runs.jsonl beside it."""
    program = folder / "llama-server"
    program.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        "from support.llama_server import main\nmain()\n"
    )
    program.chmod(0o755)


class KeyedHandler(Handler):
    def parse_request(self):
        return super().parse_request() and self.headers["Authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}"

    def do_GET(self):
        body = json.dumps({"default_generation_settings": {"n_ctx": 12288}}).encode()
        self.begin(200, {"Content-Length": len(body)})
        self.wfile.write(body)


def answer(request):
    if request.user_texts[-1].endswith("Crash") and len(runs().read_text().splitlines()) == 1:
        print("GGML_ASSERT(buffer) failed", flush=True)
        os._exit(134)
    return text("Hello.")


def runs():
    return Path(sys.argv[0]).with_name("runs.jsonl")


def main():
    with runs().open("a") as file:
        print(json.dumps({"pid": os.getpid(), "arguments": sys.argv[1:], "environment": dict(os.environ)}), file=file)
    source, name = sys.argv[1:3]
    if source == "--hf-repo" and sys.stdout.isatty():
        for percent in range(101):
            print(f"\r\x1b[1ADownloading m.gguf ───╴    {percent:3}%\x1b[K\x1b[1B", end="", flush=True)
    if "endless" in name:
        time.sleep(60)
    while "held" in Path(name).name and Path(name).exists():
        time.sleep(0.01)
    if "broken" in name:
        sys.exit("0.00.005.060 E llama_model_load: error loading model: invalid magic")
    print("\n0.00.004.857 I srv          main: loading model")
    server = ModelServer()
    server.RequestHandlerClass, server.answer = KeyedHandler, answer
    print(f"0.00.499.545 I srv          main: server is listening on {server.url}", flush=True)
    server.serve_forever()
