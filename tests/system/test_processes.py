import os
import subprocess
import sys

from atlaso.system import processes

ALARM = """
import re, sys
from atlaso.system import processes
processes.set_alarm(30, lambda *_: sys.exit("the first alarm was not replaced"))
processes.set_alarm(0.1, lambda *_: sys.exit(7))
re.match("(a+)+$", "a" * 99 + "!")
"""


def test_a_lock_excludes_others_until_it_is_closed(tmp_path):
    held = processes.try_lock(str(tmp_path), "lock")
    assert held is not None
    assert processes.try_lock(str(tmp_path), "lock") is None
    os.close(held)
    os.close(processes.try_lock(str(tmp_path), "lock"))


def test_an_alarm_ends_even_a_regular_expression():
    assert subprocess.run([sys.executable, "-c", ALARM], stdin=subprocess.DEVNULL, timeout=60).returncode == 7


def test_work_is_finished_after_its_hook_has_gone_and_can_be_waited_for(tmp_path):
    """`timeit` stands for any module: it runs its arguments, of which the last is the pipe."""
    copy = f"""
import pathlib, sys
from atlaso.system import processes
pathlib.Path({str(tmp_path / "copy")!r}).write_bytes(open(processes.inherited(sys.argv[-1]), "rb").read())
sys.exit()
"""
    hook = """
import sys
from atlaso.system import processes
processes.finish_late(sys.argv[1], "timeit", sys.argv[2:], bytes(range(256)) * 9000)
"""
    subprocess.run([sys.executable, "-c", hook, tmp_path, copy], input=b"", capture_output=True, check=True, timeout=60)
    processes.wait_for_late_hooks(str(tmp_path))
    assert (tmp_path / "copy").read_bytes() == bytes(range(256)) * 9000
