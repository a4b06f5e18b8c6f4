"""OpenCode 1 and 2. Its hooks are the callbacks of a plugin, so the payloads are those of `opencode-plugin.js`."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from atlaso.errors import Unavailable
from atlaso.hosts.base import headless, transcripts
from atlaso.hosts.base.actions import ToolWork
from atlaso.hosts.base.events import Event, EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Events, Names, PluginHost, Tools
from atlaso.hosts.base.payload import (
    Env,
    Payload,
    at,
    decoded,
    first_text,
    folder,
    items,
    joined,
    number,
    of_type,
    spoken,
    text,
)
from atlaso.hosts.base.transcripts import Called, Entry, Returned
from atlaso.system import paths

if TYPE_CHECKING:
    import sqlite3

    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

_FIRST_VERSION = """
    SELECT message.id, session.id, message.time_created, json_extract(message.data, '$.role'), session.directory, NULL
    FROM session JOIN message ON session.id = message.session_id
    WHERE session.parent_id IS NULL AND json_extract(message.data, '$.summary') IS NOT 1
        AND message.time_created >= session.time_created -- older ones are a fork's copies
        AND {wanted}
    ORDER BY session.id, message.time_created, message.id
"""
_SECOND_VERSION = """
    SELECT message.id, session.id, message.time_created, message.type, session.directory, message.data
    FROM session_v2 session JOIN session_message message ON session.id = message.session_id
    WHERE session.parent_id IS NULL AND message.time_created >= session.time_created AND {wanted}
    ORDER BY session.id, message.seq
"""
_PARTS = "SELECT data FROM part WHERE message_id = ? AND json_extract(data, '$.type') IN ('text', 'tool') ORDER BY id"
_CALLS = """
    SELECT part.id, json_extract(part.data, '$.tool'), json_extract(part.data, '$.state.input')
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? AND json_extract(part.data, '$.type') = 'tool'
"""
_WRITER_SESSION = "ses_atlaso"  # the start of the id of a chat that the session writer has in version 2
_OWN_TOOLS = ("todo_", "plan_", "web_", "code_", "list_", "read_", "kilo_")  # their names look like an MCP tool's


class OpenCodeCall(Headless):
    PROGRAM = "opencode"
    _PROVIDER_KEYS = ("provider", "providers", "enabled_providers", "disabled_providers")

    def models(self, env: Env) -> Sequence[str]:
        """Never its own choice, which for want of a login is a free model of another vendor."""
        config = self._config(env)
        state = paths.xdg_home("STATE", env)
        recent = at(headless.read_settings(f"{state}/{self.PROGRAM}/model.json"), "recent", 0)
        last_used = f"{text(recent, 'providerID')}/{text(recent, 'modelID')}" if recent else ""
        return [name for name in (text(config, "small_model"), text(config, "model") or last_used) if name]

    def command(self, request: ProgramRequest) -> ProgramRun:
        if request.query(["--version"]).startswith("1."):
            return self.first_version(request)
        return self._second_version(request)

    def first_version(self, request: ProgramRequest) -> ProgramRun:
        """The user's config stays in force, so each MCP server is turned off. The login is not in the database."""
        config = decoded(request.query(["debug", "config", "--pure"]))
        if not isinstance(config, dict):
            raise Unavailable("it did not list its MCP servers")
        servers = {name: {"enabled": False} for name in config.get("mcp") or ()}
        variables = {"DB": ":memory:", "DISABLE_CLAUDE_CODE": "1", "DISABLE_AUTOUPDATE": "1"}
        return self._run(request, ["--pure"], variables, {"mcp": servers})

    def _second_version(self, request: ProgramRequest) -> ProgramRun:
        """It has no `--pure`, so it is given a config with the user's providers alone.

        Its login is in the database, so the chat goes there too and is then deleted.
        """
        session = f"{_WRITER_SESSION}{os.urandom(8).hex()}"
        providers = {key: value for key, value in self._config(request.env).items() if key in self._PROVIDER_KEYS}
        command = self._run(request, ["--standalone", "--session", session], {}, providers)
        return command._replace(afterwards=["session", "delete", "--standalone", session])

    def _run(self, request: ProgramRequest, options: list[str], variables: Env, config: Payload) -> ProgramRun:
        """An agent's permissions come after the user's, so none of theirs can allow a tool again."""
        agent = {"mode": "primary", "prompt": f"{{file:../{headless.INSTRUCTIONS_FILE}}}", "permission": {"*": "deny"}}
        config = config | {"agent": {"atlaso-writer": agent}, "share": "disabled", "snapshot": False}
        arguments = ["run", *options, "--agent", "atlaso-writer", "--title", "atlaso", "--format", "json"]
        arguments += request.model_option()
        variables = {"CONFIG_DIR": os.path.join(request.folder, "config"), "DISABLE_PROJECT_CONFIG": "1", **variables}
        env = {f"{self.PROGRAM.upper()}_{name}": value for name, value in variables.items()}
        return ProgramRun(arguments, env, {f"config/{self.PROGRAM}.json": json.dumps(config)})

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        rows, tokens = headless.events(printed), 0
        for counts in (at(row, "part", "tokens") for row in rows):
            tokens += headless.total(counts, "input", "output", "reasoning")
            tokens += headless.total(at(counts, "cache"), "read", "write")
        error = headless.last(rows, "error").get("error")
        said = text(headless.last(rows, "text"), "part", "text")
        return ProgramAnswer(said, tokens, first_text(error, "data.message", "message"))

    def _config(self, env: Env) -> Payload:
        config: Payload = {}
        for name in ("config.json", f"{self.PROGRAM}.json", f"{self.PROGRAM}.jsonc"):
            config |= headless.read_settings(f"{paths.xdg_home('CONFIG', env)}/{self.PROGRAM}/{name}")
        return config


class OpenCode(PluginHost):
    TITLE = "OpenCode"
    HOME_NAMES = ("{env:HOME}",)
    ASKS_BEFORE_MCP_CALLS = False
    ALIASES: ClassVar[Names] = ("open-code", "opencode2")
    PROGRAMS: ClassVar[Names] = ("opencode", "opencode2")
    HEADLESS: ClassVar[Headless] = OpenCodeCall()
    AFTER_SETUP = "Restart OpenCode."
    PROJECT_FOLDER = ".opencode"
    # Version 2 sets it, and in version 1 the plugin does. The app's own terminals have OPENCODE.
    SHELL_VARIABLES = ("OPENCODE_SESSION_ID",)
    TEMPLATE_FOLDERS = ("commands", "command")
    EVENTS: ClassVar[Events] = {
        "session.created": ("start", "sure"),
        "chat.message": ("prompt", "sure"),
        "tool.execute.before": ("before", "none"),
        "tool.execute.after": ("action", "sure"),
        "session.idle": ("reply", "none"),
        "session.compacted": ("compact", "none"),
    }
    STARTS_AFRESH = False  # no plugin can tell a new session from an old one
    SAMPLE = "chat.message", {"input": {"sessionID": "sample"}, "output": {"parts": [{"type": "text", "text": "Hi"}]}}
    SESSION_KEYS = ("input.sessionID", "properties.sessionID")
    TURN_KEY = "output.message.id"
    AGENT_KEY = "subagent"
    CWD_KEY = "directory"
    REPLY_KEY = "reply"
    CALL_KEY = "input.callID"
    TOOLS: ClassVar[Tools] = {
        "command": ["bash", "shell", "background_process"],
        "edit": ["edit", "multiedit", "write", "apply_patch", "patch"],
        "read": ["read"],
        "todos": ["todowrite"],
    }
    MCP_NAMING = "", "_"
    EXIT_CODE_LINE = r"\n?Exited with code (\d{1,9})\Z"
    TURN_IDS_IN_TRANSCRIPT = True
    DELETES_REWOUND_TURNS = True  # with the next prompt; until then the session's `revert` names the first of them

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        if event.kind == "action" and "shows" not in payload:  # the first plugin dropped what a tool's hook returns
            event = event._replace(delivery="none")
        # Version 2 gives a plugin no way to show a line.
        return event if payload.get("shows") is True else event._replace(shows_line=False)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        if payload.get("headless") is True:
            return True
        return _is_quoted(_typed(items(payload, "output", "parts"))) if kind == "prompt" else None

    def prompt(self, payload: Payload) -> str:
        return self.unwrapped(items(payload, "output", "parts"))

    def unwrapped(self, content: object) -> str:
        prompt = _typed(items(content))
        return spoken(prompt[1:-1].replace('\\"', '"') if _is_quoted(prompt) else prompt)

    def transcript(self, payload: Payload) -> str | None:
        """The plugin passes on the variables that say where the database is."""
        env = payload.get("env")
        if not isinstance(env, dict):
            return None
        env = {name: text(env, name) for name in env}
        if env.get(f"{self.name.upper()}_DB"):
            return self._database(env)
        # No plugin is told its build's channel, whose database is the one that has just been written.
        return max(self.find_transcripts(env), key=transcripts.last_written, default=self._database(env))

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        return _call(text(payload, "input", "tool"), at(payload, "input", "args"), payload.get("output"))

    def work(self, call: ToolCall) -> ToolWork:
        return ToolWork() if call.name.startswith(_OWN_TOOLS) else super().work(call)

    def find_transcripts(self, env: Env) -> Iterator[str]:
        """A build from outside the release channels has a database of its own. Some of Kilo's have OpenCode's name."""
        data = os.path.join(paths.xdg_home("DATA", env), self.name)
        found = [self._database(env), *transcripts.find(data, f"{self.name}.db", f"{self.name}-*.db", "opencode-*.db")]
        return iter({os.path.realpath(path): path for path in found if os.path.isfile(path)}.values())

    def _database(self, env: Env) -> str:
        file = env.get(f"{self.name.upper()}_DB") or f"{self.name}.db"
        return os.path.join(paths.xdg_home("DATA", env), self.name, file)

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        with transcripts.database(path, self.TITLE) as database:
            for table, query in _queries(database, "session.id = :session" if session else "1"):
                current, reverted_from, began_headless, is_rewound = None, "", False, False
                for message, chat, created, role, directory, data in database.execute(query, {"session": session}):
                    if chat != current:
                        current, is_rewound = chat, False
                        reverted_from, began_headless = _state(database, table, chat)
                        workspace = _workspace(database, table, chat, folder(directory))
                    is_rewound = is_rewound or message == reverted_from
                    if data is None:
                        parts = [decoded(part) for (part,) in database.execute(_PARTS, (message,))]
                    else:
                        body = decoded(data)
                        parts = items(body, "content") or [{"type": "text", "text": text(body, "text")}]
                    moment = transcripts.seconds(created)
                    if role == "user":
                        turn = PastTurn(chat, self.unwrapped(parts), "", message, workspace, moment)
                        turn = turn._replace(other_folders=(folder(directory) or "",))
                        yield turn._replace(scripted=began_headless or _is_quoted(_typed(parts)), rewound=is_rewound)
                        began_headless = False  # a person may have taken the chat up
                    elif role == "assistant":
                        yield from _answer(parts, moment)
                        yield from _subagents_calls(database, parts) if data is None else ()

    def folder(self, env: Env) -> str:
        return f"{paths.xdg_home('CONFIG', env)}/{self.name}"

    def traces(self, site: "InstallTarget") -> list[str]:
        return [self.folder(site.env), f"{site.home}/{self.PROJECT_FOLDER}"]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        plain = f"{site.project or site.root}/{self.name}.json"
        file = f"{plain}c" if os.path.exists(f"{plain}c") and not os.path.exists(plain) else plain
        return [
            site.asset(f"{site.root}/plugins/atlaso.js", "assets/opencode-plugin.js"),
            site.mcp_server(file, "mcp", type="local", command=site.mcp_argv),
            site.skill(),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        variable = f"{self.name.upper()}_PURE"
        if site.env.get(variable, "").lower() in ("1", "true"):
            yield f"{variable} is set, so {self.TITLE} loads no plugin; unset it"


def _queries(database: "sqlite3.Connection", wanted: str) -> Iterator[tuple[str, str]]:
    """Gives each with its table of sessions. Version 2 copies those of version 1 to its own, in the same file."""
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if "session_v2" in tables:
        yield "session_v2", _SECOND_VERSION.format(wanted=f"{wanted} AND session.id NOT GLOB '{_WRITER_SESSION}*'")
        wanted += " AND session.id NOT IN (SELECT session_id FROM session_message)"
    if "message" in tables or "session_v2" not in tables:
        yield "session", _FIRST_VERSION.format(wanted=wanted)


def _state(database: "sqlite3.Connection", table: str, session: str) -> tuple[str, bool]:
    """Gives the first message that is reverted, and whether `run` made the session, which then may ask no question."""
    cursor = database.execute(f"SELECT * FROM {table} WHERE id = ?", (session,))  # the columns vary by release
    row = dict(zip((column[0] for column in cursor.description), cursor.fetchone() or (), strict=False))
    revert, rules = decoded(row.get("revert")), items(decoded(row.get("permission")))
    asks_nothing = any(at(rule, "permission") == "question" and at(rule, "action") == "deny" for rule in rules)
    return "" if at(revert, "partID") else text(revert, "messageID"), asks_nothing


def _workspace(database: "sqlite3.Connection", table: str, session: str, directory: str | None) -> str | None:
    """For a folder that is gone, such as a worktree, gives the repository that the session's project id stands for."""
    import sqlite3

    if directory and os.path.isdir(directory):
        return directory
    query = (
        f"SELECT worktree FROM project JOIN {table} s ON project.id = s.project_id WHERE s.id = ? AND worktree != '/'"
    )
    with suppress(sqlite3.OperationalError):  # the tables vary by release
        for (worktree,) in database.execute(query, (session,)):
            return folder(worktree)
    return directory


def _typed(parts: list[object]) -> str:
    """Parts marked synthetic are attached files or our own notes."""
    return joined([part for part in of_type("text", parts) if not part.get("synthetic")])


def _is_quoted(prompt: str) -> bool:
    """`run` puts quotes round a prompt that is given as an argument."""
    inside = prompt[1:-1]
    return prompt == f'"{inside}"' and '"' not in inside.replace('\\"', "")


def _call(name: str, given: object, result: object) -> ToolCall:
    error = first_text(result, "error", "error.message")
    printed = error or text(result, "output") or joined(at(result, "content"))
    failed, facts = bool(error) or at(result, "isError") is True, at(result, "metadata")
    return ToolCall(name, given, failed, printed, number(facts, "exit"), facts)


def _subagents_calls(database: "sqlite3.Connection", parts: list[object]) -> Iterator[Called]:
    """Gives them with no result, so that they count for a pause and not as the turn's own work."""
    for part in of_type("tool", parts):
        if child := text(part, "state", "metadata", "sessionId"):
            yield from (
                Called(id_, name or "", decoded(given)) for id_, name, given in database.execute(_CALLS, (child,))
            )


def _answer(parts: list[object], moment: float | None) -> Iterator[Entry]:
    for part in of_type("tool", parts):
        if at(part, "state", "status") in ("completed", "error"):
            call = _call(first_text(part, "tool", "name"), at(part, "state", "input"), part["state"])
            yield Returned(first_text(part, "callID", "id"), call, moment)
    yield spoken(of_type("text", parts))


HOST = OpenCode()
