"""What a host is. The defaults follow Claude Code's hooks, which most hosts have taken over."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, transcripts, typed
from atlaso.hosts.base.actions import ToolKind, ToolWork
from atlaso.hosts.base.events import Delivery, Event, EventKind, PastTurn, ToolCall
from atlaso.hosts.base.payload import Env, Payload, at, first_text, folder, items, joined, lines, spoken, text
from atlaso.system import paths, shell

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget
    from atlaso.hosts.base.headless import Headless
    from atlaso.settings import Settings

Events = Mapping[str, tuple[EventKind, Delivery]]
Tools = Mapping[ToolKind, list[str]]
Names = tuple[str, ...]

HOOK_SECONDS = 10
# Follows the name of a start in a project's hook, so that the second of two starts is known as an echo.
PROJECT_COPY = "+project"

CLAUDE_EVENTS: Events = {
    "SessionStart": ("start", "sure"),
    "UserPromptSubmit": ("prompt", "sure"),
    "PreToolUse": ("before", "none"),  # few hosts pass its context on, so a command's note waits for the result
    "PostToolUse": ("action", "sure"),
    "PostToolUseFailure": ("action", "sure"),
    "SubagentStart": ("subagent", "sure"),
    "PreCompact": ("compact", "none"),
    "Stop": ("reply", "none"),
    "SessionEnd": ("end", "none"),
}


def events_without(*names: str) -> Events:
    return {name: event for name, event in CLAUDE_EVENTS.items() if name not in names}


class Host:
    TITLE: ClassVar[str]
    ALIASES: ClassVar[Names] = ()  # other names that people type
    PROGRAMS: ClassVar[Names]  # on PATH, any of these shows that the tool is installed
    HEADLESS: ClassVar["Headless | None"] = None  # how the session writer calls a model through its program
    AFTER_SETUP = "Start a new session."  # what the user must do before hooks fire
    AFTER_UNINSTALL = ""  # said if the user has hooks of their own left
    HOME_NAMES: ClassVar[Names] = ()  # what it expands to the home folder in an MCP server's command

    FOLDER: ClassVar[str]  # of its settings, from the home folder
    PROJECT_FOLDER: ClassVar[str]  # of a project's settings, from the project's root
    HOME_VARIABLE = FOLDER_VARIABLE = ""  # these move its home folder, and its settings
    WORKSPACE_VARIABLES: ClassVar[Names] = ()  # name the folder that a session started in; hooks read the first
    SHELL_VARIABLES: ClassVar[Names] = ()  # set in the shell of its agent, and not in a terminal of the user's
    RULES_FILE = "AGENTS.md"
    TEMPLATE_FOLDERS: ClassVar[Names] = ()  # in the settings: saved prompts that hooks see filled in
    PLUGIN_BUNDLE = ""  # a part of a path that only its plugin bundle has, if `setup` can install one
    RUNS_BOTH_INSTALLS = False  # it runs the user's hook and the project's, though they are equal
    ASKS_BEFORE_MCP_CALLS = True  # by default, for a tool that nobody has approved
    TAKES_SHELL = False  # on Windows its hooks run in Git Bash or cmd, unless one has `shell: powershell`

    # What each hook is, and what happens to context returned from it.
    EVENTS: ClassVar[Events] = events_without("PostToolUseFailure", "SubagentStart", "PreCompact")
    SHOWS_NOTICES = False  # if not, the model is asked to tell the person
    SHOWS_LINES = False  # a hook can show the person a line at any point of a turn
    STARTS_AFRESH = True  # a start that is no resume or fork leaves the model without its notes
    SAMPLE: ClassVar[tuple[str, Payload]] = "UserPromptSubmit", {"session_id": "sample", "prompt": "Is memory working?"}

    # Where a payload has each value, if anywhere.
    SESSION_KEYS: ClassVar[Names] = ("session_id",)
    TURN_KEY = ""
    REPLY_ID_MAY_DIFFER = False  # a reply may name another turn than its prompt did
    AGENT_KEY = "agent_id"
    CWD_KEY = "cwd"
    ROOTS_KEY = ""
    REPLY_KEY = "last_assistant_message"
    CALL_KEY = "tool_use_id"

    TOOLS: ClassVar[Tools]
    MCP_NAMING = "mcp__", "__"  # what comes before a server's name, and before its tool's
    EXIT_CODE_LINE = ""  # a pattern, if only a command's output gives its exit code

    TRANSCRIPTS: ClassVar[Names] = ()  # patterns, from `transcripts_folder`
    EDITOR_TRANSCRIPTS: ClassVar[Names] = ()  # patterns, from where desktop programs keep their settings
    TURN_IDS_IN_TRANSCRIPT = False
    DELETES_REWOUND_TURNS = False  # so a turn that its transcript has lost was taken back

    def __init__(self) -> None:
        self.name = type(self).__module__.rpartition(".")[2].replace("_", "-")

    # Payloads. A value of an unexpected type reads as absent.

    def recognises(self, payload: Payload) -> bool:
        """Says whether this host sent the payload to Claude Code's hook."""
        return False

    def own_name(self, event_name: str) -> str:
        """Translates the name under which Claude Code's hook knows an event."""
        return event_name

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        """Gives None if there is nothing to do."""
        name, env = self.own_name(event_name), env or {}
        if name not in self.EVENTS:
            return None
        event = self.common_fields(payload, env)
        kind, delivery = self.EVENTS[name]
        if not event.session or (event.agent and kind not in ("prompt", "before", "action", "subagent")):
            return None
        event = event._replace(kind=kind, delivery=delivery)
        if not event.agent:
            scripted = self.is_scripted(kind, payload, env)
            event = event._replace(scripted=scripted, shows_line=self._shows_line(kind) and not scripted)
        if kind in ("before", "action"):
            event = self.with_calls(event, [self.tool_call(name, payload)])
            event = event._replace(action_id=first_text(payload, self.CALL_KEY) or None)
        elif kind == "subagent" or event.agent:  # in some hosts a subagent's task comes as a prompt
            event = event._replace(kind="subagent", task=self.task(payload))
        elif kind == "start":
            is_fresh = self.STARTS_AFRESH and payload.get("source") not in ("resume", "fork")
            event = event._replace(turn=None, fresh_context=is_fresh)
        elif kind != "compact":
            prompt, plan = self.typed(self.prompt(payload), event.workspace, env)
            if kind == "prompt":
                event = event._replace(prompt=prompt, plan=plan)
            else:
                event = event._replace(prompt=prompt, reply=self.reply(payload), transcript=self.transcript(payload))
        return self.adjusted(event, name, payload)

    def common_fields(self, payload: Payload, env: Env) -> Event:
        """Reads what all its events have: the session, the folders, the turn and the subagent."""
        roots = tuple(path for root in items(payload, self.ROOTS_KEY) if (path := folder(root)))
        here = folder(payload, self.CWD_KEY)
        named = folder(env.get(self.WORKSPACE_VARIABLES[0])) if self.WORKSPACE_VARIABLES else None
        workspace = roots[0] if roots else named or here
        agent = text(payload, self.AGENT_KEY) or None
        turn = None if agent else first_text(payload, self.TURN_KEY) or None
        event = Event("start", self.name, first_text(payload, *self.SESSION_KEYS), workspace, turn, agent=agent)
        return event._replace(roots=roots if len(roots) > 1 else (), cwd=None if here == workspace else here)

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        """Lets a host change or drop an event that has been read."""
        return event

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """Says whether a script runs the host. After None, the chat stays what it was, which at first is a person's."""
        return None

    def prompt(self, payload: Payload) -> str:
        return self.unwrapped(payload.get("prompt"))

    def unwrapped(self, content: object) -> str:
        """Gives a message from the user, in a payload or a transcript, less what the host put round it."""
        return spoken(content)

    def typed(self, prompt: str, workspace: str | None, env: Env) -> tuple[str, str]:
        """Gives the user's own words in an unwrapped prompt, and the plan that it accepts."""
        if self.TEMPLATE_FOLDERS:
            roots = [self.folder({**os.environ, **env})]
            if workspace:
                roots.append(f"{workspace}/{self.PROJECT_FOLDER}")
            prompt = typed.without_template(prompt, (f"{r}/{name}" for r in roots for name in self.TEMPLATE_FOLDERS))
        return typed.split_plan(prompt)

    def reply(self, payload: Payload) -> str:
        return spoken(payload.get(self.REPLY_KEY))

    def task(self, payload: Payload) -> str:
        return self.prompt(payload)

    def transcript(self, payload: Payload) -> str | None:
        return text(payload, "transcript_path") or None

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        result = payload.get("tool_response")
        failed = name.endswith("Failure") or at(result, "isError") is True
        printed = text(payload, "error") or joined(result) or joined(at(result, "content"))
        return ToolCall(text(payload, "tool_name"), payload.get("tool_input"), failed, printed, result=result)

    def with_calls(self, event: Event, calls: list[ToolCall]) -> Event:
        work = actions.combined([self.work(call) for call in calls])
        shown = actions.shown_text(*(part for call in calls for part in (call.given, call.output, call.result)))
        if len(calls) == 1 and work.scripts and (named := actions.working_folder(calls[0])):
            here = os.path.normpath(os.path.join(event.cwd or event.workspace or "", named))
            event = event._replace(cwd=None if here == event.workspace else here)
        event = event._replace(remembered=tuple(id_ for call in calls for id_ in actions.notes_saved_by(call)))
        return event._replace(shown=shown, is_the_writers=any(map(actions.is_the_writers, calls)), **work._asdict())

    def work(self, call: ToolCall) -> ToolWork:
        """Says what a call in a payload or a transcript did."""
        if actions.was_stopped(call):
            return ToolWork()
        for kind, names in self.TOOLS.items():
            if call.name in names:
                return actions.work_of(kind, self.finished(call) if kind == "command" else call)
        prefix, separator = self.MCP_NAMING
        server, _, tool = call.name.removeprefix(prefix).partition(separator)
        return actions.mcp(server, tool, call) if call.name.startswith(prefix) else ToolWork()

    def finished(self, call: ToolCall) -> ToolCall:
        """Gives a command's call its exit code, and frees its output of the host's own lines."""
        return actions.with_exit_code(call, self.EXIT_CODE_LINE) if self.EXIT_CODE_LINE else call

    # Output

    def respond(self, event_name: str, context: str, notice: str, line: str = "") -> str:
        """Gives the hook's output. `context` is for the model; `notice` must reach the person, and `line` may."""
        name = self.own_name(event_name)
        kind, delivery = self.EVENTS.get(name, (None, "none"))
        if delivery == "none":  # context returned from the end of a turn would start the model again
            context = ""
        message = line if self._shows_line(kind) else ""
        if notice and self.shows_notice(name):
            if self.SHOWS_NOTICES:
                message = lines(notice, message)
            else:
                context += f"\n\nTell the user this once, then carry on with their request: {notice[:600]}"
                context = context.lstrip()
        if not (context or message):
            return ""
        # A lone surrogate would make the model's API reject the session.
        context, message = (part.encode(errors="replace").decode() for part in (context, message))
        return json.dumps(self.output(name, context, message), ensure_ascii=shell.GARBLES_OUTPUT)

    def output(self, name: str, context: str, message: str) -> Payload:
        """Codex fails a hook for any key but these."""
        output: Payload = {"systemMessage": message} if message else {}
        if context:
            output["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": context}
        return output

    def deny(self, event_name: str, reason: str, line: str) -> str:
        """Gives the output that stops a call. `reason` is for the model, and `line` for the person."""
        reason, line = (part.encode(errors="replace").decode() for part in (reason, line))
        return json.dumps(self.denial(self.own_name(event_name), reason, line), ensure_ascii=shell.GARBLES_OUTPUT)

    def denial(self, name: str, reason: str, line: str) -> Payload:
        decision = {"hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason}
        return self.output(name, "", line if self.SHOWS_LINES else "") | {"hookSpecificOutput": decision}

    def shows_notice(self, event_name: str) -> bool:
        kind, delivery = self.EVENTS.get(self.own_name(event_name), (None, "none"))
        return kind in ("start", "prompt") and delivery != "none"

    def _shows_line(self, kind: EventKind | None) -> bool:
        return self.SHOWS_LINES and kind in ("start", "prompt", "before", "action", "reply")

    def leave_notes(self, event: Event, briefing: str, settings: "Settings") -> None:
        """Is called at a start, for a host that is given notes through a file as well."""

    def withdraw_notes(self, data_folder: str) -> None:
        """Removes those files."""

    # Transcripts

    def find_transcripts(self, env: Env) -> Iterator[str]:
        yield from transcripts.find(self.transcripts_folder(env), *self.TRANSCRIPTS)
        yield from transcripts.find(paths.app_config(env), *self.EDITOR_TRANSCRIPTS)

    def transcripts_folder(self, env: Env) -> str:
        return self.folder(env)

    def folder_names(self, path: str) -> list[str]:
        """Gives the names that may be a hash or a slug of a transcript's workspace."""
        top = os.path.join(self.transcripts_folder(os.environ), "")
        return os.path.dirname(path.removeprefix(top)).split(os.sep)[:2] if path.startswith(top) else []

    def read_transcript(self, path: str, start: int = 0, session: str | None = None) -> Iterator[PastTurn]:
        """Reads in bounded memory. In a file of lines, turns that begin before the byte offset `start` are skipped.

        Of a file that holds many sessions, `session` is the only one wanted.
        """
        return transcripts.turns(self, self.entries(path, start, session))

    def entries(self, path: str, start: int, session: str | None) -> Iterator[transcripts.Entry]:
        raise NotImplementedError

    def rewinds(self, path: str, start: int) -> transcripts.Rewinds:
        """Finds the rewinds in a file of lines, from the byte offset `start`."""
        return transcripts.rewinds_in_tree(self.tree(path, start), is_whole=start <= 0)

    def tree(self, path: str, start: int) -> Iterator[transcripts.TreeRow]:
        """Gives the rows of a transcript in which each names its parent."""
        return iter(())

    # Setup

    def folder(self, env: Env) -> str:
        home = env.get(self.HOME_VARIABLE) or paths.home(env)
        return env.get(self.FOLDER_VARIABLE) or f"{home}/{self.FOLDER}"

    def traces(self, site: "InstallTarget") -> list[str]:
        """Lists the paths that the tool leaves in a home folder. They may hold a `*`."""
        return [self.folder(site.env)]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """Lists everything that `setup` adds."""
        raise NotImplementedError

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        """Names what in the tool's own settings keeps installed hooks from firing, each with a remedy."""
        return iter(())

    def optional_steps(self, site: "InstallTarget") -> Iterator[str]:
        """Says what the user may want to do that `setup` cannot do for them."""
        return iter(())

    def doubts(self, site: "InstallTarget") -> Iterator[str]:
        """Names for `doctor` what may be in the way, in settings that cannot be read from here."""
        return iter(())

    def leftovers(self, site: "InstallTarget") -> Iterator[str]:
        """Names what the tool itself has saved about our entries, which `uninstall` leaves."""
        return iter(())


class PluginHost(Host):
    """A host that has no hooks but a plugin of ours."""

    SHOWS_LINES = True

    def output(self, name: str, context: str, message: str) -> Payload:
        return {key: value for key, value in (("context", context), ("line", message)) if value}

    def denial(self, name: str, reason: str, line: str) -> Payload:
        return self.output(name, "", line if self.SHOWS_LINES else "") | {"denial": reason}
