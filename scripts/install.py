"""Installs or upgrades atlaso from this checkout, with the locked dependencies, then runs `atlaso setup`.

scripts/install and scripts/install.ps1 start it with any Python from 3.8 on, and it finds a better one.
With `--print-uv` it only gives the path of the pinned uv.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
WINDOWS = sys.platform == "win32"
EXE = ".exe" * WINDOWS

UV_VERSION = "0.13.15"
# For Pythons that come without pip, as Debian's and Ubuntu's do. The wheel runs as it is.
PIP_URL = "https://files.pythonhosted.org/packages/b7/3f/945ef7ab14dc4f9d7f40288d2df998d1837ee0888ec3659c813487572faa/pip-25.2-py3-none-any.whl"
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"

PYTHON_TO_DOWNLOAD = "3.13"
IS_USABLE = """
import sqlite3, sys
sqlite3.connect(":memory:").execute("CREATE VIRTUAL TABLE words USING fts5(text)")
sys.exit(sys.version_info < (3, 11) or sqlite3.sqlite_version_info < (3, 35))
"""
# Other versions have a rare race in resetting the write-ahead log, which can damage a file with several writers.
HAS_LOG_FIX = """
import sqlite3, sys
version = sqlite3.sqlite_version_info
sys.exit(not (version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)))
"""
NO_PYTHON = (
    "install: atlaso needs Python 3.11 or later whose SQLite is 3.35 or later and has FTS5, and none was found; "
    "install one, such as python.org's or conda-forge's, and put it on PATH or name it in UV_PYTHON"
)
SYNC = ["sync", "--project", CHECKOUT, "--frozen", "--no-dev", "--all-extras", "--no-editable"]


def quietly(*command, **variables):
    env = {"UV_SYSTEM_CERTS": "1", **os.environ, "VIRTUAL_ENV": "", **variables}
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, encoding="utf-8", errors="replace")


def get_uv():
    """Installs it from PyPI under .tools/ the first time."""
    folder = CHECKOUT / ".tools" / f"uv-{UV_VERSION}"
    if not (uv := folder / "bin" / f"uv{EXE}").exists():
        folder.parent.mkdir(exist_ok=True)
        pip = ["-m", "pip"]
        if quietly(sys.executable, *pip, "--version").returncode:
            wheel = urllib.request.urlopen(PIP_URL, timeout=120).read()
            if hashlib.sha256(wheel).hexdigest() != PIP_SHA256:
                sys.exit("install: the download of pip is damaged; try again")
            (folder.parent / "pip.whl").write_bytes(wheel)
            pip = [folder.parent / "pip.whl" / "pip"]
        done = quietly(
            *(sys.executable, *pip, "install", "--upgrade", "--target", folder, f"uv=={UV_VERSION}"),
            PIP_REQUIRE_VIRTUALENV="0",
            PIP_USER="0",
        )
        if done.returncode:
            sys.exit(f"{done.stderr}install: uv could not be installed from PyPI")
    return uv


def pythons(uv, present):
    """The user's own choice alone. Else that of the `present` install, the one that runs this, and all the others."""
    if chosen := os.environ.get("UV_PYTHON"):
        yield quietly(uv, "python", "find", "--no-project", chosen).stdout.strip() or chosen
        return
    if present.exists():
        yield quietly(present, "-c", "import sys; print(sys._base_executable)", PYTHONUTF8="1").stdout.strip()
    yield sys.executable
    listed = quietly(uv, "python", "list", "--only-installed", "--output-format", "json").stdout
    yield from (found["path"] for found in json.loads(listed or "[]"))


def passes(python, test):
    try:
        return not quietly(python, "-I", "-c", test).returncode
    except OSError:
        return False


def gets_onnxruntime(uv, python):
    with tempfile.TemporaryDirectory() as nowhere:
        plan = quietly(uv, *SYNC, "--dry-run", "--python", python, UV_PROJECT_ENVIRONMENT=f"{nowhere}/venv")
    return not plan.returncode and "onnxruntime==" in plan.stderr


def choose_python(uv, present):
    """A Python, and whether onnxruntime has a wheel for it. That counts most, and then the fix in its SQLite."""
    usable = [python for python in dict.fromkeys(pythons(uv, present)) if passes(python, IS_USABLE)]
    usable.sort(key=lambda python: not passes(python, HAS_LOG_FIX))
    for python in usable:
        if gets_onnxruntime(uv, python):
            return python, True
    if usable:
        return usable[0], False
    if not os.environ.get("UV_PYTHON"):
        print(f"No Python here will do, so uv is fetching Python {PYTHON_TO_DOWNLOAD}", flush=True)
        quietly(uv, "python", "install", "--no-bin", PYTHON_TO_DOWNLOAD)
        python = quietly(uv, "python", "find", "--no-project", "--managed-python", PYTHON_TO_DOWNLOAD).stdout.strip()
        if python and passes(python, IS_USABLE):
            return python, gets_onnxruntime(uv, python)
    sys.exit(NO_PYTHON)


def put_on_path(program, environment):
    link = Path.home() / ".local" / "bin" / program.name
    if WINDOWS:  # links need privileges there, and the program names its environment, so a copy will do
        ours = link.exists() and str(environment).encode() in link.read_bytes()
    else:
        ours = link.is_symlink() and os.readlink(link) == str(program)
    if link.exists() and not ours:
        print(f"{link} is another install and stays as it is. This one's command is {program}.")
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.write_bytes(program.read_bytes()) if WINDOWS else link.symlink_to(program)
    if link.parent not in map(Path, os.get_exec_path()):
        print(f"The command is {link}. Add its folder to your PATH; the hooks work without that.")


def install(setup_options):
    uv = get_uv()
    # A copy of its own, so that the hooks go on working when the checkout is changed or deleted.
    data = os.environ.get("LOCALAPPDATA" if WINDOWS else "XDG_DATA_HOME") or Path.home() / ".local" / "share"
    environment = Path(data) / "atlaso" / "venv"
    programs = environment / ("Scripts" if WINDOWS else "bin")
    program = programs / f"atlaso{EXE}"

    python, has_onnxruntime = choose_python(uv, programs / f"python{EXE}")
    print(f"Installing atlaso in {environment}, with {python}", flush=True)
    if not has_onnxruntime:
        print(
            "onnxruntime has no build for this system and any Python on it, so recall will work by keyword only. "
            "docs/installing.md lists those that have one.",
            flush=True,
        )
    if program.exists():
        quietly(program, "stop")  # its files are about to change, which Windows does not allow while it runs
    options = ["--python", python, "--reinstall-package", "atlaso", "--compile-bytecode"]
    options += [] if has_onnxruntime else ["--no-install-package", "onnxruntime"]
    done = quietly(uv, *SYNC, "--quiet", *options, UV_PROJECT_ENVIRONMENT=str(environment))
    if done.returncode:
        sys.exit(f"{done.stderr}install: that failed" + "; close any agent that is running, and try again" * WINDOWS)
    put_on_path(program, environment)
    sys.stdout.flush()
    signal.signal(signal.SIGINT, lambda *_: None)  # `setup` gets Ctrl-C too, and must not be killed while it stops
    return subprocess.call([str(program), "setup", *setup_options])


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(print(get_uv().as_posix()) if sys.argv[1:] == ["--print-uv"] else install(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"install: {error}")
