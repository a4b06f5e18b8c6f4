"""One model call through the user's own `claude` or `codex`, on its stored login, with no tool, hook or saved chat."""

import json
import os
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from atlaso.domain.render import one_line
from atlaso.errors import Unavailable
from atlaso.notes.writer.calls import BadAnswer
from atlaso.settings import Settings
from atlaso.system import files, paths
from atlaso.system.processes import NO_WINDOW

_CODEX_FEATURES = (
    *("hooks", "shell_tool", "unified_exec", "apps", "plugins", "multi_agent", "goals", "view_image", "memories"),
    *("image_generation", "browser_use", "computer_use", "sleep_tool", "tool_suggest"),
)
_running: set[subprocess.Popen[bytes]] = set()


def ask_claude(settings: Settings, instructions: str, data: str, schema: dict[str, Any]) -> str:
    arguments = ["-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"]
    arguments += ["--model", settings.writer_model or "haiku", "--output-format", "json"]
    arguments += ["--system-prompt-file", "instructions.txt", "--json-schema", json.dumps(schema)]

    def result(output: str) -> dict[str, Any]:
        with suppress(ValueError, LookupError):
            printed = json.loads(output)
            if isinstance(last := printed[-1] if isinstance(printed, list) else printed, dict):  # a list if verbose
                return last
        return {}

    folder = _own_folder(settings, instructions)
    answer = result(_run(settings, "claude", arguments, folder, data, lambda output: result(output).get("result")))
    return json.dumps(answer["structured_output"]) if answer.get("structured_output") else str(answer.get("result"))


def ask_codex(settings: Settings, instructions: str, data: str, schema: dict[str, Any]) -> str:
    """The user's config stays in force, since it may name the provider that holds their chats."""
    overrides = [f"features.{name}=false" for name in _CODEX_FEATURES]
    overrides += ['web_search="disabled"', "notify=[]"]
    if servers := _codex_servers():
        overrides.append("mcp_servers={" + ",".join(f"{json.dumps(name)}={{enabled=false}}" for name in servers) + "}")
    arguments = ["exec", "--ephemeral", "--ignore-rules", "--skip-git-repo-check", "--sandbox", "read-only"]
    arguments += ["--output-schema", "schema.json", *(word for override in overrides for word in ("-c", override))]
    arguments += ["--model", settings.writer_model] if settings.writer_model else []
    folder = _own_folder(settings, instructions)
    files.write(str(folder / "schema.json"), json.dumps(schema))
    path = json.dumps(str(folder / "instructions.txt"), ensure_ascii=False)
    return _run(settings, "codex", [*arguments, "-c", f"model_instructions_file={path}", "-"], folder, data)


def end_all() -> None:
    for process in list(_running):
        process.terminate()


def _codex_servers() -> list[str]:
    config = Path(paths.home(os.environ), ".codex", "config.toml")
    try:
        return list(tomllib.loads(files.decode(config.read_bytes())).get("mcp_servers", {}))
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise Unavailable(f"{config} cannot be read: {error}") from None


def _own_folder(settings: Settings, instructions: str) -> Path:
    """The program runs here, so that no project's settings apply."""
    folder = Path(settings.folder, "writer")
    files.write(str(folder / "instructions.txt"), instructions)
    return folder


def _run(
    settings: Settings,
    name: str,
    arguments: list[str],
    folder: Path,
    stdin: str,
    complaint_in: Callable[[str], object] = lambda _: None,
) -> str:
    wanted = getattr(settings, f"{name}_program")
    if not (program := shutil.which(os.path.expanduser(wanted))):
        raise Unavailable(f"{wanted} was not found; give its path with `atlaso config set {name}_program PATH`")
    # Its own folder comes first, since an npm launcher needs the `node` beside it.
    search = os.pathsep.join([os.path.dirname(program), os.environ.get("PATH", "")])
    env = {**os.environ, "PATH": search, "ATLASO_DISABLED": "1"}
    env.pop("ATLASO_TOKEN", None)
    with (
        tempfile.TemporaryFile(dir=folder) as source,  # not pipes, which a child that it leaves would hold open
        tempfile.TemporaryFile(dir=folder) as output,
        tempfile.TemporaryFile(dir=folder) as errors,
    ):
        source.write(stdin.encode())
        source.seek(0)
        try:
            process = subprocess.Popen(
                [program, *arguments],
                stdin=source,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env=env,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            raise Unavailable(f"{program} cannot be run: {error.strerror}") from None
        status = _wait(process, settings.writer_timeout_seconds)
        output.seek(0)
        errors.seek(0)
        printed, log = (file.read().decode(errors="replace").strip() for file in (output, errors))
    if status is None:
        raise BadAnswer(f"it gave no answer in {settings.writer_timeout_seconds} seconds")
    if status:
        complaint = complaint_in(printed) or _last_error(log or printed) or f"exit code {status}"
        raise Unavailable(f"it failed: {one_line(str(complaint))[:200]}")
    return printed


def _last_error(log: str) -> str:
    lines = log.splitlines()
    return next((line for line in reversed(lines) if line.lower().startswith("error")), "".join(lines[-1:]))


def _wait(process: subprocess.Popen[bytes], seconds: int) -> int | None:
    """Its exit code, or None if it had to be ended."""
    _running.add(process)
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.terminate()  # a launcher can pass this on to the real program, and cannot pass on a kill
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()
        return None
    finally:
        _running.discard(process)
