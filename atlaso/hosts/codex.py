"""Codex."""

import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.errors import Unavailable
from atlaso.hosts.base import headless, transcripts
from atlaso.hosts.base.events import Event, EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Events, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, folder, items, joined, number, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry, Returned, Rewinds

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

_REQUEST = r"(?m)^## My request(?: for Codex)?:"
_MARKERS = (b'"event_msg"', b'"turn_context"', b'"function_call', b'"custom_tool_call')
_REWIND_MARKERS = (b'"UserMessage"', b'"user_message"', b'"thread_rolled_back"')
_PROMPTS = ("UserMessage", "user_message")  # names like the second are of older releases
_OLDER_TOOLS = ("shell", "shell_command", "exec_command", "apply_patch")


class CodexCall(Headless):
    PROGRAM, VENDOR = "codex", "OpenAI, or the provider set there"
    CHEAP_MODELS = ("gpt-6-luna",)
    MENTION_SIGNS = "@$"  # the second attaches a skill
    _FEATURES_OFF = (
        *("hooks", "shell_tool", "unified_exec", "code_mode_host", "apps", "plugins", "multi_agent", "goals"),
        *("view_image", "image_generation", "browser_use", "computer_use", "sleep_tool", "tool_suggest", "memories"),
        *("shell_snapshot", "fast_mode", "unbounded_connection_retries"),
    )
    _OVERRIDES = (
        *(f"features.{name}=false" for name in _FEATURES_OFF),
        *("agents.enabled=false", "tools.experimental_request_user_input.enabled=false", 'web_search="disabled"'),
        *('approval_policy="never"', "notify=[]", 'model_reasoning_effort="low"', 'service_tier="default"'),
        *("project_doc_max_bytes=0", "skills.include_instructions=false"),
        *("include_permissions_instructions=false", "include_environment_context=false"),
    )

    def command(self, request: ProgramRequest) -> ProgramRun:
        """The user's config stays in force, since it may name their provider. So each MCP server is turned off."""
        servers = decoded(request.query(["mcp", "list", "--json", "-c", "features.plugins=false"]))
        if not isinstance(servers, list):
            raise Unavailable("it did not list its MCP servers; upgrade Codex")
        off = ",".join(f"{_toml(text(server, 'name'))}={{enabled=false}}" for server in servers)
        instructions = _toml(request.instructions)
        arguments = ["exec", "--json", "--ephemeral", "--ignore-rules", "--skip-git-repo-check"]
        arguments += ["--sandbox", "read-only", "--output-schema", headless.SCHEMA_FILE, *request.model_option()]
        for override in (*self._OVERRIDES, f"mcp_servers={{{off}}}", f"model_instructions_file={instructions}"):
            arguments += ["-c", override]
        # No setting removes `apply_patch`. With no environment to run in, it can neither read nor write.
        return ProgramRun([*arguments, "-"], {"CODEX_EXEC_SERVER_URL": "none"})

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        rows = headless.events(printed)
        message = headless.last([at(row, "item") for row in rows], "agent_message")
        tokens = headless.total(headless.last(rows, "turn.completed").get("usage"), "input_tokens", "output_tokens")
        error = text(headless.last(rows, "turn.failed"), "error", "message")
        return ProgramAnswer(text(message, "text"), tokens, error)


def _toml(string: str) -> str:
    return json.dumps(string, ensure_ascii=False)


class Codex(Host):
    TITLE = "Codex"
    PROGRAMS = ("codex",)
    HEADLESS = CodexCall()
    AFTER_SETUP = "Start `codex` and trust the atlaso hooks when it asks, or under /hooks. Until then it skips them."
    AFTER_UNINSTALL = "Codex trusts a hook by its place in hooks.json, so it may ask you to review your own again."
    FOLDER = PROJECT_FOLDER = ".codex"
    FOLDER_VARIABLE = "CODEX_HOME"
    TEMPLATE_FOLDERS = ("prompts",)
    SHELL_VARIABLES = ("CODEX_THREAD_ID",)
    RUNS_BOTH_INSTALLS = True
    EVENTS: ClassVar[Events] = {**Host.EVENTS, "PreToolUse": ("before", "sure")}
    SHOWS_NOTICES = SHOWS_LINES = True  # `codex exec` prints none
    TOOLS: ClassVar[Tools] = {"command": ["Bash"], "edit": ["apply_patch"], "todos": ["update_plan"]}
    TURN_KEY = "turn_id"
    TURN_IDS_IN_TRANSCRIPT = True
    TRANSCRIPTS = tuple(
        f"{top}/**/rollout-*.jsonl{end}" for top in ("archived_sessions", "sessions") for end in ("", ".zst")
    )

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        """The app runs threads of its own through the user's hooks. They have no transcript, and are given orders."""
        if event.kind == "before" or payload.get("transcript_path", "") is not None:
            return event
        if re.match(r"#+ |You are |The following is |Generate ", event.prompt):
            return None
        return event._replace(actions=(), todos=None, reply="" if event.reply[:1] == "{" else event.reply)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """Only the transcript shows it, so `codex exec --ephemeral` passes for a person."""
        if kind != "prompt" and payload.get("source") != "startup":
            return None
        path = text(payload, "transcript_path")
        starts = [row.get("payload") for row in transcripts.tail(path, b'"task_started"')]
        started = next((body for body in starts if at(body, "turn_id") == payload.get("turn_id")), None)
        try:
            return _is_scripted(transcripts.first_row(path).get("payload"), started)
        except OSError:
            return None

    def unwrapped(self, content: object) -> str:
        """The app and the editor extension put files and their own state before what the user wrote."""
        whole = joined(content)
        return spoken(re.split(_REQUEST, whole)[-1] if whole.lstrip().startswith(("#", "<")) else whole)

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        call = super().tool_call(name, payload)
        if call.name == "apply_patch":
            return call._replace(failed=re.match("Exit code: [1-9]", call.output) is not None)
        if call.name == "Bash" and name == "PostToolUse":  # only the transcript's last rows have the exit code
            for row in transcripts.tail(text(payload, "transcript_path"), b'"CommandExecution"'):
                if at(row, "payload", "item", "id") == payload.get("tool_use_id"):
                    return call._replace(exit_code=number(row, "payload", "item", "exit_code"))
        return call

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        """A revert starts a new file of the thread, whose first ordinal says where the earlier ones are cut off."""
        files = [path] if session or start > 0 else [*_earlier_files(path), path]
        firsts = [number(transcripts.first_row(file), "ordinal") for file in files]
        for place, file in enumerate(files, 1):
            cut_at = min((first for first in firsts[place:] if first is not None), default=None)
            yield from self._entries_of(file, start, cut_at)

    def rewinds(self, path: str, start: int) -> Rewinds:
        """A prompt is named by its place among those that were read."""
        standing: list[str] = []
        found, count = Rewinds(set(), [os.path.basename(path)] if _follows_a_revert(path) else []), 0
        for row in transcripts.rows(path, start, *_REWIND_MARKERS):
            item = _item(row.get("payload")) if row.get("type") == "event_msg" else None
            if text(item, "type") in _PROMPTS:
                count += 1
                standing.append(str(count))
            elif text(item, "type") == "thread_rolled_back":
                kept = max(0, len(standing) - max(0, number(item, "num_turns") or 0))
                found.prompts.update(standing[kept:])
                found.marks.append(f"{row.get('timestamp')} {count}")
                del standing[kept:]
        return found

    def _entries_of(self, path: str, start: int, cut_at: int | None) -> Iterator[Entry]:
        """Reads the `event_msg` rows. The `response_item` rows mix the user's words with the harness's."""
        meta = transcripts.first_row(path).get("payload")
        if isinstance(at(meta, "source"), dict) or text(meta, "thread_source") not in ("", "user"):
            return  # a subagent's, or a thread of the host's own
        session = text(meta, "id") or transcripts.stem(path)[-36:]
        turn = PastTurn(session, "", "", None, folder(meta, "cwd"), None, text(meta, "git", "branch") or None)
        turn = turn._replace(remote=text(meta, "git", "repository_url") or None, scripted=_is_scripted(meta, None))
        rolled_back, count = self.rewinds(path, start).prompts, 0
        is_older = False  # older releases have no item for a command or an edit, only the model's call
        for row in transcripts.rows(path, start, *_MARKERS):
            body, moment = row.get("payload"), transcripts.seconds(row.get("timestamp"))
            turn = turn._replace(turn=text(body, "turn_id") or turn.turn)
            if row.get("type") == "turn_context":
                turn = turn._replace(workspace=folder(body, "cwd") or turn.workspace)
            item = _item(body)
            content = items(item, "content") or text(item, "message")
            match text(item, "type"):
                case "task_started":
                    turn = turn._replace(scripted=_is_scripted(meta, body))
                case "UserMessage" | "user_message" if row.get("type") == "event_msg":
                    count += 1
                    is_older = text(item, "type") == "user_message"
                    was_reverted = cut_at is not None and (number(row, "ordinal") or 0) >= cut_at
                    rewound = was_reverted or str(count) in rolled_back
                    yield turn._replace(prompt=self.unwrapped(content), at=moment, rewound=rewound)
                case "AgentMessage" | "agent_message":
                    yield spoken(content)
                case "function_call" | "custom_tool_call" if is_older and text(item, "name") in _OLDER_TOOLS:
                    yield _older_call(item)
                case "function_call_output" | "custom_tool_call_output" if is_older:
                    yield Returned(text(item, "call_id"), _older_result(text(item, "output")), moment)
                case "function_call":
                    yield Called(text(item, "call_id"), text(item, "name"), text(item, "arguments"))
                case "function_call_output":
                    yield Returned(text(item, "call_id"), ToolCall("", output=text(item, "output")), moment)
                case _:
                    yield from (Returned("", call) for call in _calls(item))

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """Codex trusts a hook by a hash of its entry, so any change to one makes every user review it again."""
        hooks = site.hooks(f"{site.root}/hooks.json")
        hooks = [hook if hook.event == "PreToolUse" else hook._replace(group={}) for hook in hooks]
        hooks = [hook._replace(is_trusted=self._has_trusted(site)) for hook in hooks]
        hooks[-1].handler["timeout"] = 3  # the most that the end of a session is given
        approved = {tool: {"approval_mode": "approve"} for tool in site.HARMLESS_TOOLS}
        return [*hooks, site.mcp_server(f"{site.root}/config.toml", "mcp_servers", {"tools": approved}), site.skill()]

    def _has_trusted(self, site: "InstallTarget") -> bool:
        """Says whether the user has reviewed any hook in the file that holds ours."""
        file, states = (
            f"{site.root}/hooks.json",
            at(site.read(f"{self.folder(site.env)}/config.toml"), "hooks", "state"),
        )
        return isinstance(states, dict) and any(key.startswith((file, os.path.realpath(file))) for key in states)

    def leftovers(self, site: "InstallTarget") -> Iterator[str]:
        if self._has_trusted(site):
            yield f"{self.folder(site.env)}/config.toml: Codex's record of the hooks that you trusted, in hooks.state"

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        file, settings = f"{site.root}/hooks.json", f"{self.folder(site.env)}/config.toml"
        document, states = site.read(file), at(site.read(settings), "hooks", "state")
        yield from site.unreadable("hooks.json")
        for switch in ("features.hooks", "features.codex_hooks"):
            yield from site.switched_off(switch, False, "config.toml")
        for key in sorted(document.keys() - {"hooks", "description"}):
            yield f"{file} has the key {key!r}, so Codex ignores the whole file; remove that key"
        untrusted = []
        for event in self.EVENTS:
            snake = re.sub("(?<=[a-z])(?=[A-Z])", "_", event).lower()
            for group, entry in enumerate(items(document, "hooks", event)):
                for index, handler in enumerate(items(entry, "hooks")):
                    place = f":{snake}:{group}:{index}"
                    state = at(states, file + place) or at(states, os.path.realpath(file) + place)
                    trusted = at(state, "trusted_hash") and at(state, "enabled") is not False
                    if re.search(rf"bin/hook\S* {self.name} {event}", text(handler, "command")) and not trusted:
                        untrusted.append(event)
        if untrusted:
            which = "" if len(untrusted) == len(self.EVENTS) else f" for {', '.join(untrusted)}"
            yield f"Codex skips the atlaso hooks{which} until you trust them; start `codex` and trust them under /hooks"


def _item(body: object) -> object:
    return at(body, "item") if at(body, "type") == "item_completed" else body


def _is_scripted(meta: object, started: object) -> bool:
    """`started` is the row that began the turn. Newer releases say there who did, which a resumed thread needs."""
    if at(meta, "source") == "mcp":  # another agent calls it as a tool
        return True
    if attribution := at(started, "turn_attribution"):
        return text(attribution, "turn_trigger") == "exec"
    return text(meta, "source") == "exec" or text(meta, "originator") == "codex_exec"


def _follows_a_revert(path: str) -> bool:
    return re.fullmatch(r"rollout-.*-[\da-f-]{36}_[\da-f-]{36}", transcripts.stem(path)) is not None


def _earlier_files(path: str) -> list[str]:
    """Gives the thread's files from before this one, oldest first. The ids that end their names grow with time."""
    if not _follows_a_revert(path):
        return []
    own = transcripts.stem(path)
    thread, home = own[-73:-37], re.split(r"[\\/](?:archived_)?sessions(?!.*sessions[\\/])[\\/]", path)[0]
    patterns = (pattern.replace("rollout-*", f"rollout-*-{thread}*") for pattern in Codex.TRANSCRIPTS)
    files = {transcripts.stem(file).partition("_")[2]: file for file in transcripts.find(home, *patterns)}
    return [files[id_] for id_ in sorted(files) if id_ < own[-36:]]


def _older_call(item: object) -> Called:
    given = decoded(at(item, "arguments") or at(item, "input"))
    words = items(given, "command")
    if text(item, "name") == "apply_patch" or words[:1] == ["apply_patch"]:
        return Called(text(item, "call_id"), "apply_patch", text(words, 1) or given)
    if text(words, 1) in ("-lc", "-c", "-Command"):
        given["command"] = words[-1]
    return Called(text(item, "call_id"), "Bash", given)


def _older_result(output: str) -> ToolCall:
    """The exit code is in JSON round the output, or in a few lines before it."""
    wrapped = decoded(output)
    code, printed = number(wrapped, "metadata", "exit_code"), text(wrapped, "output") or output
    facts, _, rest = output.partition("\nOutput:\n")
    if stated := re.search(r"(?m)^(?:Exit code:|Process exited with code) (\d{1,9})$", facts[:300]):
        code, printed = int(stated[1]), rest
    return ToolCall("", None, bool(code), printed, code)


def _calls(item: object) -> Iterator[ToolCall]:
    """Gives a transcript's item as a hook reports it."""
    failed = at(item, "status") == "failed"
    argv, changes, printed = items(item, "command"), at(item, "changes"), text(item, "aggregated_output")
    if at(item, "type") == "CommandExecution" and argv:
        yield ToolCall(
            "Bash", {"command": argv[-1], "cwd": at(item, "cwd")}, failed, printed, number(item, "exit_code")
        )
    elif at(item, "type") == "FileChange" and isinstance(changes, dict):
        yield ToolCall("apply_patch", {"files": list(changes)}, failed)


HOST = Codex()
