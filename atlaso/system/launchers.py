"""The files that hosts start: shell scripts, or on Windows small programs, which every shell there can run."""

import io
import os
import shlex
import sys

import atlaso
from atlaso.system import shell

SUFFIX = ".exe" if sys.platform == "win32" else ""
SCRIPT_SUFFIX = ".ps1" if sys.platform == "win32" else ""


def path(data_folder: str, name: str) -> str:
    return os.path.join(data_folder, "bin", name + SUFFIX)


def header(mark: str) -> bytes:
    """Gives the lines that show a launcher to be ours."""
    shebang = "" if sys.platform == "win32" else "#!/bin/sh\n"
    return f"{shebang}# {mark}, which rewrites it.\n".encode()


def hook(data_folder: str, mark: str) -> bytes:
    """Runs `hooks/entry.py`, and exits 0 whatever happens: hosts take some other codes to mean "block"."""
    package = os.path.dirname(os.path.abspath(atlaso.__file__))
    if sys.platform == "win32":
        # The environment's own python.exe would only start this one, but the daemon needs the environment.
        code = f"""import sys
try:
    sys.executable = {sys.executable!a}
    sys.path.append({os.path.dirname(package)!a})
    from atlaso.hooks.forward import main
    main({data_folder!a}, *sys.argv[1:3])
finally:
    sys.exit(0)
"""
        return _program(vars(sys)["_base_executable"], "-I -S", header(mark) + code.encode())
    python, data = shlex.quote(sys.executable), shlex.quote(data_folder)
    entry = shlex.quote(os.path.join(package, "hooks", "entry.py"))
    return header(mark) + os.fsencode(f"""
# Only built-in commands run before Python does. Hosts take some exit codes to mean "block", so it is 0.
[ -x {python} ] || exit 0
[ -r {entry} ] && exec {python} -I -S {entry} {data} "$@"
# An upgrade to another Python version moves the package.
{python} -I -m atlaso.hooks.entry {data} "$@" 2>/dev/null
exit 0
""")


def command(data_folder: str, mark: str) -> bytes:
    """Runs `atlaso` on that data folder."""
    if sys.platform == "win32":
        code = f"""import os, runpy
os.environ["ATLASO_GLOBAL_PATH"] = {data_folder!a}
runpy.run_module("atlaso", run_name="__main__")
"""
        return _program(sys.executable, "-E -P", header(mark) + code.encode())
    return header(mark) + os.fsencode(f"""
# Hosts filter the environment, and start MCP servers in a project that may have its own Python path.
ATLASO_GLOBAL_PATH={shlex.quote(data_folder)} exec {shlex.quote(sys.executable)} -E -P -m atlaso "$@"
""")


def script(words: list[str], comment: str) -> str:
    """For a host that runs files, not commands. It does nothing once the launcher, `words[0]`, is gone."""
    if sys.platform == "win32":  # without a byte order mark, Windows PowerShell reads a legacy code page
        present = f"Test-Path -LiteralPath {shell.quote_for_powershell(words[0])}"
        return f"\ufeff# {comment}\nif ({present}) {{ {shell.join(words)} }}\nexit 0\n"
    return f"#!/bin/sh\n# {comment}\n{shell.if_present(words)}\n"


if sys.platform == "win32":

    def _program(python: str, flags: str, code: bytes) -> bytes:
        """As pip makes commands: a stub that starts the Python named after it, on the archive that follows."""
        import zipfile
        from importlib.resources import files

        stub = files("distlib").joinpath("t64-arm.exe" if "(ARM64)" in sys.version else "t64.exe").read_bytes()
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.writestr(zipfile.ZipInfo("__main__.py"), code)  # undated, so the bytes are the same each time
        return stub + f'#!"{python}" {flags} -X utf8\n'.encode() + archive.getvalue()
