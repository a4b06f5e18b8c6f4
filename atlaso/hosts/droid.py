"""Factory's Droid. A subagent is a session of its own, whose transcript names the session that called it."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import headless, transcripts
from atlaso.hosts.base.events import Event, EventKind, PastTurn
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, first_text, folder, items, of_type, spoken, text
from atlaso.hosts.base.transcripts import Entry

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class DroidCall(Headless):
    PROGRAM, VENDOR = "droid", "Factory, or the provider set there"
    CHEAP_MODELS = ("gpt-5.6-luna",)
    READS_INSTRUCTIONS = False  # it keeps a prompt's start as the title in an index, so that must not be the chat
    _SETTINGS = (
        '{"hooks": {"hooksDisabled": true}, "mcpPolicy": {"enabled": true, "allowlist": []}, "cloudSessionSync": false}'
    )

    def models(self, env: Env) -> Sequence[str]:
        """A user who works with a model of their own is not moved to Factory's."""
        settings = headless.read_settings(f"{HOST.folder(env)}/settings.json")
        usual = first_text(settings, "sessionDefaultSettings.model", "model")
        return (usual,) if usual.startswith("custom:") else (*self.CHEAP_MODELS, usual)

    def command(self, request: ProgramRequest) -> ProgramRun:
        """It runs in the user's own folder, since a copy of its login would go stale when either is renewed."""
        arguments = ["--settings", os.path.join(request.folder, "settings.json"), "exec", *request.model_option()]
        # The list of tools may not be empty. `exec` leaves this one out in any case.
        arguments += ["--only-tools", "TodoWrite", "--disable-builtin-skills", "--output-format", "stream-json"]
        if request.model in self.CHEAP_MODELS:  # it refuses an effort that a model does not have
            arguments += ["--reasoning-effort", "low"]
        saved = (f"{HOST.folder(request.env)}/sessions", f"*{os.path.basename(request.folder)}")
        return ProgramRun(arguments, files={"settings.json": self._SETTINGS}, leftovers=saved)

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        rows = headless.events(printed)
        result = headless.last(rows, "completion")
        tokens = headless.total(result.get("usage"), *headless.ANTHROPIC_COUNTS)
        cause = "" if result else text(of_type("error", rows), 0, "message")  # the last one says only that it failed
        return ProgramAnswer(text(result, "finalText"), tokens, cause)


class Droid(Host):
    """No hook fires for a tool call that fails, nor for the prompt of `droid exec`."""

    TITLE = "Droid"
    ALIASES = ("factory", "factory-droid")
    PROGRAMS = ("droid",)
    HEADLESS = DroidCall()
    FOLDER = PROJECT_FOLDER = ".factory"
    HOME_VARIABLE = "FACTORY_HOME_OVERRIDE"
    WORKSPACE_VARIABLES = ("FACTORY_PROJECT_DIR",)
    SHELL_VARIABLES = ("FACTORY_EXEC_TARGET_AUTONOMY",)  # of `droid exec`; none is known for the terminal UI
    TEMPLATE_FOLDERS = ("commands",)
    RUNS_BOTH_INSTALLS = True
    TURN_KEY = "message_id"
    TOOLS: ClassVar[Tools] = {
        "edit": ["Edit", "MultiEdit", "Create", "ApplyPatch"],
        "command": ["Execute"],
        "read": ["Read"],
        "todos": ["TodoWrite"],
        "plan": ["ExitSpecMode"],
    }
    MCP_NAMING = "", "___"
    EXIT_CODE_LINE = r"\[Process exited with code (\d{1,9})\]\s*\Z"
    TURN_IDS_IN_TRANSCRIPT = True
    TRANSCRIPTS = ("sessions/**/*.jsonl",)

    def common_fields(self, payload: Payload, env: Env) -> Event:
        event = super().common_fields(payload, env)
        if caller := text(transcripts.first_row(text(payload, "transcript_path")), "callingSessionId"):
            return event._replace(session=caller, agent=event.session, turn=None)
        return event if "prompt" in payload else event._replace(turn=None)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        if kind == "start" and payload.get("source") == "startup":
            return _began_as_exec(text(payload, "transcript_path"))
        return False if kind == "prompt" else None

    def task(self, payload: Payload) -> str:
        prompt = self.prompt(payload)
        return prompt.partition("---BEGIN TASK FROM PARENT AGENT---")[2].partition("---END TASK")[0].strip() or prompt

    def find_transcripts(self, env: Env) -> Iterator[str]:
        """The session writer's chat is among them for as long as its call lasts."""
        found = super().find_transcripts(env)
        return (path for path in found if headless.SCRATCH_PREFIX not in os.path.basename(os.path.dirname(path)))

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        meta = transcripts.first_row(path)
        if meta.get("callingSessionId"):
            return
        scripted = None if session else _began_as_exec(path)  # the hooks also know if a person has resumed it
        for row in transcripts.rows(path, start):
            if at(row, "message", "hookEventName"):
                continue
            content, moment = at(row, "message", "content"), transcripts.seconds(row.get("timestamp"))
            calls = list(transcripts.blocks(content, moment))
            yield from calls
            if at(row, "message", "role") == "assistant":
                yield spoken(content)
            elif at(row, "message", "role") == "user" and content and not calls:
                prompt = "" if at(row, "message", "visibility") in ("llm_only", "user_only") else spoken(content)
                if prompt or text(row, "id").startswith("task-completion"):
                    chat = text(meta, "id") or transcripts.stem(path)
                    turn = PastTurn(chat, prompt, "", text(row, "id") or None, folder(meta, "cwd"), moment)
                    yield turn._replace(scripted=scripted)

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """A `hooks.json` hides the hooks in `settings.json`, so ours go where the user's are. It has no `hooks` key."""
        if os.path.exists(f"{site.root}/hooks.json"):
            hooks = [hook._replace(section=()) for hook in site.hooks(f"{site.root}/hooks.json")]
        else:
            hooks = site.hooks(f"{site.root}/settings.json")
        return [*hooks, site.mcp_server(f"{site.root}/mcp.json", type="stdio"), site.skill()]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        for key in ("hooksDisabled", "hooks.hooksDisabled"):
            yield from site.switched_off(key, True, "settings.json", "settings.local.json", "hooks.json")


def _began_as_exec(transcript: str) -> bool:
    settings = transcripts.document(f"{transcript.removesuffix('.jsonl')}.settings.json") if transcript else None
    return any(at(tag, "name") == "exec" for tag in items(settings, "tags"))


HOST = Droid()
