"""Each hook's whole process, beside a bare interpreter and a peer, in turn in one run.

The peer is hindsight-cursor-cli's prompt hook, installed from PyPI, against a server that searches nothing.
Usage: python -m benchmarks.hooks [--memories N]
"""

import argparse
import subprocess
import sys
import threading
import time
import venv
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median, quantiles

from atlaso.system import processes
from benchmarks.hook_rig import PROMPTS, filled_box, timed, timed_hook

PEER = "hindsight-cursor-cli==0.3.0"
BARE = [sys.executable, "-I", "-S", "-c", "pass"]


class IdleServer(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(b'{"results": [{"text": "the peer answered", "type": "world"}]}')

    do_PATCH = do_POST


def install_peer(folder):
    """Gives its hook's command and environment."""
    server = HTTPServer(("127.0.0.1", 0), IdleServer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    venv.create(folder, with_pip=True, symlinks=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", PEER], check=True, capture_output=True)
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    options = ["--api-url", f"http://127.0.0.1:{server.server_port}", "--api-token", "x"]
    subprocess.run([folder / "bin/hindsight-cursor-cli", "install", *options], env=env, check=True, capture_output=True)
    return [folder / "bin/python", folder / ".cursor/hooks/cursor-cli/scripts/recall.py"], env


def measure(box, peer, *, daemon):
    times, recalled = defaultdict(list), 0

    def opening(name):
        return {"tool_input": {"file_path": str(box.project() / name)}}

    prompts = [prompt + ending for ending in ("", " please", ", thanks") for prompt in PROMPTS]
    for prompt in prompts:
        if not daemon:  # after this many recent starts, a hook starts no daemon
            (box.data / processes.STARTING).write_text(f"{int(time.time())} " * 9)
        chat, reader, runner = box.chat("cursor"), box.chat("claude-code"), box.chat("claude-code")
        timed_hook(runner, "SessionStart")
        runs = {
            "bare interpreter": timed(BARE, box.env),
            "peer's prompt hook": timed(*peer, chat.payload("beforeSubmitPrompt", prompt=prompt)),
            "session start": timed_hook(chat, "sessionStart"),
            "prompt": timed_hook(chat, "beforeSubmitPrompt", prompt=prompt),
            "before a command": timed_hook(runner, "PreToolUse", tool_name="Bash", tool_input={"command": "make test"}),
            "tool use": timed_hook(chat, "postToolUse.shell"),
            "file, no note": timed_hook(reader, "PostToolUse.read", **opening("src/colours.py")),
            "file with a note": timed_hook(reader, "PostToolUse.read", **opening("src/pager.py")),
            "new error": timed_hook(reader, "PostToolUseFailure", error="Exit code 1\nKeyError: 'attempt'"),
            "reply": timed_hook(chat, "afterAgentResponse", text="Done; the tests pass."),
            "stop": timed_hook(chat, "stop"),
        }
        if b"the peer answered" not in runs["peer's prompt hook"][1]:
            sys.exit("the peer's hook did not reach its server")
        if b"LESSCHARSET" not in runs["file with a note"][1]:
            sys.exit("the file's note was not given")
        recalled += b"additional_context" in runs["prompt"][1]
        for name, (seconds, _) in runs.items():
            times[name].append(seconds)
    print(f"\nDaemon {'up' if daemon else 'down'}; {recalled} of {len(prompts)} prompts got notes")
    print(f"{'':20}{'median ms':>10}{'p95 ms':>10}{'/ bare':>10}{'/ peer':>10}")
    for name, column in times.items():
        ratios = (median(map(float.__truediv__, column, times[other])) for other in list(times)[:2])
        spread = f"{median(column) * 1000:10.1f}{quantiles(column, n=20)[-1] * 1000:10.1f}"
        print(f"{name:20}{spread}" + "".join(f"{ratio:10.2f}" for ratio in ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    with filled_box(parser.parse_args().memories) as box:
        peer = install_peer(box.root / "peer")
        measure(box, peer, daemon=True)
        box.run("stop")
        measure(box, peer, daemon=False)


if __name__ == "__main__":
    main()
