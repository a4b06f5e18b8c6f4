"""Where each tool keeps its memory, and which workspace each file is about."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from glob import escape, glob
from typing import Literal, NamedTuple

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base.payload import at, text
from atlaso.notes import markdown
from atlaso.system import files, jsonc, paths

Env = Mapping[str, str]
Layout = Literal["topic", "instructions", "handbook", "summary"]

# All that decides where the files are. They are saved, since the daemon may have been started without them.
VARIABLES = (
    *("HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *("QWEN_HOME", "QWEN_RUNTIME_DIR", "QWEN_CODE_MEMORY_BASE_DIR", "QWEN_CODE_MEMORY_LOCAL"),
)

_workspaces: dict[str, str] = {}  # by the tool's folder for each, since finding one takes a search of the disk


class MemoryFile(NamedTuple):
    path: str
    layout: Layout
    workspaces: Sequence[str] | None  # None if its tool uses it in all of them, and empty if they are not known


def _claude_code(env: Env, roots: Sequence[str]) -> Iterator[MemoryFile]:
    home = hosts.load("claude-code").folder(env)
    shared = _setting(env, f"{home}/settings.json", "autoMemoryDirectory")
    workspaces = {folder: workspace_of(folder) for folder in _matching(home, "projects/*")}
    moved = {root: _moved_by_project(root, env) for root in sorted({*roots, *filter(None, workspaces.values())})}
    for folder, workspace in workspaces.items():
        if not (shared or moved.get(workspace)):
            yield from _topics(os.path.join(folder, "memory"), [workspace] if workspace else [])
    for folder in sorted(set(moved.values()) - {"", shared}):
        yield from filter(_is_a_memory, _topics(folder, [root for root in moved if moved[root] == folder]))
    if shared:
        for file in filter(_is_a_memory, _topics(shared, None)):
            yield file._replace(workspaces=_where_written(file.path, workspaces))


def _moved_by_project(root: str, env: Env) -> str:
    """A repository's own settings cannot point at a folder outside it."""
    own = _setting(env, f"{root}/.claude/settings.local.json", "autoMemoryDirectory")
    committed = _setting(env, f"{root}/.claude/settings.json", "autoMemoryDirectory")
    return own or (committed if committed and paths.is_inside(committed, root) else "")


def _is_a_memory(file: MemoryFile) -> bool:
    """A setting may name a folder that holds other documents too."""
    has_an_index = os.path.isfile(os.path.join(os.path.dirname(file.path), "MEMORY.md"))
    return has_an_index or "type" in _fields(file.path)


def _where_written(path: str, workspaces: Mapping[str, str]) -> list[str] | None:
    """Places a file of a folder that all projects share, by the chat that wrote it."""
    session = chat_that_wrote(path)
    if not session:
        return None
    # Claude Code deletes old transcripts, which must not make a project's note a personal one.
    chats = [folder for folder in workspaces if os.path.isfile(f"{folder}/{session}.jsonl")]
    return [workspaces[folder] for folder in chats if workspaces[folder]]


def chat_that_wrote(path: str) -> str:
    """Gives the session that a file names as its origin, or ""."""
    return _fields(path).get("originsessionid", "")


def _codex(env: Env, roots: Sequence[str]) -> Iterator[MemoryFile]:
    home, version = hosts.load("codex").folder(env), None
    with suppress(tomllib.TOMLDecodeError):
        version = at(tomllib.loads(files.read_text(f"{home}/config.toml")), "memories", "version")
    for name, folder in (("v1", "memories"), ("v2", "memories_v2")):
        if version in (None, name):
            yield from (MemoryFile(path, "handbook", None) for path in _matching(home, f"{folder}/MEMORY.md"))
            yield from (MemoryFile(path, "summary", None) for path in _matching(home, f"{folder}/memory_summary.md"))


def _gemini(env: Env, roots: Sequence[str]) -> Iterator[MemoryFile]:
    home = hosts.load("gemini").folder(env)
    renamed = at(_settings_in(f"{home}/settings.json"), "context", "fileName")
    for name in dict.fromkeys([text(renamed), text(renamed, 0), "GEMINI.md"]):
        if name and os.path.isfile(os.path.join(home, name)):
            yield MemoryFile(os.path.join(home, name), "instructions", None)
    for folder in _matching(home, "tmp/*"):
        workspace = files.read_text(f"{folder}/.project_root").strip()
        yield from _topics(os.path.join(folder, "memory"), [workspace] if workspace else [])


def _qwen(env: Env, roots: Sequence[str]) -> Iterator[MemoryFile]:
    home = hosts.load("qwen").folder(env)
    moved = expanded(env.get("QWEN_CODE_MEMORY_BASE_DIR") or env.get("QWEN_RUNTIME_DIR", ""), env)
    base = moved or _setting(env, f"{home}/settings.json", "advanced", "runtimeOutputDir") or home
    yield from _topics(os.path.join(base, "memories"), None)
    for folder in _matching(base, "projects/*"):
        workspace = workspace_of(folder)
        yield from _topics(os.path.join(folder, "memory"), [workspace] if workspace else [])
    if env.get("QWEN_CODE_MEMORY_LOCAL") == "1":
        for root in roots:
            yield from _topics(os.path.join(root, ".qwen", "memory"), [root])


# Each is also given the roots of the projects that this device knows.
FINDERS: dict[str, Callable[[Env, Sequence[str]], Iterator[MemoryFile]]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini": _gemini,
    "qwen": _qwen,
}


def _topics(folder: str, workspaces: Sequence[str] | None) -> Iterator[MemoryFile]:
    for path in (*_matching(folder, "*.md"), *_matching(folder, "*/*.md")):
        if os.path.isfile(path):
            yield MemoryFile(path, "topic", workspaces)


def workspace_of(folder: str) -> str:
    """Finds the path that a folder is named after, with a hyphen for all but letters and digits. It may give ""."""
    if not os.path.isdir(_workspaces.get(folder, "")):
        name = os.path.basename(folder)
        start = f"{name[0]}:{os.sep}" if re.match("[A-Za-z]--", name) else os.sep
        fitting = list(_folders_with_slug(start, os.path.normcase(name).removeprefix(_slug(start))))
        _workspaces[folder] = fitting[0] if len(fitting) == 1 else _workspace_of_a_chat(folder)
    return _workspaces[folder]


def _folders_with_slug(folder: str, rest: str) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(folder):
            path, slug = os.path.join(folder, name), _slug(name)
            if rest == slug and os.path.isdir(path):
                yield path
            elif rest.startswith(f"{slug}-"):
                yield from _folders_with_slug(path, rest[len(slug) + 1 :])


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", os.path.normcase(path))


def _workspace_of_a_chat(folder: str) -> str:
    for transcript in (*_matching(folder, "*.jsonl"), *_matching(folder, "chats/*.jsonl")):
        found = re.search(r'"cwd": ?("(?:[^"\\]|\\.)+")', files.read_text(transcript, 200_000))
        if found:
            with suppress(ValueError):
                return str(json.loads(found[1]))
    return ""


def expanded(path: str, env: Env) -> str:
    """Spells out the home folder, and drops the prefix of a long Windows path."""
    return re.sub(r"^(?:~|\$HOME)(?![^/\\])", lambda _: paths.home(env), path.removeprefix("\\\\?\\"))


def _setting(env: Env, file: str, *keys: str) -> str:
    """Gives the folder that a setting names, or "". The tools ignore a relative one."""
    folder = expanded(text(_settings_in(file), *keys), env)
    return os.path.normpath(folder) if os.path.isabs(folder) and "\0" not in folder else ""


def _settings_in(file: str) -> object:
    """Gemini CLI and Qwen Code allow comments there."""
    with suppress(ValueError):
        return jsonc.loads(files.read_text(file))
    return None


def _fields(path: str) -> dict[str, str]:
    with suppress(OSError, BadInput):
        return markdown.front_matter(markdown.read(path) if os.path.isfile(path) else "")
    return {}


def _matching(folder: str, pattern: str) -> list[str]:
    return sorted(map(os.path.normpath, glob(os.path.join(escape(folder), pattern))))
