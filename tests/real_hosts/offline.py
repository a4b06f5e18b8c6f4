"""Runs one host against the scripted model, in a network namespace that has only loopback.

Usage: unshare -n python -m tests.real_hosts.offline JOB [ARGUMENT...], where JOB is JSON: {argv, env, cwd, steps, log}.
With `inherit`, the host also gets the variables and the process group that this runner was given.
"""

import json
import os
import signal
import socket
import subprocess
import sys

from tests.real_hosts import scripted_model

PORT = 18080  # fixed, since each run has a namespace of its own
URL = f"http://127.0.0.1:{PORT}"
SECONDS = 120


def main(argv, env, cwd, steps, log, inherit=False):
    if others := {name for _, name in socket.if_nameindex()} - {"lo", "sit0", "tunl0", "ip6tnl0"}:
        sys.exit(f"refusing to run a host that can reach a network: {others}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, env={"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"})
    scripted_model.serve(steps, log, PORT, lambda argv: subprocess.run(argv, cwd=cwd, env=env, capture_output=True))
    if inherit:
        given = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
        env = env | given | {"PATH": env["PATH"]}
    host = subprocess.Popen([*argv, *sys.argv[2:]], cwd=cwd, env=env, start_new_session=not inherit)
    try:
        sys.exit(host.wait(SECONDS))
    except subprocess.TimeoutExpired:
        (os.kill if inherit else os.killpg)(host.pid, signal.SIGKILL)
        sys.exit(f"the host was still running after {SECONDS} s")


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
