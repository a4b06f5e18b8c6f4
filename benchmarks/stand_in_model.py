"""An OpenAI-compatible endpoint with no model behind it: whoever watches a folder answers its requests.

It measures the session writer's prompt with a model that has no API here. Each request is saved as
FOLDER/NNN.request.txt, and held until FOLDER/NNN.answer.txt exists. A request that is already there with its answer,
from an earlier run, is answered at once. With a COMMAND, it runs that with the writer pointed here, and then makes
FOLDER/done; `{url}` in the command is the endpoint's address.

Usage: python -m benchmarks.stand_in_model FOLDER [--port N] [-- COMMAND...]
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def answer(folder, messages):
    asked = "".join(f"=== {message['role']} ===\n{message['content']}\n" for message in messages)
    saved = sorted(folder.glob("*.request.txt"))
    request = next((path for path in saved if path.read_text(encoding="utf-8") == asked), None)
    if not request:
        request = folder / f"{len(saved) + 1:03}.request.txt"
        (folder / "partial").write_text(asked, encoding="utf-8")
        (folder / "partial").replace(request)
    reply, size = request.with_name(request.name.replace("request", "answer")), 0
    while not size or size != reply.stat().st_size:  # until it has stopped growing
        size = reply.stat().st_size if reply.exists() else 0
        time.sleep(0.2)
    return reply.read_text(encoding="utf-8")


def serve(folder, port=0):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = {"role": "assistant", "content": answer(folder, request["messages"])}
            body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    folder.mkdir(parents=True, exist_ok=True)
    server = HTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("command", nargs="*")
    args = parser.parse_intermixed_args()
    url = f"http://127.0.0.1:{serve(args.folder, args.port).server_port}/v1"
    (args.folder / "done").unlink(missing_ok=True)
    if not args.command:
        print(f"llm_url is {url}", flush=True)
        threading.Event().wait()
    status = subprocess.call([word.replace("{url}", url) for word in args.command])
    (args.folder / "done").touch()
    sys.exit(status)


if __name__ == "__main__":
    main()
