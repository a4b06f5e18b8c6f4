"""What a host is. The defaults follow Claude Code's hooks, which most hosts have taken over."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, output, transcripts, typed
from atlaso.hosts.base.actions import ToolKind, ToolWork
from atlaso.hosts.base.events import Delivery, Event, EventKind, PastTurn, ToolCall
from atlaso.hosts.base.payload import Payload, at, folder, joined, spoken, text
from atlaso.hosts.base.transcripts import Rewinds
from atlaso.system import paths

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, Hook, InstallTarget
    from atlaso.hosts.base.headless import Headless
    from atlaso.settings import Settings

Env = Mapping[str, str]
Events = Mapping[str, tuple[EventKind, Delivery]]
Tools = Mapping[str, ToolKind]

HOOK_SECONDS = 10
PROJECT_COPY = (
    "+project"  # after the name of a start in a project's hook, so that the second of two is known as an echo
)


class Host:
    TITLE: ClassVar[str]
    ALIASES: ClassVar[tuple[str, ...]] = ()  # other names that people type
    PROGRAMS: ClassVar[tuple[str, ...]]  # on PATH, any of these shows that the tool is installed
    AFTER_SETUP: ClassVar[str] = "Start a new session."  # what the user must do before hooks fire
    AFTER_UNINSTALL: ClassVar[str] = ""  # said if the user has hooks of their own left

    FOLDER: ClassVar[str]  # of its settings, from the home folder
    FOLDER_VARIABLE: ClassVar[str] = ""  # moves that folder
    PROJECT_FOLDER: ClassVar[str]  # of a project's settings, from the project's root
    WORKSPACE_VARIABLES: ClassVar[tuple[str, ...]] = ()  # name the folder that a session started in
    RULES_FILE: ClassVar[str] = "AGENTS.md"
    TEMPLATE_FOLDERS: ClassVar[tuple[str, ...]] = ()  # in the settings: saved prompts that hooks see filled in
    PLUGIN_BUNDLE: ClassVar[str] = ""  # a part of the path of its hooks, if `setup` can install those as a bundle
    RUNS_BOTH_INSTALLS: ClassVar[bool] = False  # it runs the user's hook and the project's, though they are equal
    ASKS_BEFORE_MCP_CALLS: ClassVar[bool] = True  # by default, for a tool that nobody has approved
    TAKES_SHELL = False  # on Windows its hooks run in Git Bash or cmd, unless one has `shell: powershell`

    EVENTS: ClassVar[Events]  # what each hook is, and what happens to context returned from it
    LINE_EVENTS: ClassVar[tuple[EventKind, ...]] = ()  # those that can show the user a line
    SAMPLE: ClassVar[tuple[str, Payload]] = "UserPromptSubmit", {"session_id": "sample", "prompt": "Is memory working?"}
    TOOLS: ClassVar[Tools]
    MCP_NAMING: ClassVar[tuple[str, str]] = "mcp__", "__"  # what comes before a server's name, and before its tool's
    TURN_KEY: ClassVar[str] = ""  # the payload's member with the turn's id
    TURN_IDS_IN_TRANSCRIPT: ClassVar[bool] = False
    DELETES_REWOUND_TURNS: ClassVar[bool] = False  # so a turn that its transcript has lost was taken back
    TRANSCRIPTS: ClassVar[tuple[str, ...]] = ()  # patterns, from the settings folder
    HEADLESS: ClassVar["Headless | None"] = None  # how the session writer calls a model through its program

    def __init__(self) -> None:
        self.name = type(self).__module__.rpartition(".")[2].replace("_", "-")

    # Payloads. A value of an unexpected type reads as absent.

    def is_surely_its_own(self, payload: Payload) -> bool:
        """False if another host may have run this one's hook."""
        return True

    def recognises(self, payload: Payload) -> bool:
        """Whether this host sent the payload to another's hook."""
        return False

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        """None if there is nothing to do."""
        env = env or {}
        if event_name not in self.EVENTS or not (event := self.situation(payload, env)).session:
            return None
        kind, delivery = self.EVENTS[event_name]
        scripted = None if event.agent else self.is_scripted(kind, payload, env)
        shows_line = kind in self.LINE_EVENTS and not event.agent and not scripted
        event = event._replace(kind=kind, delivery=delivery, shows_line=shows_line, scripted=scripted)
        if kind == "action":
            call, id_ = self.tool_call(event_name, payload), text(payload, "tool_use_id") or None
            event = event._replace(action_id=id_, is_the_writers=actions.is_the_writers(call))
            event = event._replace(shown=actions.shown_text(call.given, call.output, call.result))
            return event._replace(**self.work(call)._asdict())
        if kind == "subagent" or (event.agent and kind == "prompt"):
            return event._replace(kind="subagent", task=self.task(payload))
        if event.agent:
            return None
        if kind == "start":
            return event._replace(turn=None, fresh_context=payload.get("source") not in ("resume", "fork"))
        if kind == "compact":
            return event
        prompt, plan = self.typed(self.prompt(payload), event.workspace, env)
        if kind == "prompt":
            return event._replace(prompt=prompt, plan=plan)
        return event._replace(prompt=prompt, reply=self.reply(payload), transcript=self.transcript(payload))

    def situation(self, payload: Payload, env: Env) -> Event:
        """What all its events have in common: the session, the folders, the turn and the subagent."""
        here, agent = folder(payload, "cwd"), text(payload, "agent_id") or None
        started = next(filter(None, (folder(env.get(name)) for name in self.WORKSPACE_VARIABLES)), here)
        turn = None if agent else text(payload, self.TURN_KEY) or None
        moved = here if here != started else None
        return Event("start", self.name, text(payload, "session_id"), started, turn, cwd=moved, agent=agent)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """Says whether a script runs the host. After None, the chat stays what it was, which at first is a person's."""
        return None

    def prompt(self, payload: Payload) -> str:
        return self.unwrapped(payload.get("prompt"))

    def unwrapped(self, content: object) -> str:
        """A message from the user, in a payload or a transcript, less what the host put round it."""
        return spoken(content)

    def typed(self, prompt: str, workspace: str | None, env: Env) -> tuple[str, str]:
        """The user's own words in an unwrapped prompt, and the plan that it accepts."""
        if self.TEMPLATE_FOLDERS:
            roots = [self.folder({**os.environ, **env}), *[f"{workspace}/{self.PROJECT_FOLDER}"] * bool(workspace)]
            prompt = typed.without_template(prompt, (f"{r}/{name}" for r in roots for name in self.TEMPLATE_FOLDERS))
        return typed.split_plan(prompt)

    def reply(self, payload: Payload) -> str:
        return spoken(payload.get("last_assistant_message"))

    def task(self, payload: Payload) -> str:
        return self.prompt(payload)

    def transcript(self, payload: Payload) -> str | None:
        return text(payload, "transcript_path") or None

    def tool_call(self, event_name: str, payload: Payload) -> ToolCall:
        result, error = payload.get("tool_response"), text(payload, "error")
        failed = event_name.endswith("Failure") or at(result, "isError") is True
        printed = error or joined(result) or joined(at(result, "content"))
        return ToolCall(text(payload, "tool_name"), payload.get("tool_input"), failed, printed, result=result)

    def work(self, call: ToolCall) -> ToolWork:
        """For a call in a payload or a transcript."""
        if kind := self.TOOLS.get(call.name):
            return actions.work_of(kind, self.finished(call) if kind == "command" else call)
        prefix, separator = self.MCP_NAMING
        server, _, tool = call.name.removeprefix(prefix).partition(separator)
        return actions.mcp(server, tool, call) if call.name.startswith(prefix) else ToolWork()

    def finished(self, call: ToolCall) -> ToolCall:
        """A command's call with its exit code, and its output free of the host's own lines."""
        return call

    # Output

    def respond(self, event_name: str, context: str, notice: str, line: str = "") -> str:
        """The hook's output. `context` is for the model; `notice` must reach the person, and `line` may."""
        kind, delivery = self.EVENTS.get(event_name, (None, "none"))
        # Context returned from the end of a turn would start the model again.
        context, notice = context * (delivery != "none"), notice * self.shows_notice(event_name)
        line *= kind in self.LINE_EVENTS
        return output.dumps(self.shaped(event_name, context, notice, line)) if context or notice or line else ""

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        return output.nested(event_name, context, "\n".join(filter(None, (notice, line))))

    def shows_notice(self, event_name: str) -> bool:
        kind, delivery = self.EVENTS.get(event_name, (None, "none"))
        return kind in ("start", "prompt") and delivery != "none"

    def leave_notes(self, event: Event, briefing: str, settings: "Settings") -> None:
        """At a start, for a host that is given notes through a file as well."""

    def withdraw_notes(self, data_folder: str) -> None:
        """Removes those files."""

    # Transcripts

    def find_transcripts(self, env: Env) -> Iterator[str]:
        return transcripts.find(self.folder(env), *self.TRANSCRIPTS)

    def read_transcript(self, path: str, start: int = 0, session: str | None = None) -> Iterator[PastTurn]:
        """In bounded memory. In a file of lines, turns that begin before the byte offset `start` are skipped.

        Of a file that holds many sessions, `session` is the only one wanted.
        """
        return transcripts.turns(self, self.entries(path, start, session))

    def entries(self, path: str, start: int, session: str | None) -> Iterator[transcripts.Entry]:
        raise NotImplementedError

    def rewinds(self, path: str, start: int) -> Rewinds:
        """Finds the rewinds in a file of lines, from the byte offset `start`."""
        return Rewinds(set(), [])

    # Setup

    def folder(self, env: Env) -> str:
        return env.get(self.FOLDER_VARIABLE) or f"{paths.home(env)}/{self.FOLDER}"

    def root(self, site: "InstallTarget") -> str:
        return f"{site.project}/{self.PROJECT_FOLDER}" if site.project else self.folder(site.env)

    def traces(self, site: "InstallTarget") -> list[str]:
        """Paths that the tool leaves in a home folder. They may hold a `*`."""
        return [self.folder(site.env)]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """Everything that `setup` adds."""
        raise NotImplementedError

    def hooks(self, site: "InstallTarget", file: str, timeout: int = HOOK_SECONDS) -> list["Hook"]:
        """One for each event. Those of tool calls fire only for the tools that `work` knows."""
        prefix, separator = self.MCP_NAMING
        matcher = f"^({'|'.join(self.TOOLS)}|{prefix or f'.*{separator}'}.*)$"
        kinds = {event: kind for event, (kind, _) in self.EVENTS.items()}
        return [site.grouped_hook(file, event, timeout, matcher * (kind == "action")) for event, kind in kinds.items()]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        """What, in the tool's own settings, keeps installed hooks from firing: each a cause and a remedy."""
        return iter(())

    def switched_off(self, site: "InstallTarget", names: tuple[str, ...], key: str, off: bool) -> Iterator[str]:
        """An obstacle for each of these settings files in which the dotted `key` turns all hooks off."""
        for root in dict.fromkeys((self.folder(site.env), self.root(site))):
            for file in (f"{root}/{name}" for name in names):
                if at(site.read(file), *key.split(".")) is off:
                    yield f"{file} sets {key} to {str(off).lower()}, so no hook runs; remove that setting"


class PluginHost(Host):
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "UserPromptSubmit": ("prompt", "sure"),
        "PostToolUse": ("action", "sure"),
        "Stop": ("reply", "none"),
        "SessionEnd": ("end", "none"),
    }
    LINE_EVENTS: ClassVar[tuple[EventKind, ...]] = ("start", "prompt", "action", "reply")

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        return output.for_plugin(context, notice, line)
