"""Running `atlaso connect` for real, with someone at the other end."""

import re
import subprocess
from contextlib import closing

from atlaso.brain.accounts import codes
from atlaso.brain.db.database import open_database
from tests.support.sandbox import PROGRAM

CODE = re.compile(r"\b[A-Z0-9]{4}-[A-Z0-9]{4}\b")


def decide(served, code, user, approved=True):
    with closing(open_database(served.database_url)) as database:
        codes.decide(database, code, user.user_id, approved)


def connect(machine, served, user, *arguments, approved=True, **env):
    """Gives the exit code and all that it printed."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [PROGRAM, "connect", "--server", served.url, *arguments]
    with subprocess.Popen(command, env=machine.env | env, **streams) as process:
        try:
            printed = ""
            while not CODE.search(printed) and (line := process.stdout.readline()):
                printed += line
            if code := CODE.search(printed):
                decide(served, code[0], user, approved)
            printed += process.stdout.read()
            return process.wait(), printed
        finally:
            process.kill()
