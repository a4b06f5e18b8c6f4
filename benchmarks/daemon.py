"""The daemon's memory at 10,000 memories and over 10,000 more turns, and its CPU when idle. Linux only.

Usage: python -m benchmarks.daemon [--turns N]
"""

import argparse
import json
import os
import random
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from atlaso.system import ipc
from benchmarks.hook_rig import HISTORY, filled_box, filler, status_of
from tests.support.daemon import daemon_pid

IDLE_SECONDS, TURNS_A_SESSION = 60, 20
SETTLING_SECONDS = 30  # the last hook sets off a look at the repositories, up to 15 seconds later


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def fire_on_the_socket(box, tool, event, payload):
    """What a hook's process would send, without the time that it takes to start one."""
    with patch.dict(os.environ, box.env, clear=True), closing(ipc.connect(str(box.data), 30)) as link:
        link.sendall(ipc.header("hook", tool, event, waits_until=time.monotonic() + 30) + payload)
        reply = ipc.read_reply(link)
    if reply[:1] != ipc.DONE:
        raise SystemExit("the daemon declined a hook")
    return json.loads(reply[1:] or "{}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=10_000)
    turns, draw, sizes = parser.parse_args().turns, random.Random(2), []
    with filled_box(10_000) as box:
        pid = daemon_pid(box)
        box.fire = partial(fire_on_the_socket, box)
        print(f"{'turns':>8}{'memories':>10}{'resident MB':>13}")
        for number in range(turns + 1):
            if number % (turns // 10) == 0:
                box.run("sync")
                sizes.append(status_of(pid, "VmRSS"))
                print(f"{number:8,}{box.json('status')['memories']:10,}{sizes[-1]:13.0f}", flush=True)
            if number % TURNS_A_SESSION == 0:
                chat = box.chat()
            turn = draw.choice(HISTORY)
            chat.turn(f"{turn['user']} {filler(draw, 3)}", turn["assistant"])
        print(f"peak {status_of(pid, 'VmHWM'):.0f} MB; last / after the first tenth {sizes[-1] / sizes[1]:.2f}")
        box.run("sync")
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        print(f"idle for {IDLE_SECONDS} s: {(cpu_seconds(pid) - before) * 1000:.1f} ms of CPU")


if __name__ == "__main__":
    main()
