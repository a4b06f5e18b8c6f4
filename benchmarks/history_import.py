"""An import of Claude Code transcripts: its memory beside that of a tenth, and prompts meanwhile. Linux only.

Usage: python -m benchmarks.history_import [--megabytes N]
"""

import argparse
import json
import os
import random
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from statistics import median, quantiles

from benchmarks.hook_rig import HISTORY, PROMPTS, filled_box, filler, status_of, timed_hook
from tests.support.daemon import daemon_pid
from tests.support.sandbox import PROGRAM

TOOL_CALLS_A_TURN, WORDS_A_RESULT = 4, 1_000


def write_transcripts(folder, workspace, megabytes, draw):
    """As in real ones, most bytes are tool results. Half of all is in one file."""
    folder.mkdir(parents=True)
    turns = 0
    for size in (megabytes * 1e6 / 2, *[megabytes * 1e6 / 100] * 50):
        session = str(uuid.uuid4())
        with (folder / f"{session}.jsonl").open("w") as file:
            while file.tell() < size:
                turn, turns = draw.choice(HISTORY), turns + 1
                result = [{"type": "tool_result", "content": filler(draw, WORDS_A_RESULT)}]
                said = [("user", f"{turn['user']} {filler(draw, 5)}"), *[("user", result)] * TOOL_CALLS_A_TURN]
                for role, content in (*said, ("assistant", f"{filler(draw, 80)}\n\n{turn['assistant']}")):
                    row = {"type": role, "sessionId": session, "cwd": str(workspace), "message": {"content": content}}
                    print(json.dumps(row), file=file)
    return turns


def run_import(box):
    """Gives what the command printed, and its peak memory in MB."""
    with subprocess.Popen([PROGRAM, "import", "--from", "claude-code"], env=box.env, stdout=subprocess.PIPE) as command:
        printed, (_, status, usage) = command.stdout.read().decode().strip(), os.wait4(command.pid, 0)
    if status:
        raise SystemExit("the import failed")
    return printed, usage.ru_maxrss * 1024 / 1e6


def prompts_while(box, label, going_on):
    times, by_daemon = [], 0
    for prompt in cycle(PROMPTS):
        if not going_on(len(times)):
            break
        times.append(timed_hook(box.chat("cursor"), "beforeSubmitPrompt", prompt=prompt)[0] * 1000)
        last = (box.data / "logs/cursor.log").read_text().splitlines()[-1]
        by_daemon += json.loads(last)["by"] == "daemon"
        time.sleep(0.4)
    spread = f"median {median(times):.0f} ms, p95 {quantiles(times, n=20)[-1]:.0f}, slowest {max(times):.0f}"
    print(f"  {label}: {len(times)} prompts, {by_daemon} answered by the daemon: {spread}")
    return median(times)


def measure(megabytes):
    """Gives the import's peak memory."""
    with filled_box(len(HISTORY)) as box, ThreadPoolExecutor(1) as pool:
        box.env["ATLASO_DEBUG"] = "1"
        turns = write_transcripts(box.home / ".claude/projects/shop", box.project(), megabytes, random.Random(3))
        print(f"{megabytes} MB, {turns:,} turns")
        quiet = prompts_while(box, "before", lambda done: done < 20)
        began, importing = time.monotonic(), pool.submit(run_import, box)
        busy = prompts_while(box, "importing", lambda _: not importing.done())
        printed, peak = importing.result()
        print(f"  {printed} It took {time.monotonic() - began:.0f} s; prompts meanwhile / before {busy / quiet:.2f}")
        began, waiting = time.monotonic(), box.json("status")["unindexed"]
        prompts_while(box, "indexing", lambda done: done < 40)
        rate = (waiting - box.json("status")["unindexed"]) / (time.monotonic() - began)
        print(f"  {waiting:,} were left to index in the background, at {rate:.0f} a second")
        print(f"  peak memory: import {peak:.0f} MB, daemon {status_of(daemon_pid(box), 'VmHWM'):.0f} MB")
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    most = parser.parse_args().megabytes
    tenth = measure(most // 10)
    print(f"the import's memory, all / a tenth: {measure(most) / tenth:.2f}")


if __name__ == "__main__":
    main()
