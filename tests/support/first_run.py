"""What a new user's machine has: a model on loopback, and earlier chats of Claude Code."""

import json
import os
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from atlaso.records import timestamp


class StandInModel:
    """It makes a note of each sentence of the user's that holds "always", "never" or "must"."""

    def __init__(self):
        self.sent = []  # the data of each call
        self.status, self.seconds = 200, 0
        self.answer = self.notes_of
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
                model.sent.append(asked)
                time.sleep(model.seconds)
                content = json.dumps({"operations": model.answer(json.loads(asked))})
                body = json.dumps({"choices": [{"message": {"content": content}}]}).encode()
                self.send_response(model.status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def configure(self, box):
        box.data.mkdir(exist_ok=True)
        (box.data / "config.toml").write_text(f'llm_url = "{self.url}"\nllm_model = "small"\n')

    def was_sent(self, text):
        return any(text in data for data in self.sent)

    @staticmethod
    def notes_of(data):
        return [
            {"op": "add", "exchange": exchange["id"], "quote": said, "text": said, "type": "convention"}
            | {"subject": " ".join(said.split()[:2]), "applies": "when" if " must " in said else "always"}
            for exchange in data.get("exchanges", [])
            for said in re.split(r"(?<=\.) ", exchange["user"])
            if re.search(r"\b(always|never|must)\b", said)
        ]


def past_chat(box, folder, days_ago, *prompts, reply="I changed it, and the tests pass."):
    """Writes a transcript of Claude Code, and gives its path."""
    session, at, rows = str(uuid.uuid4()), time.time() - days_ago * 86_400, []
    for number, prompt in enumerate(prompts):
        common = {"sessionId": session, "cwd": str(folder), "timestamp": timestamp(at + number)}
        rows.append({**common, "type": "user", "promptId": str(uuid.uuid4()), "message": {"content": prompt}})
        rows.append({**common, "type": "assistant", "message": {"content": [{"type": "text", "text": reply}]}})
    path = box.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(folder)) / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    os.utime(path, (at + len(prompts), at + len(prompts)))
    return path
