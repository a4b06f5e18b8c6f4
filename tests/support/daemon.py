"""Finding a sandbox's daemon, and what else runs on its data folder."""

import os
import subprocess

from atlaso.system import ipc


def daemon_pid(box):
    try:
        return ipc.daemon_pid(str(box.data))
    except OSError:
        return None


def processes(box):
    listing = subprocess.run(["ps", "-ww", "-eo", "pid=,args="], capture_output=True, env={"LC_ALL": "C.UTF-8"}).stdout
    return [int(line.split()[0]) for line in listing.splitlines() if os.fsencode(box.root) in line]
