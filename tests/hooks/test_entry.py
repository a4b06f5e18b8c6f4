"""What a hook's process loads decides what it costs."""

import subprocess
import sys
from pathlib import Path

import atlaso
from tests.support.sandbox import eventually

ENTRY = Path(atlaso.__file__).with_name("hooks") / "entry.py"


def test_with_the_daemon_up_a_hook_loads_next_to_nothing(box):
    def loaded(*program):
        command = [sys.executable, "-I", "-S", "-X", "importtime", *program]
        done = subprocess.run(command, input=box.chat().payload("Stop"), env=box.env, capture_output=True)
        return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}

    box.run("start")
    bare = loaded("-c", "pass")
    allowed = {
        "atlaso",
        "atlaso.hooks",
        "atlaso.hooks.forward",
        "atlaso.system",
        "atlaso.system.ipc",
        "atlaso.system.unix_socket",
        "_socket",
        "select",
    }
    eventually(lambda: loaded(ENTRY, box.data, "claude-code", "Stop") - bare == allowed, seconds=10)
