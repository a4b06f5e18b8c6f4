"""An import of Claude Code transcripts: its memory beside that of a tenth, and prompts meanwhile. Linux only.

Usage: python -m benchmarks.history_import [--megabytes N]
"""

import argparse
import json
import os
import random
import shutil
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


def import_and_index(box):
    """Gives what the command printed, and its peak memory in MB."""
    with subprocess.Popen([PROGRAM, "import", "--from", "claude-code"], env=box.env, stdout=subprocess.PIPE) as command:
        printed, (_, status, usage) = command.stdout.read().decode().strip(), os.wait4(command.pid, 0)
    if status:
        raise SystemExit("the import failed")
    box.run("sync")
    return printed, usage.ru_maxrss * 1024 / 1e6


def prompts_while(box, going_on):
    times, from_brain = [], 0
    for prompt in cycle(PROMPTS):
        if not going_on(len(times)):
            break
        times.append(timed_hook(box.chat("cursor"), "beforeSubmitPrompt", prompt=prompt)[0] * 1000)
        last = (box.data / "logs/cursor.log").read_text().splitlines()[-1]
        from_brain += json.loads(last)["by"] == "daemon"
        time.sleep(0.4)
    spread = f"median {median(times):.0f} ms, p95 {quantiles(times, n=20)[-1]:.0f}, slowest {max(times):.0f}"
    print(f"  {len(times)} prompts, {from_brain} answered by the daemon: {spread}")
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    most, draw, peaks = parser.parse_args().megabytes, random.Random(3), []
    with filled_box(1_000) as box, ThreadPoolExecutor(1) as pool:
        box.env["ATLASO_DEBUG"] = "1"
        print("Nothing running")
        quiet = prompts_while(box, lambda done: done < 40)
        for megabytes in (most // 10, most):
            folder = box.home / ".claude/projects/shop"
            turns, began = write_transcripts(folder, box.project(), megabytes, draw), time.monotonic()
            print(f"{megabytes} MB, {turns:,} turns")
            importing = pool.submit(import_and_index, box)
            busy = prompts_while(box, lambda _, importing=importing: not importing.done())
            printed, peak = importing.result()
            peaks.append(peak)
            print(
                f"  {printed} Read and indexed in {time.monotonic() - began:.0f} s; prompts / quiet {busy / quiet:.2f}"
            )
            print(f"  peak memory: import {peak:.0f} MB, daemon {status_of(daemon_pid(box), 'VmHWM'):.0f} MB")
            shutil.rmtree(folder)
        print(f"the import's memory, all / a tenth: {peaks[1] / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
