"""What is worth knowing of a tool call: never a file's contents, and never a call to atlaso itself."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from atlaso.hosts.base.events import Action, PastTurn, Todo, TodoStatus, ToolCall
from atlaso.hosts.base.payload import at, decoded, first_text, folder, items, text
from atlaso.scrubbing.detectors.mentions import strength_of
from atlaso.scrubbing.tool_text import likely_parts
from atlaso.system import paths

MCP_SERVER = "atlaso"

ToolKind = Literal["command", "read", "edit", "todos", "todo", "plan"]

_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "TargetFile", "AbsolutePath")
_FOLDER_KEYS = ("workdir", "cwd", "Cwd", "dir_path", "directory", "working_directory")
_STATUSES: dict[str, TodoStatus] = {
    "in_progress": "doing", "in-progress": "doing", "completed": "done", "cancelled": "dropped", "deleted": "dropped",
}  # fmt: skip
_HEAD, _TAIL = 2_000, 8_000  # of what a command printed
_MAX_SCRIPT = 20_000  # past this, a command is not searched for the files that it reads
_MAX_PATH, _MOST_NAMED = 4_000, 100
_MOST_STRINGS, _DEEPEST, _LONGEST_JSON = 2_000, 8, 200_000
_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*+['"\\]?([A-Za-z_][\w.-]*+)"""
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
_DELETED_FILE = r"(?m)^\*\*\* Delete File: (.+)"
_DELETERS = ("Delete", "delete_file")
_WORD = r"""'[^']*+'|"[^"]*+"|&&|\|\||[;|\n]|[^\s;|&'"]++"""
_PATH_WORD = r"""'([^'\n]*+)'|"([^"\n]*+)"|([^\s;|&<>()='"]++)"""
_WRITERS_TOOL = rf"{MCP_SERVER}[\W_]{{1,3}}(?:unread_chats|submit_notes)"
_SAVING_TOOL = r"(?<![a-z])(?:remember|other_project)$"
_REMEMBERED = r'(?m)(?:^"?|": ?")Remembered as ([\da-z]{12}) for '  # how `mcp/tools.py` begins, if the note is new
_STOPPED = r"Not run, because [^:\n]{0,60}binding rule"  # how `hooks/guard.py` begins its reason
_READERS = ("cat", "bat", "nl", "head", "tail", "less", "sed", "Get-Content")


class ToolWork(NamedTuple):
    """The fields of an `Event` that a tool call fills."""

    actions: tuple[Action, ...] = ()
    reads: tuple[str, ...] = ()
    todos: tuple[Todo, ...] | None = None
    merges_todos: bool = False
    plan: str = ""
    scripts: tuple[str, ...] = ()


def work_of(kind: ToolKind, call: ToolCall) -> ToolWork:
    """Hosts differ in what they call their tools, and hardly in what they call the arguments."""
    given = decoded(call.given)
    match kind:
        case "command":
            return command(script_in(given), call)
        case "edit" if at(given, "command") == "view":  # one tool both shows and edits
            return work_of("read", call)
        case "edit":  # a failed one keeps no error, because hosts quote the file in it
            patch = text(given) or first_text(given, "command", "input", "patch", "patchText")
            edited = dict.fromkeys([*_paths(given), *map(str.strip, re.findall(_PATCHED_FILE, patch))])
            deleted = set(edited if call.name in _DELETERS else map(str.strip, re.findall(_DELETED_FILE, patch)))
            return ToolWork(tuple(Action("edit", path, call.failed, deletes=path in deleted) for path in edited))
        case _ if call.failed:
            return ToolWork()
        case "read":
            return ToolWork(reads=_paths(given))
        case "todos":
            return ToolWork(todos=_todos(given), merges_todos=at(given, "merge") is True)
        case "todo":
            entry = _todo(given)._replace(id=text(given, "taskId") or text(call.result, "task", "id"))
            return ToolWork(todos=(entry,), merges_todos=True)
        case "plan":
            return ToolWork(plan=text(given, "plan") or text(call.result, "plan"))


def script_in(given: object) -> str:
    """Reads a command from a call's arguments: a line, a list of words, or a program with its `args`."""
    line = first_text(given, "command", "cmd", "CommandLine")
    words = items(given, "command") or items(given, "cmd") or items(given, "args")
    if not words:
        return line
    import shlex

    return f"{line} {shlex.join(map(str, words))}".strip()


def working_folder(call: ToolCall) -> str:
    """Gives the folder that a command's call names, which may be relative or empty."""
    return folder(first_text(decoded(call.given), *_FOLDER_KEYS)) or ""


def was_stopped(call: ToolCall) -> bool:
    """Some hosts report a call that a rule denied as if it had run and failed."""
    return "Not run, " in call.output[:200] and bool(re.search(_STOPPED, call.output[:300]))


def combined(works: list[ToolWork]) -> ToolWork:
    if len(works) == 1:
        return works[0]
    actions, reads = sum((work.actions for work in works), ()), sum((work.reads for work in works), ())
    return ToolWork(actions, reads, scripts=sum((work.scripts for work in works), ()))


def command(script: str, call: ToolCall) -> ToolWork:
    line = _without_here_documents(script).strip()
    if not line or line.startswith("atlaso "):
        return ToolWork(scripts=(script,))
    failed = call.failed or bool(call.exit_code)
    reads, only_reads = _files_read(line)
    output = "" if only_reads and not failed else _shortened(call.output)
    action = Action("command", line, failed, output, call.exit_code)
    return ToolWork((action,), () if failed else reads, scripts=(script,))


def mcp(server: str, tool: str, call: ToolCall) -> ToolWork:
    # Cursor puts the source of a server before its name, as in `user-atlaso` and `plugin-atlaso-atlaso`.
    if not server or not tool or server.rpartition("-")[2] == MCP_SERVER:
        return ToolWork()
    return ToolWork((Action("mcp", f"{server}.{tool}", call.failed, _shortened(call.output) if call.failed else ""),))


def is_the_writers(call: ToolCall) -> bool:
    """Says whether it calls one of the session writer's MCP tools. Some hosts name the tool in the arguments."""
    given = decoded(call.given)
    if call.name == "execute":  # OpenCode 2's agent calls MCP tools from a script
        return bool(re.search(rf"\btools\.{_WRITERS_TOOL}\(", text(given, "code")))
    server = first_text(given, "server", "server_name", "ServerName")
    tool = first_text(given, "toolName", "tool_name", "ToolName")
    return bool(re.search(f"{_WRITERS_TOOL}$", f"{server} {tool}" if server and tool else call.name))


def notes_saved_by(call: ToolCall) -> list[str]:
    """Reads their ids from the answer of `remember`. The MCP server is not told which chat calls it, but a hook is."""
    given = decoded(call.given)
    is_in_a_script = call.name == "execute" and f"tools.{MCP_SERVER}" in text(given, "code")
    if not (
        is_in_a_script or re.search(_SAVING_TOOL, first_text(given, "toolName", "tool_name", "ToolName") or call.name)
    ):
        return []
    return list(dict.fromkeys(re.findall(_REMEMBERED, "\n".join([call.output, *_strings(call.result, 0)]))))


def with_exit_code(call: ToolCall, pattern: str) -> ToolCall:
    """Takes the code from a line at the start or the end of the output, and removes that line."""
    printed = call.output
    found = re.match(pattern, printed) or re.compile(pattern).search(printed, max(0, len(printed) - 300))
    if not found:
        return call
    return call._replace(output=(printed[: found.start()] + printed[found.end() :]).strip(), exit_code=int(found[1]))


def _paths(given: object) -> tuple[str, ...]:
    found = [first_text(given, *_PATH_KEYS)]
    for key in ("files", "file_paths", "replacements"):
        found += [text(one) or first_text(one, *_PATH_KEYS) for one in items(given, key)]
    return tuple(dict.fromkeys(filter(None, found)))


def _todos(given: object) -> tuple[Todo, ...] | None:
    listed = decoded(at(given, "todos") or at(given, "plan") or at(given, "todoList") or at(given, "todos"))
    if isinstance(listed, str):  # numbered lines, or a checklist
        marked = re.findall(r"(?m)^[ \t]*+(?:\d++\.|[-*]) \[([\w ]{1,12})\] (.+)", listed)
        listed = [{"status": "completed" if mark in "xX" else mark, "content": entry} for mark, entry in marked]
    return tuple(map(_todo, listed)) if isinstance(listed, list) else None


def _todo(entry: object) -> Todo:
    words, status = first_text(entry, "content", "subject", "step", "title", "description"), text(entry, "status")
    if at(entry, "taskId"):  # a change, in which a description is not the entry's text
        words = text(entry, "subject")
    return Todo(words, _STATUSES.get(status, "open") if status else "", text(entry, "id"))


def _shortened(output: str) -> str:
    """Cuts between lines, so that the scrubber is not left half of a secret."""
    if len(output) <= _HEAD + _TAIL:
        return output
    return "\n…\n".join((output[:_HEAD].rpartition("\n")[0], output[-_TAIL:].partition("\n")[2]))


def _files_read(script: str) -> tuple[tuple[str, ...], bool]:
    """Gives the files that a script prints, and whether it does nothing else. Some agents have no other way to read."""
    if len(script) > _MAX_SCRIPT or not any(reader in script for reader in _READERS):
        return (), False
    commands: list[list[str]] = [[]]
    for word in re.findall(_WORD, script):
        if word in ("&&", "||", ";", "|", "\n"):
            commands.append([])
        else:
            commands[-1].append(word.strip("'\""))
    files, only_reads, folder = [], True, ""
    for program, *arguments in filter(None, commands):
        if program in _READERS and not any(word.startswith((">", "-i", "--in-place")) for word in arguments):
            names = [word for word in arguments if not word.startswith(("-", "+")) and not word.isdigit()]
            if program == "sed":
                names = names[1:]
            files += [os.path.join(folder, name) for name in names if not re.search(r"[<>*$`]", name)]
        elif program == "cd":
            folder = os.path.join(folder, *arguments[:1])
        else:
            only_reads = False
    return tuple(dict.fromkeys(files)), only_reads and bool(files)


def _without_here_documents(script: str) -> str:
    """Agents write whole files with `cat > name <<EOF`."""
    kept: list[str] = []
    awaited: list[str] = []
    for line in script.split("\n"):
        if not awaited:
            kept.append(line)
            awaited = re.findall(_HERE_DOCUMENT, line) if "<<" in line else []
        elif line.strip() == awaited[0]:
            awaited.pop(0)
    return "\n".join(kept)


def shown_text(*values: object) -> str:
    """Keeps the parts of a call's arguments and result that may hold a secret, which the agent may then repeat."""
    strings = dict.fromkeys(string for value in values for string in islice(_strings(value, 0), _MOST_STRINGS))
    return likely_parts("\n\n".join(filter(None, strings)))


def _strings(value: object, depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str):
        inner = decoded(value) if value.startswith('{"') and len(value) < _LONGEST_JSON else None
        yield from _strings(inner, depth + 1) if isinstance(inner, dict) else [value]
    elif isinstance(value, list):
        if all(isinstance(word, str) and len(word) < 200 for word in value):
            yield " ".join(value)  # it may be a command's arguments
        for entry in value[:_MOST_STRINGS]:
            yield from _strings(entry, depth + 1)
    elif isinstance(value, dict):
        for name, entry in islice(value.items(), _MOST_STRINGS):
            if isinstance(entry, str) and strength_of(name[:80]):
                yield f'"{name}": "{entry}"'
            elif name not in ("id", "tool_use_id", "signature"):
                yield from _strings(entry, depth + 1)


class Touched(NamedTuple):
    """The absolute paths that an agent's work names."""

    edited: tuple[str, ...] = ()
    read: tuple[str, ...] = ()  # or attached
    named: tuple[str, ...] = ()  # in a command, which may do anything with them

    @property
    def all(self) -> tuple[str, ...]:
        return (*self.edited, *self.read, *self.named)


def touched(actions: Iterable[Action], reads: Iterable[str], prompt: str, folder: str | None) -> Touched:
    """`folder` is where a relative path starts."""
    edited, named = [], []
    for action in actions:
        if action.kind == "edit":
            edited.append(action.subject)
        elif action.kind == "command":
            named += _named_in(action.subject)
    attached = re.findall(r"(?<!\S)@([\w~./\\:-]+)", prompt[:_MAX_SCRIPT])[:_MOST_NAMED]
    files = (edited, [*reads, *filter(_is_path, attached)], named)
    return Touched(*(tuple(dict.fromkeys(_absolute(name, folder) for name in names)) for names in files))


def touched_in(turn: PastTurn, folder: str | None) -> Touched:
    """`folder` stands in where the transcript does not say where the turn took place."""
    return touched((*turn.more_actions, *turn.actions), turn.reads, turn.prompt, turn.workspace or folder)


def named_in_plan(plan: str, folder: str | None) -> list[str]:
    """Gives the paths that may lie outside the project. An accepted plan may sum up a chat that is now over."""
    names = re.findall(r"(?<![\w.:/])(?:~|\.\.|[A-Za-z]:)?[/\\][\w./\\-]*\w", plan[:_MAX_SCRIPT])
    return [_absolute(name, folder) for name in names[:_MOST_NAMED]]


def _named_in(script: str) -> list[str]:
    words = ["".join(parts) for parts in re.findall(_PATH_WORD, script[:_MAX_SCRIPT])]
    entered = [word for before, word in pairwise(words) if before in ("cd", "pushd", "-C")]
    return list(dict.fromkeys([*entered, *filter(_is_path, words)]))[:_MOST_NAMED]


def _is_path(word: str) -> bool:
    return ("/" in word or os.sep in word) and "://" not in word


def _absolute(name: str, folder: str | None) -> str:
    name = re.sub(r"^\$(?:HOME|\{HOME\})(?=/)", "~", name[:_MAX_PATH])
    return os.path.join(folder or "", os.path.expanduser(name) if name.startswith("~/") else paths.native(name))
